#include "cores/probe/shadow.h"

void shadow_table_init(struct shadow_table *table)
{
    for (uint32_t i = 0; i < table->stack_count; i++) {
        struct shadow_stack *stack = shadow_candidate(table, 0, i);

        stack->depth = 0;
        shadow_release(stack);
    }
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

static void remove_at(struct shadow_stack *stack, uint32_t index)
{
    const uint32_t depth = stack->depth - 1;

    for (uint32_t i = index; i < depth; i++) {
        const bool is_claim = stack->frames[i].is_claim;

        stack->frames[i] = stack->frames[i + 1];
        stack->frames[i].is_claim = is_claim;
    }
    shadow_pop(stack);
}

static bool has_slot(const struct shadow_frame *frame, uintptr_t slot)
{
    return frame->slot == slot;
}

bool shadow_remove(struct shadow_table *table, uintptr_t thread, uintptr_t slot,
                   struct shadow_frame *removed)
{
    struct shadow_stack *stack;
    const struct shadow_frame *frame = shadow_search(table, thread, has_slot, slot, &stack);

    if (frame) {
        *removed = *frame;
        remove_at(stack, (uint32_t)(frame - stack->frames));
    }
    return frame != NULL;
}
