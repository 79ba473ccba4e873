/*
 * The chain of faults: those of a CPU's events that are still being handled, or could not be.
 *
 * It needs only a history and memory, so it comes out the same for the simulator and for QEMU.
 */
#pragma once

#include "sim/inspect/guest.h"
#include "sim/machine/history.h"

enum {
    MAX_STACK_SIZE = 96 << 10
};

/* The CPU's frame, in words. */
enum {
    FRAME_IP,
    FRAME_CS,
    FRAME_FLAGS,
    FRAME_SP, /* On x86, these two are there only after a change of privilege. */
    FRAME_SS,
    FRAME_WORDS,
};

struct fault {
    struct cpu_event event;
    struct cpu_registers registers;
    struct history_time when;
    uint64_t frame;     /* where the CPU saved the ip, or 0 if it could not deliver the event */
    bool switched_task; /* Then that is in a TSS. */

    /* For an event that was not delivered, if the CPU's tables still show why. */
    const char *obstacle;
    struct cpu_event raised;
};

/* An array of struct fault, oldest first. `now` is where the CPU stands. */
GArray *chain_find(const struct guest *guest, const struct history *history,
                   const struct cpu_registers *now, bool has_shut_down);

static inline const struct fault *chain_at(const GArray *chain, size_t index)
{
    return &g_array_index(chain, struct fault, index);
}

/* Steps back from `index`, as far as `first`, over the undelivered faults that led to it. */
size_t chain_origin(const GArray *chain, size_t first, size_t index);
