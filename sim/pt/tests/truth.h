/*
 * What a trace should tell, found without the trace unit: the simulator goes one instruction at a
 * time, and each is judged by the settings that have been written to the MSRs.
 */
#pragma once

#include "sim/machine/pt/registers.h"
#include "sim/machine/simulator.h"
#include "sim/scenario/run.h"

struct truth_step {
    uint64_t time;
    uint64_t address;
};

struct truth_settings {
    uint64_t control;
    uint64_t output_base;
    uint64_t cr3_match;
    uint64_t ranges[2 * IPT_RANGE_COUNT];
};

struct truth_cpu {
    struct truth_settings guests;
    GArray *by_host; /* of struct truth_step */
    /* The last instruction, and the streams that have it. */
    uint64_t ip;
    GArray *holders[2];
};

struct truth {
    struct run *run;
    struct simulator_observer observer;
    struct truth_settings hosts; /* The user keeps it up to date. */
    struct truth_cpu cpus[MACHINE_MAX_CPUS];
    GHashTable *by_buffer;
    GArray *owners; /* of buffers, in the order of time */
};

/* The run has started. */
void truth_init(struct truth *truth, struct run *run);
void truth_clear(struct truth *truth);

/* After the run's last advance. */
void truth_finish(struct truth *truth);

/* All that has gone into the buffer that a thread had at `time`, or with `tid` 0 a CPU. */
const GArray *truth_of_buffer(const struct truth *truth, unsigned cpu, uint32_t tid, uint64_t time);
