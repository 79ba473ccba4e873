/* Each thread's calls in progress, rebuilt from entries and returns. */
#pragma once

#include <glib.h>

#include "cores/log/event.h"

struct call {
    uint32_t probe;
    uint32_t number; /* for the user of the stack */
    uint64_t start;
    uint64_t in_callees;
};

struct call_stack {
    struct call_stacks *owner;
    uint64_t key;
    uint32_t pid;
    uint32_t tid;
    uint8_t cpu; /* tells the idle threads apart, which all have the id 0 */
    GArray *calls;
    unsigned most_calls;
    GArray *depths; /* uint32_t by probe: how many of the calls are its */
};

struct call_stacks {
    GHashTable *by_key;
    GPtrArray *in_order; /* of first appearance */
    struct call_stack *latest;
    size_t size; /* in bytes, roughly */
};

void call_stacks_init(struct call_stacks *stacks);
void call_stacks_clear(struct call_stacks *stacks);

/* NULL once the stacks take more memory than any real trace needs. */
struct call_stack *call_stacks_of(struct call_stacks *stacks, const struct log_event *event);

struct call *call_stack_push(struct call_stack *stack, const struct log_event *entry);

/* Ends the newest call at `time`, and adds its duration to its caller's `in_callees`. */
struct call call_stack_pop(struct call_stack *stack, uint64_t time);

/*
 * True if a call of `probe` is in progress. If it is not the newest when its return comes, the
 * returns of the newer ones were dropped.
 */
static inline bool call_stack_has(const struct call_stack *stack, uint32_t probe)
{
    return probe < stack->depths->len && g_array_index(stack->depths, uint32_t, probe) != 0;
}

static inline const struct call *call_stack_top(const struct call_stack *stack)
{
    return &g_array_index(stack->calls, struct call, stack->calls->len - 1);
}
