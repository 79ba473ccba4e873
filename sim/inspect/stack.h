/* Walking a stopped guest's stack, through traps and through the tracer's thunks. */
#pragma once

#include "sim/inspect/chain.h"

struct frame {
    uint64_t ip;
    uint64_t sp;
    bool is_return_address;    /* rather than an instruction that was about to run */
    const struct fault *fault; /* that happened at this instruction, or NULL */
};

/*
 * An array of struct frame, innermost first. `chain` may be NULL. It loses the faults that were
 * handled long ago, and whose frames only linger among some function's locals.
 */
GArray *stack_walk(const struct guest *guest, const struct cpu_registers *start, GArray *chain);

/* The first frame from `index` on that is in one of the user's drivers, or NULL. */
const struct frame *stack_driver_frame(const struct system *system, const GArray *frames,
                                       size_t index);

/* The first frame in a driver, or else in a program, or else in user space at all; or NULL. */
const struct frame *stack_foreign_frame(const struct system *system, const GArray *frames);

static inline const struct frame *stack_at(const GArray *frames, size_t index)
{
    return &g_array_index(frames, struct frame, index);
}
