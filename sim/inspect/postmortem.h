/* Why a run ended badly, worked out from the stopped machine. */
#pragma once

#include <stdio.h>

#include "cores/log/event.h"
#include "sim/base/outcome.h"
#include "sim/base/text.h"
#include "sim/inspect/fold.h"
#include "sim/inspect/patch_finding.h"
#include "sim/inspect/stack.h"
#include "sim/inspect/waits.h"
#include "sim/machine/machine.h"

enum {
    RECENT_EVENT_COUNT = 12
};

/* The last events of one CPU. */
struct recent_events {
    struct log_event events[RECENT_EVENT_COUNT];
    uint64_t count;
};

struct evidence {
    const struct system *system;
    const struct machine *machine;
    const struct machine_state *state;
    enum machine_status status;
    const struct notice_stopped *notice; /* if the kernel stopped by itself */
    const char *limit;                   /* "the budget of 1000 instructions" */
    const struct recent_events *recent;  /* for each CPU */
};

static inline bool evidence_shows_deadlock(const struct evidence *evidence)
{
    return evidence->notice && (evidence->notice->reason == NOTICE_ALL_THREADS_WAIT ||
                                evidence->notice->reason == NOTICE_ONLY_TIMERS_RUN);
}

struct folded_stack {
    char *owner; /* "CPU 0", "waiting thread 8" */
    bool is_waiting;
    GArray *frames;
    GArray *folds;
};

struct last_branch {
    const char *kind;
    uint64_t from;
    uint64_t to;
};

/* It points into the evidence. */
struct postmortem {
    struct evidence evidence;
    enum outcome outcome;
    char *cause; /* one sentence */
    unsigned cpu;

    GArray *chain;
    GArray *chain_folds;
    const struct fault *key_fault; /* the one to blame, or NULL */

    struct cpu_registers registers; /* at the key fault, or else at the end */
    struct instruction instruction;

    struct patch_finding *patch; /* if an unsafe one ended the run */
    GArray *waits;               /* if it hangs */

    GArray *stacks; /* of struct folded_stack, the most telling first; never empty */
    GArray *last_events;

    /* If the CPU was traced, someone else adds these. The folds cover the last few. */
    GArray *branches;
    GArray *branch_folds;
};

struct postmortem *postmortem_create(const struct evidence *evidence);
void postmortem_free(struct postmortem *postmortem);

static inline struct guest postmortem_guest(const struct postmortem *postmortem, unsigned cpu)
{
    const struct evidence *evidence = &postmortem->evidence;
    const struct machine_state *state = evidence->state;

    return (struct guest){
        .system = evidence->system, .memory = &state->memory, .cpu = &state->cpus[cpu]};
}

static inline const struct folded_stack *postmortem_stack(const struct postmortem *postmortem,
                                                          size_t index)
{
    return &g_array_index(postmortem->stacks, struct folded_stack, index);
}

static inline struct location frame_locate(const struct system *system, const struct frame *frame)
{
    return system_locate(system, frame->ip, frame->is_return_address);
}

static inline char *frame_symbol(const struct system *system, const struct frame *frame)
{
    return system_symbol(system, frame->ip, frame->is_return_address);
}

/* cause.c */
char *postmortem_find_cause(const struct postmortem *postmortem);

/* print.c */
void postmortem_print(const struct postmortem *postmortem, FILE *out);

/* report.c */
void postmortem_add_to_report(const struct postmortem *postmortem, json_t *report);
