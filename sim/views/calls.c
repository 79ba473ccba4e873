#include "sim/views/calls.h"

enum {
    MAX_SIZE = 512 << 20,
    STACK_OVERHEAD = 256, /* bytes, with its arrays and its place in the table */
};

static void free_stack(void *data)
{
    struct call_stack *stack = data;

    g_array_unref(stack->calls);
    g_array_unref(stack->depths);
    g_free(stack);
}

void call_stacks_init(struct call_stacks *stacks)
{
    *stacks = (struct call_stacks){
        .by_key = g_hash_table_new(g_int64_hash, g_int64_equal),
        .in_order = g_ptr_array_new_with_free_func(free_stack),
    };
}

void call_stacks_clear(struct call_stacks *stacks)
{
    g_hash_table_unref(stacks->by_key);
    g_ptr_array_unref(stacks->in_order);
}

struct call_stack *call_stacks_of(struct call_stacks *stacks, const struct log_event *event)
{
    const uint64_t key = (uint64_t)(event->tid ? event->pid : event->cpu) << 32 | event->tid;

    if (stacks->size > MAX_SIZE) {
        return NULL;
    }
    if (stacks->latest && stacks->latest->key == key) {
        return stacks->latest;
    }
    stacks->latest = g_hash_table_lookup(stacks->by_key, &key);
    if (!stacks->latest) {
        const struct call_stack stack = {
            .owner = stacks,
            .key = key,
            .pid = event->pid,
            .tid = event->tid,
            .cpu = event->cpu,
            .calls = g_array_new(FALSE, FALSE, sizeof(struct call)),
            .depths = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        };
        stacks->latest = g_memdup2(&stack, sizeof(stack));
        g_hash_table_insert(stacks->by_key, &stacks->latest->key, stacks->latest);
        g_ptr_array_add(stacks->in_order, stacks->latest);
        stacks->size += STACK_OVERHEAD;
    }
    return stacks->latest;
}

struct call *call_stack_push(struct call_stack *stack, const struct log_event *entry)
{
    const struct call call = {.probe = entry->probe, .start = entry->time};

    if (entry->probe >= stack->depths->len) {
        stack->owner->size += (entry->probe + 1 - stack->depths->len) * sizeof(uint32_t);
        g_array_set_size(stack->depths, entry->probe + 1);
    }
    g_array_index(stack->depths, uint32_t, entry->probe)++;
    g_array_append_val(stack->calls, call);
    if (stack->calls->len > stack->most_calls) {
        stack->most_calls++;
        stack->owner->size += sizeof(call);
    }
    return &g_array_index(stack->calls, struct call, stack->calls->len - 1);
}

struct call call_stack_pop(struct call_stack *stack, uint64_t time)
{
    const struct call call = *call_stack_top(stack);
    const unsigned depth = stack->calls->len - 1;

    g_array_index(stack->depths, uint32_t, call.probe)--;
    g_array_set_size(stack->calls, depth);
    if (depth != 0) {
        g_array_index(stack->calls, struct call, depth - 1).in_callees += time - call.start;
    }
    return call;
}
