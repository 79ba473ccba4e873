/* Recording the current thread's stack, from the kernel through its trap frame into user mode. */
#pragma once

#include "cores/log/data.h"
#include "cores/ports/nt/image_map.h"

enum {
    STACK_ITEM_SIZE = sizeof(struct log_item) + LOG_MAX_FRAMES * sizeof(struct log_address)
};

enum stack_reach {
    STACK_RESIDENT_ONLY, /* safe wherever a probe is; interrupts are off */
    STACK_MAY_PAGE_IN,   /* for the kernel's callbacks */
};

/* Fails where the tracer does not run in ring 0. */
NTSTATUS tracer_prepare_stacks(void);

/*
 * Adds a LOG_ITEM_ADDRESSES, if there is room for a whole one. It leaves out the tracer's own
 * frames. `slot` holds the return address of a call that has no frame yet, or is NULL.
 */
void tracer_add_stack(struct log_items *items, const uintptr_t *slot, enum stack_reach reach);

/* For stack_ARCH.c. */

struct stack_trace {
    enum stack_reach reach;
    uint32_t pid;
    uintptr_t low, high; /* what is sure to be resident */
    bool is_in_user_mode;
    bool is_cut;
    unsigned count;
    struct log_address *frames;
};

void stack_walk(struct stack_trace *trace, const uintptr_t *slot);

/* A failure cuts the trace. Once in user mode, it reads only user memory. */
bool stack_read(struct stack_trace *trace, uintptr_t address, uintptr_t *word);

/* For what was read from `slot`, which may be one of the tracer's return thunks. */
uintptr_t stack_real_address(uintptr_t address, uintptr_t slot);

/* Returns false if the walk is over. */
bool stack_add(struct stack_trace *trace, uintptr_t address, struct image_place place);
