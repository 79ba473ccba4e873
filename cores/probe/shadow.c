#include "cores/probe/shadow.h"

void shadow_table_init(struct shadow_table *table)
{
    table->stack_mask = table->stack_count - 1;
    table->stack_size = (uint32_t)(shadow_stack_offset(table, 1) - shadow_stack_offset(table, 0));
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, 0, i);

        stack->floor.slot = SHADOW_NO_SLOT;
        stack->depth = 0;
        shadow_release(stack);
    }
}

struct shadow_stack *shadow_claim(struct shadow_table *table, uintptr_t owner, bool *claimed)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, owner, attempt);

        if (shadow_try_claim(stack, owner, claimed)) {
            return stack;
        }
    }
    return NULL;
}

struct shadow_stack *shadow_find(struct shadow_table *table, uintptr_t owner)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, owner, attempt);

        if (atomic_load_explicit(&stack->owner, memory_order_relaxed) == owner &&
            stack->depth != 0) {
            return stack;
        }
    }
    return NULL;
}

void shadow_forget_thread(struct shadow_table *table, uintptr_t thread)
{
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, i);

        if (stack->owner == thread) {
            stack->depth = 0;
            shadow_release(stack);
        }
    }
}

void shadow_remove(struct shadow_place place)
{
    struct shadow_frame *newest = shadow_newest(place.stack);

    /* The claim stays with the place in the stack, and not with the call. */
    for (struct shadow_frame *frame = place.frame; frame != newest; frame++) {
        const uint32_t claim = frame->tag & SHADOW_CLAIM;

        frame[0] = frame[1];
        frame->tag = (frame->tag & ~(uint32_t)SHADOW_CLAIM) | claim;
    }
    shadow_pop(place.stack, newest);
}
