#include "cores/probe/shadow.h"

void shadow_table_init(struct shadow_table *table)
{
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, 0, i);

        stack->depth = 0;
        shadow_release(stack);
    }
}

void shadow_forget_thread(struct shadow_table *table, uint64_t thread)
{
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, i);

        if (stack->owner == thread) {
            stack->depth = 0;
            shadow_release(stack);
        }
    }
}

static void remove_at(struct shadow_stack *stack, uint32_t index)
{
    const uint32_t depth = stack->depth - 1;

    for (uint32_t i = index; i < depth; i++) {
        const uint16_t is_claim = stack->frames[i].is_claim;

        stack->frames[i] = stack->frames[i + 1];
        stack->frames[i].is_claim = is_claim;
    }
    shadow_pop(stack);
}

bool shadow_remove(struct shadow_table *table, uint64_t thread, uint64_t slot,
                   struct shadow_frame *removed)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        struct shadow_stack *stack = shadow_candidate(table, thread, attempt);

        for (uint32_t i = stack->owner == thread ? stack->depth : 0; i > 0; i--) {
            if (stack->frames[i - 1].slot == slot) {
                *removed = stack->frames[i - 1];
                remove_at(stack, i - 1);
                return true;
            }
        }
    }
    return false;
}

uint64_t shadow_return_address(struct shadow_table *table, uint64_t thread, uint64_t slot,
                               uint64_t thunk)
{
    for (uint32_t attempt = 0; attempt < table->stack_count; attempt++) {
        const struct shadow_stack *stack = shadow_candidate(table, thread, attempt);

        for (uint32_t i = stack->owner == thread ? stack->depth : 0; i > 0; i--) {
            const struct shadow_frame *frame = &stack->frames[i - 1];

            /* A tail call shares its caller's slot, and found the thunk in it. */
            if (frame->slot == slot && frame->return_address != thunk) {
                return frame->return_address;
            }
        }
    }
    return 0;
}
