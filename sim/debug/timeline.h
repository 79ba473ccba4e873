/*
 * Moving back and forth in a run.
 *
 * The machine only ever runs forward. Every move restores a snapshot and replays from there, which
 * comes out the same each time. Between moves the machine stands just before one instruction.
 */
#pragma once

#include "sim/debug/hunt.h"
#include "sim/scenario/run.h"

struct timeline {
    struct run *run;
    GArray *traps; /* of struct trap */
    bool (*is_interrupted)(void *context);
    void *context;

    struct stop here;
    GArray *snapshots;
    GArray *edits;
    uint64_t present;        /* the latest moment that has been reached */
    struct stop first_fault; /* once the end is known, if there is one */
    GError *error;           /* Then the run is at its end. */
};

/* `run` has started. It goes on to where the kernel has booted, which is the start of history. */
void timeline_init(struct timeline *timeline, struct run *run,
                   bool (*is_interrupted)(void *context), void *context);
void timeline_clear(struct timeline *timeline);

/* Returns false if there are too many. */
bool timeline_add_trap(struct timeline *timeline, struct trap trap);

/* Removes one that is equal to `trap`, if there is any. */
void timeline_remove_trap(struct timeline *timeline, struct trap trap);

/* These four set `here`. At STOP_END the run has its result. */
void timeline_continue_forward(struct timeline *timeline);
void timeline_continue_backward(struct timeline *timeline);

/*
 * One instruction of this CPU, and whatever the others do before it, where their traps may stop it.
 */
void timeline_step_forward(struct timeline *timeline, unsigned cpu, bool others_may_stop);
void timeline_step_backward(struct timeline *timeline, unsigned cpu);

/*
 * Takes the edit's bytes. Only the present can change, since the past's prints and events are out.
 */
bool timeline_edit(struct timeline *timeline, struct edit edit);

/* Gives the run its result: at its end, or else as interrupted at the present. */
void timeline_finish(struct timeline *timeline, bool runs_on);
