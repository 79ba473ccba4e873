/* Walking the current thread's stack from inside a visit. */
#pragma once

#include "cores/ports/nt/tracer.h"

enum {
    INTERRUPT_FRAME_WORDS = 3, /* ip, cs and flags */
    TRAP_FRAME_WORDS = 36,     /* on x86: at most, from NT's link to what the CPU pushed */
};

/* Where a visit's own frames end. */
extern const uint8_t tracer_visit_return[];

struct stack_walk {
    ULONG_PTR top;
    uintptr_t rest; /* What lies between this and the top has not been walked. */
    /* Gets each place where the thread will go on, and returns false to end the walk. */
    bool (*may_resume_at)(uintptr_t address, bool was_interrupted);
};

/*
 * Goes up the stack for as long as it can be sure of its way, and passes over the return thunks of
 * calls in progress. Returns false if may_resume_at did.
 */
bool tracer_walk_stack(struct stack_walk *walk);

/* True if `words` could be what the CPU pushed for an interrupt in ring 0. */
static inline bool tracer_is_interrupt_frame(const uintptr_t *words)
{
    enum {
        FLAGS_FIXED_BITS = 0x2a,
        FLAGS_FIXED_VALUE = 0x02,
        FLAGS_WIDTH = 22,
    };
    uint16_t code_segment;

    __asm__("mov %%cs, %0" : "=r"(code_segment));
    return (uint16_t)words[1] == code_segment && words[2] >> FLAGS_WIDTH == 0 &&
           (words[2] & FLAGS_FIXED_BITS) == FLAGS_FIXED_VALUE;
}

/* The real return address of the current thread's call through `slot`, or 0. */
static inline uintptr_t tracer_real_caller(uintptr_t slot)
{
    const uintptr_t address = fbt_real_return_address(&fbt_thunk_engine, slot);

    __asm__ volatile("sti" : : : "memory"); /* The port turned interrupts off. */
    return address;
}
