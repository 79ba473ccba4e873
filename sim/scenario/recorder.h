/* Moving events from the guest's trace buffer to the trace file. */
#pragma once

#include "cores/log/reader.h"
#include "sim/inspect/postmortem.h"
#include "sim/trace/writer.h"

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
    uint64_t
        in_file; /* events. A run that has gone back to a snapshot does not write them again. */

    struct recording so_far;
    uint64_t (*counts)[LOG_KIND_COUNT]; /* for each probe */
};

void recorder_write_probes(const struct recorder *recorder);
void recorder_write_module(const struct recorder *recorder, const struct module *module);

/* Takes what the running guest has logged, once its tracer has started. */
void recorder_drain(struct recorder *recorder, const struct machine *machine);

/* Takes the rest from a tracer that has stopped, and looks at its log no more. */
void recorder_let_go(struct recorder *recorder);

/* Takes the rest from a stopped guest. */
void recorder_finish(struct recorder *recorder, const struct machine *machine,
                     const struct physical_memory *memory);
