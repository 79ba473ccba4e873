/*
 * Shadow stacks: the real return addresses of the traced calls in progress.
 *
 * An owner claims a stack from a fixed table at its outermost traced call, and gives it back when
 * that call ends. Nothing here locks. An interrupt may run traced calls for the same owner between
 * any two instructions; they end before the interrupted code goes on, and leave all as it was.
 *
 * A thread owns the calls on its own stack. Any other stack may be left in mid-call and taken up
 * later, even by another thread. So there the owner is the region of memory that holds the return
 * address, in a second table. Either way, an owner's calls end newest first.
 *
 * Stack walkers outside the machine read it, so each struct has one size for x86 and x64, and a
 * frame starts with two pointers.
 */
#pragma once

#include <stdatomic.h>

#include "cores/base/bytes.h"

enum {
    /* Two stacks never have calls in one region, if each keeps this much room below its newest. */
    SHADOW_REGION_SIZE = 1024,
};

/* The bits of a frame's tag that are not its probe's. */
enum {
    SHADOW_CLAIM = 0x80,    /* This call claimed the stack, and releases it. */
    SHADOW_DECIDING = 0x40, /* These three are for seh.h. */
    SHADOW_HAS_EXCEPTION = 0x20,
    SHADOW_UNWINDING = 0x10,
};

#define SHADOW_NO_SLOT    UINTPTR_MAX
#define SHADOW_HASH       0x9e3779b1U
#define SHADOW_HASH_SHIFT 20

struct shadow_frame {
    uintptr_t slot; /* where on the stack the return address was */
    uintptr_t return_address;
    uint32_t tag;       /* as the probe's was */
#ifdef __i386__         /* See seh.h. */
    uintptr_t record;   /* that this call has borrowed, or 0 */
    uintptr_t handler;  /* the record's own */
    uint32_t exception; /* the code of the last one that came to it */
#endif
};
_Static_assert(sizeof(struct shadow_frame) == 24, "shadow frame");

struct shadow_stack {
    _Alignas(8) _Atomic uintptr_t owner; /* 0 while free */
    _Alignas(8) volatile uint32_t depth;
    uint32_t reserved;
    struct shadow_frame floor; /* It has no slot, and stands in for the newest of an empty stack. */
    struct shadow_frame frames[];
};

