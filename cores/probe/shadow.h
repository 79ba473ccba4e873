/*
 * Shadow stacks: the real return addresses of the traced calls in progress.
 *
 * A thread claims a stack from a fixed table at its outermost traced call, and gives it back when
 * that call ends. Nothing here locks. An interrupt may run traced calls on the same thread between
 * any two instructions; they end before the interrupted code goes on, and leave all as it was.
 *
 * Stack walkers outside the machine read it, so each struct has one size for x86 and x64, and a
 * frame starts with two pointers.
 */
#pragma once

#include <stdatomic.h>

#include "cores/base/bytes.h"

struct shadow_frame {
    uintptr_t slot; /* where on the thread's stack the return address was */
    uintptr_t return_address;
    uint32_t probe : 24;
    uint32_t events : 7;   /* enum fbt_events */
    uint32_t is_claim : 1; /* this call claimed the stack, and releases it */
#ifdef __i386__            /* See seh.h. */
    uintptr_t record;      /* that this call has borrowed, or 0 */
    uintptr_t handler;     /* the record's own */
    uint32_t exception;    /* the code of the last one that came to it */
#endif
};
_Static_assert(sizeof(struct shadow_frame) == 24, "shadow frame");

/* Its frames follow it. */
struct shadow_stack {
    _Alignas(8) _Atomic uintptr_t owner; /* 0 while free */
    _Alignas(8) volatile uint32_t depth;
    uint32_t reserved;
    struct shadow_frame frames[];
};

/* The stacks follow it. */
struct shadow_table {
    uint32_t stack_count; /* a power of two */
    uint32_t frame_count; /* in each stack */
};

static inline uint64_t shadow_stack_offset(const struct shadow_table *table, uint32_t index)
{
    return sizeof(*table) + index * (sizeof(struct shadow_stack) +
                                     (uint64_t)table->frame_count * sizeof(struct shadow_frame));
}

static inline uint64_t shadow_table_size(const struct shadow_table *table)
{
    return shadow_stack_offset(table, table->stack_count);
}

/* The stack that `thread` tries at its `attempt`th try. */
static inline struct shadow_stack *shadow_candidate(struct shadow_table *table, uintptr_t thread,
                                                    uint32_t attempt)
{
    const uint32_t hash = (uint32_t)((thread * 0x9e3779b97f4a7c15ULL) >> 40);
    const uint32_t index = (hash + attempt) & (table->stack_count - 1);
    return (struct shadow_stack *)((char *)table + shadow_stack_offset(table, index));
}

/*
 * The first stack that is `thread`'s or is free, or NULL if others have them all.
 *
 * A thread may come to own two, when one frees up before its own in its order of trying. The
 * earlier then holds the newer calls, so a search in the same order meets calls newest first.
 */
static inline struct shadow_stack *shadow_claim(struct shadow_table *table, uintptr_t thread,
                                                bool *claimed)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, attempt);
        uintptr_t owner = atomic_load_explicit(&stack->owner, memory_order_relaxed);

        *claimed = owner == 0 && atomic_compare_exchange_strong(&stack->owner, &owner, thread);
        if (*claimed || owner == thread) {
            return stack;
        }
    }
    return NULL;
}

/* The stack with `thread`'s newest call, or NULL if it has none. */
static inline struct shadow_stack *shadow_find(struct shadow_table *table, uintptr_t thread)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, attempt);

        if (atomic_load_explicit(&stack->owner, memory_order_relaxed) == thread &&
            stack->depth != 0) {
            return stack;
        }
    }
    return NULL;
}

static inline void shadow_release(struct shadow_stack *stack)
{
    atomic_store_explicit(&stack->owner, 0, memory_order_release);
}

/* The stack has room. Returns where the frame now is. */
static inline struct shadow_frame *shadow_push(struct shadow_stack *stack,
                                               struct shadow_frame frame)
{
    /* Take the place before filling it, or an interrupt's calls would overwrite it. */
    const uint32_t index = stack->depth++;

    atomic_signal_fence(memory_order_seq_cst);
    stack->frames[index] = frame;
    return &stack->frames[index];
}

/* The stack is not empty. */
static inline struct shadow_frame shadow_pop(struct shadow_stack *stack)
{
    const uint32_t index = stack->depth - 1;
    const struct shadow_frame frame = stack->frames[index];

    atomic_signal_fence(memory_order_seq_cst);
    stack->depth = index;
    if (frame.is_claim) {
        shadow_release(stack);
    }
    return frame;
}

/* `table` has its counts set, and is shadow_table_size bytes long. */
void shadow_table_init(struct shadow_table *table);

/* Frees the stacks of a thread that has ended inside traced calls. */
void shadow_forget_thread(struct shadow_table *table, uintptr_t thread);

/*
 * Takes out `thread`'s newest call through `slot`, and leaves newer calls in place: they may be the
 * unwinder's own. Returns false if there is none.
 */
bool shadow_remove(struct shadow_table *table, uintptr_t thread, uintptr_t slot,
                   struct shadow_frame *removed);

typedef bool shadow_test(const struct shadow_frame *frame, uintptr_t key);

/* `thread`'s newest call that passes the test, and the stack that holds it; or NULL. */
static inline struct shadow_frame *shadow_search(struct shadow_table *table, uintptr_t thread,
                                                 shadow_test *test, uintptr_t key,
                                                 struct shadow_stack **holder)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, attempt);

        for (uint32_t i = stack->owner == thread ? stack->depth : 0; i > 0; i--) {
            if (test(&stack->frames[i - 1], key)) {
                *holder = stack;
                return &stack->frames[i - 1];
            }
        }
    }
    return NULL;
}
