/* Moving events from the guest's trace buffer to the trace file. */
#pragma once

#include "cores/log/reader.h"
#include "sim/scenario/record_pt.h"

/* It is plain data. */
struct recording {
    struct log_reader reader; /* its buffer is NULL while no tracer runs */
    uint64_t written;
    uint64_t dropped; /* complete after recorder_finish */
    struct recent_events recent[LOG_MAX_CPUS];
};

struct recorder {
    const struct system *system;
    const struct ram *ram;
    struct trace_writer *writer; /* NULL if events are only counted */
    /* Events that are written. A run that has gone back to a snapshot does not write them again. */
    uint64_t in_file;

    struct recording so_far;
    uint64_t (*counts)[LOG_KIND_COUNT]; /* for each probe */

    /* What the file has numbered so far. */
    GHashTable *module_numbers; /* by module, plus one */
    uint32_t module_count;
    GHashTable *etw_numbers; /* of probes, by the names of the provider and the event */

    GHashTable *modules_by_key; /* by log_image_key */
    uint8_t logged_data[LOG_MAX_DATA];
    uint8_t written_data[LOG_MAX_DATA];
};

void recorder_init(struct recorder *recorder, const struct system *system);
void recorder_clear(struct recorder *recorder);

/* record_names.c */
/* The probes, the kernel and its process. */
void recorder_write_beginning(struct recorder *recorder);
void recorder_write_module(struct recorder *recorder, const struct module *module, uint64_t base);
void recorder_write_process(const struct recorder *recorder, uint32_t pid,
                            const struct module *program);
/* Turns the addresses in an event's data into frames, and writes the modules that they need. */
void recorder_name_frames(struct recorder *recorder, struct log_event *event);

/* record_etw.c */
/* Counts the event, and gives it a probe of the system's. False if no probe wants it. */
bool recorder_choose_etw(struct recorder *recorder, struct log_event *event);
/* Gives a chosen event the file's probe for its names. */
void recorder_name_etw(struct recorder *recorder, struct log_event *event);

/* Takes what the running guest has logged, once its tracer has started. */
void recorder_drain(struct recorder *recorder, const struct machine *machine);

/* Takes the rest from a tracer that has stopped, and looks at its log no more. */
void recorder_let_go(struct recorder *recorder);

/* Takes the rest from a stopped guest. */
void recorder_finish(struct recorder *recorder, const struct machine *machine,
                     const struct physical_memory *memory);