/* The stacks follow it. */
struct shadow_table {
    uint32_t stack_count; /* a power of two */
    uint32_t frame_count; /* in each stack */
    uint32_t stack_mask;
    uint32_t stack_size;
    uint32_t regions_distance; /* in bytes from here to the table for regions, or 0 */
    uint32_t reserved;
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

/* `table` has its counts and its distance set, and is shadow_table_size bytes long. */
void shadow_table_init(struct shadow_table *table);

/* The table for regions, or NULL if every call counts as being on its thread's own stack. */
static inline struct shadow_table *shadow_regions(struct shadow_table *threads)
{
    return threads->regions_distance ? (void *)((char *)threads + threads->regions_distance) : NULL;
}

static inline uintptr_t shadow_region_of(uintptr_t slot)
{
    return slot & ~(uintptr_t)(SHADOW_REGION_SIZE - 1);
}

/* The stack that `owner` tries at its `attempt`th try. */
static inline struct shadow_stack *shadow_candidate(struct shadow_table *table, uintptr_t owner,
                                                    uint32_t attempt)
{
    const uint32_t index =
        (((uint32_t)owner * SHADOW_HASH >> SHADOW_HASH_SHIFT) + attempt) & table->stack_mask;
    const uint32_t offset = index * table->stack_size;

    return (struct shadow_stack *)((char *)(table + 1) + offset);
}

static inline struct shadow_frame *shadow_newest(struct shadow_stack *stack)
{
    return (struct shadow_frame *)((char *)&stack->floor +
                                   stack->depth * sizeof(struct shadow_frame));
}

/* False if the stack is somebody else's. */
static inline bool shadow_try_claim(struct shadow_stack *stack, uintptr_t owner, bool *claimed)
{
    uintptr_t holder = 0;

    *claimed = atomic_load_explicit(&stack->owner, memory_order_relaxed) != owner;
    return !*claimed || atomic_compare_exchange_strong(&stack->owner, &holder, owner);
}

/*
 * The first stack that is `owner`'s or is free, or NULL if others have them all.
 *
 * An owner may come to have two, when one frees up before its own in its order of trying. The
 * earlier then holds the newer calls, so a search in the same order meets calls newest first.
 */
struct shadow_stack *shadow_claim(struct shadow_table *table, uintptr_t owner, bool *claimed);

/* The stack with `owner`'s newest call, or NULL if it has none. */
struct shadow_stack *shadow_find(struct shadow_table *table, uintptr_t owner);

static inline void shadow_release(struct shadow_stack *stack)
{
    atomic_store_explicit(&stack->owner, 0, memory_order_release);
}

/* The stack has room. Returns the new frame. */
static inline struct shadow_frame *shadow_push(struct shadow_stack *stack, uintptr_t slot,
                                               uintptr_t return_address, uint32_t tag)
{
    const uint32_t depth = stack->depth;
    struct shadow_frame *frame = &stack->frames[depth];

    /* An interrupt's calls use this frame until it is taken, and look at its slot from then on. */
    frame->slot = SHADOW_NO_SLOT;
    atomic_signal_fence(memory_order_seq_cst);
    stack->depth = depth + 1;
    atomic_signal_fence(memory_order_seq_cst);
    frame->slot = slot;
    frame->return_address = return_address;
    frame->tag = tag;
    return frame;
}

/* `newest` is the stack's, and is of no use afterwards. */
static inline void shadow_pop(struct shadow_stack *stack, struct shadow_frame *newest)
{
    const bool is_claim = newest->tag & SHADOW_CLAIM;

    atomic_signal_fence(memory_order_seq_cst);
    newest->slot = SHADOW_NO_SLOT;
    atomic_signal_fence(memory_order_seq_cst);
    stack->depth--;
    if (is_claim) {
        shadow_release(stack);
    }
}

/* Frees the stacks of a thread that will not return from its traced calls. */
void shadow_forget_thread(struct shadow_table *table, uintptr_t thread);

/* Where a call is kept. */
struct shadow_place {
    struct shadow_frame *frame; /* NULL if there is no such call */
    struct shadow_stack *stack;
    struct shadow_table *table;
};

/* Takes out one call, and leaves newer ones in place. */
void shadow_remove(struct shadow_place place);

typedef bool shadow_test(const struct shadow_frame *frame, uintptr_t key);

/* `owner`'s newest call that passes the test. */
static inline struct shadow_place shadow_search(struct shadow_table *table, uintptr_t owner,
                                                shadow_test *test, uintptr_t key)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, owner, attempt);

        for (uint32_t i = stack->owner == owner ? stack->depth : 0; i > 0; i--) {
            if (test(&stack->frames[i - 1], key)) {
                return (struct shadow_place){&stack->frames[i - 1], stack, table};
            }
        }
    }
    return (struct shadow_place){NULL, NULL, table};
}

/*
 * The newest call through `slot` that passes the test, whichever owner has it. A kernel changes its
 * current thread and its stack at different moments, so `is_own_stack` only says where to start.
 */
static inline struct shadow_place shadow_search_slot(struct shadow_table *threads, uintptr_t thread,
                                                     bool is_own_stack, shadow_test *test,
                                                     uintptr_t slot)
{
    struct shadow_table *regions = shadow_regions(threads);
    struct shadow_place place = {NULL, NULL, NULL};

    for (unsigned turn = 0; turn < 2 && !place.frame; turn++) {
        if (is_own_stack == (turn == 0)) {
            place = shadow_search(threads, thread, test, slot);
        } else if (regions) {
            place = shadow_search(regions, shadow_region_of(slot), test, slot);
        }
    }
    return place;
}
