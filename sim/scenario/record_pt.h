/*
 * Moving Intel PT to the trace file: the guest's buffers, the streams of the host's own units, and
 * the code and names that they need. The end of each stream is kept for the post-mortem.
 */
#pragma once

#include "sim/inspect/postmortem.h"
#include "sim/trace/writer.h"

/* It is plain data. */
struct pt_recording {
    bool is_tracing_cpus;
    uint64_t sizes[MACHINE_MAX_CPUS];   /* of the streams */
    uint64_t threads[MACHINE_MAX_CPUS]; /* the address of the one that runs */
};

struct pt_recorder {
    const struct system *system;
    struct machine *machine;
    struct trace_writer *writer; /* or NULL */
    struct pt_recording so_far;
    GByteArray *tails[MACHINE_MAX_CPUS];
    struct cpu_registers paging; /* for the kernel's memory */

    /* A run that has gone back to a snapshot writes nothing again. */
    uint64_t written[MACHINE_MAX_CPUS];
    size_t written_versions;
    uint64_t last_switch_time;
    GByteArray *switches;
    GArray *loads; /* whose functions are not yet written */
};

void pt_recorder_init(struct pt_recorder *recorder, const struct system *system);
void pt_recorder_clear(struct pt_recorder *recorder);

/* On the simulator. Without it, the calls below do nothing. */
void pt_recorder_start(struct pt_recorder *recorder, struct machine *machine,
                       struct trace_writer *writer);

/* Between runs, once the kernel has booted: turns the host's units on, unless they are. */
void pt_recorder_trace_cpus(struct pt_recorder *recorder);

/* A machine's on_pt. */
void pt_recorder_hear(void *context, unsigned cpu, const uint8_t *bytes, size_t size);

void pt_recorder_take_buffer(struct pt_recorder *recorder, const struct notice_pt *notice);
void pt_recorder_note_load(struct pt_recorder *recorder, struct module *module);

/* Between runs. `is_end` turns the units off, and leaves nothing unwritten. */
void pt_recorder_drain(struct pt_recorder *recorder, bool is_end);

void pt_recorder_restore(struct pt_recorder *recorder, const struct pt_recording *earlier);

void pt_recorder_add_branches(const struct pt_recorder *recorder, struct postmortem *postmortem);
