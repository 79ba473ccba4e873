#include "sim/inspect/chain.h"

#include "sim/machine/deliver.h"
#include "sim/machine/task.h"

enum {
    VECTOR_SYSTEM_CALL = 0x2e
};

/* The stack from a stack pointer up to its first unmapped page. */
struct stack_copy {
    uint64_t address;
    size_t word;
    size_t count;
    uint8_t bytes[MAX_STACK_SIZE];
};

static void copy_stack(const struct guest *guest, uint64_t sp, struct stack_copy *stack)
{
    /* After an overflow, the stack pointer itself may be on the guard page. */
    stack->word = system_pointer_size(guest->system);
    stack->address = align_up(sp, stack->word);
    if (!guest_read(guest, stack->address, stack->bytes, 1)) {
        stack->address = align_up(sp, PAGE_SIZE);
    }
    stack->count =
        memory_read(guest->memory, guest->cpu, stack->address, stack->bytes, sizeof(stack->bytes)) /
        stack->word;
}

static uint64_t word_at(const struct stack_copy *stack, size_t index)
{
    const uint8_t *bytes = stack->bytes + index * stack->word;

    return stack->word == sizeof(uint64_t) ? load64(bytes) : load32(bytes);
}

/* A handler that has returned, or has been unwound, leaves no whole frame on the live stack. */
static uint64_t find_frame(const struct stack_copy *stack, const struct cpu_registers *registers)
{
    const bool has_sp = cpu_in_long_mode(registers) || registers->privilege != 0;
    const size_t size = has_sp ? FRAME_WORDS : FRAME_SP;

    for (size_t i = 0; i + size <= stack->count; i++) {
        const uint64_t address = stack->address + i * stack->word;
        const uint64_t sp = has_sp ? word_at(stack, i + FRAME_SP) : address + size * stack->word;

        if (sp == registers->general[X86_RSP] &&
            word_at(stack, i + FRAME_IP) - registers->ip <= X86_MAX_LENGTH &&
            (uint16_t)word_at(stack, i + FRAME_CS) == registers->cs.selector &&
            (!has_sp || (uint16_t)word_at(stack, i + FRAME_SS) == registers->ss.selector)) {
            return address;
        }
    }
    return 0;
}

/* Where the ip is saved, if `later` runs in a task that the event's task is still waiting for. */
static uint64_t find_saved_task(const struct guest *guest, const struct cpu_registers *later,
                                const struct cpu_registers *registers)
{
    const uint64_t saved_ip = registers->tr.base + offsetof(struct tss32, state.ip);
    uint16_t back_link;
    uint64_t ip;

    return !cpu_in_long_mode(registers) && later->tr.selector != registers->tr.selector &&
                   guest_read(guest, later->tr.base + offsetof(struct tss32, back_link), &back_link,
                              sizeof(back_link)) &&
                   back_link == registers->tr.selector &&
                   guest_read_pointer(guest, saved_ip, &ip) && ip - registers->ip <= X86_MAX_LENGTH
               ? saved_ip
               : 0;
}

static bool is_tracepoint(const struct system *system, const struct fault *fault)
{
    return fault->event.source == EVENT_INSTRUCTION && fault->event.vector == VECTOR_BP &&
           system_tracepoint_at(system, fault->registers.ip);
}

/*
 * A tracepoint's trap is no fault, unless the emulated instruction raised one. Then the tracer has
 * rewritten the frame, with the resume flag that no INT3 leaves, and the kernel has put the vector
 * below it. A page fault's address is that of the tracer's own attempt, which came `next`.
 */
static bool find_emulated_fault(const struct guest *guest, struct fault *fault,
                                const struct history_entry *next)
{
    const size_t word = system_pointer_size(guest->system);
    uint64_t flags;
    uint64_t error_code;
    uint64_t vector;

    if (!guest_read_pointer(guest, fault->frame + FRAME_FLAGS * word, &flags) ||
        !guest_read_pointer(guest, fault->frame - word, &error_code) ||
        !guest_read_pointer(guest, fault->frame - 2 * word, &vector) || !(flags & RFLAGS_RF) ||
        vector > VECTOR_PF) {
        return false;
    }
    fault->event = (struct cpu_event){
        .vector = (uint8_t)vector,
        .error_code = (uint32_t)error_code,
        .address = next && vector == VECTOR_PF ? next->event.address : 0,
    };
    return true;
}

/* The first page fault after the event of this age. */
static const struct history_entry *next_page_fault(const struct history *history, uint64_t age)
{
    while (age > 0) {
        const struct history_entry *entry = history_get(history, --age);

        if (cpu_event_is(&entry->event, VECTOR_PF)) {
            return entry;
        }
    }
    return NULL;
}

/* Interrupts and system calls are no faults, unless they cannot be delivered. */
static bool is_routine(const struct cpu_event *event)
{
    return (event->source == EVENT_EXTERNAL && event->vector != VECTOR_NMI) ||
           (event->source == EVENT_INSTRUCTION && event->vector == VECTOR_SYSTEM_CALL);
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
        struct fault fault = {
            .event = entry->event, .registers = entry->registers, .when = entry->when};
        bool is_in_chain = next_is_in_chain && led_directly_to(guest, &fault, chain_at(chain, 0));

        if (age == 0 && has_shut_down) {
            find_obstacle(guest, &fault);
            is_in_chain = true;
        } else if (!is_in_chain && !is_routine(&fault.event)) {
            const struct cpu_registers *later = chain->len ? &chain_at(chain, 0)->registers : now;

            fault.obstacle = NULL;
            fault.frame = find_saved_task(guest, later, &fault.registers);
            fault.switched_task = fault.frame != 0;
            fault.frame = fault.frame ?: find_frame(stack, &fault.registers);
            is_in_chain = fault.frame != 0 &&
                          (!is_tracepoint(guest->system, &fault) ||
                           find_emulated_fault(guest, &fault, next_page_fault(history, age)));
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
