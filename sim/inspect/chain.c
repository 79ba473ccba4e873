#include "sim/inspect/chain.h"

#include "sim/machine/deliver.h"

enum {
    MAX_STACK_WORDS = MAX_STACK_SIZE / sizeof(uint64_t)
};

/* The CPU's frame, in words. */
enum {
    FRAME_IP,
    FRAME_CS,
    FRAME_FLAGS,
    FRAME_SP,
    FRAME_SS,
    FRAME_WORDS,
};

/* The stack from a stack pointer up to its first unmapped page. */
struct stack_copy {
    uint64_t address;
    size_t count;
    uint64_t words[MAX_STACK_WORDS];
};

static void copy_stack(const struct guest *guest, uint64_t sp, struct stack_copy *stack)
{
    /* After an overflow, the stack pointer itself may be on the guard page. */
    stack->address = align_up(sp, sizeof(uint64_t));
    if (!guest_read(guest, stack->address, stack->words, 1)) {
        stack->address = align_up(sp, PAGE_SIZE);
    }
    stack->count =
        memory_read(guest->memory, guest->cpu, stack->address, stack->words, sizeof(stack->words)) /
        sizeof(uint64_t);
}

/* A handler that has returned, or has been unwound, leaves no whole frame on the live stack. */
static uint64_t find_frame(const struct stack_copy *stack, const struct cpu_registers *registers)
{
    for (size_t i = 0; i + FRAME_WORDS <= stack->count; i++) {
        const uint64_t *frame = &stack->words[i];

        if (frame[FRAME_SP] == registers->general[X86_RSP] &&
            frame[FRAME_IP] - registers->ip <= X86_MAX_LENGTH &&
            frame[FRAME_CS] == registers->cs.selector &&
            frame[FRAME_SS] == registers->ss.selector) {
            return stack->address + i * sizeof(uint64_t);
        }
    }
    return 0;
}

/* Tries the delivery again. Returns false if it would succeed. */
static bool find_obstacle(const struct guest *guest, struct fault *fault)
{
    struct delivery delivery;

    if (deliver_event(guest->memory, &fault->registers, &fault->event, &delivery)) {
        return false;
    }
    fault->obstacle = delivery.reason;
    fault->raised = delivery.fault;
    return true;
}

/* `next` is the event that came directly after `fault`. */
static bool led_directly_to(const struct guest *guest, struct fault *fault,
                            const struct fault *next)
{
    if (!history_same_place(&fault->registers, &next->registers)) {
        return false;
    }
    if (cpu_event_is(&next->event, VECTOR_DF)) {
        find_obstacle(guest, fault);
        return true;
    }
    return find_obstacle(guest, fault) && fault->raised.vector == next->event.vector;
}

GArray *chain_find(const struct guest *guest, const struct history *history,
                   const struct cpu_registers *now, bool has_shut_down)
{
    GArray *chain = g_array_new(FALSE, FALSE, sizeof(struct fault));
    g_autofree struct stack_copy *stack = g_new(struct stack_copy, 1);
    const struct history_entry *entry;
    bool next_is_in_chain = false;

    copy_stack(guest, now->general[X86_RSP], stack);
    for (uint64_t age = 0; (entry = history_get(history, age)) != NULL; age++) {
        struct fault fault = {.event = entry->event, .registers = entry->registers};
        bool is_in_chain = next_is_in_chain && led_directly_to(guest, &fault, chain_at(chain, 0));

        if (age == 0 && has_shut_down) {
            find_obstacle(guest, &fault);
            is_in_chain = true;
        } else if (!is_in_chain &&
                   (fault.event.source != EVENT_EXTERNAL || fault.event.vector == VECTOR_NMI)) {
            fault.obstacle = NULL;
            fault.frame = find_frame(stack, &fault.registers);
            is_in_chain = fault.frame != 0;
        }
        if (is_in_chain) {
            g_array_prepend_val(chain, fault);
            copy_stack(guest, fault.registers.general[X86_RSP], stack);
        }
        next_is_in_chain = is_in_chain;
    }
    return chain;
}

size_t chain_origin(const GArray *chain, size_t first, size_t index)
{
    while (index > first && chain_at(chain, index - 1)->frame == 0) {
        index--;
    }
    return index;
}
