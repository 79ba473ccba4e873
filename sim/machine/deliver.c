#include "sim/machine/deliver.h"

#include "sim/machine/attempt.h"
#include "sim/machine/task.h"

enum {
    GATE_TYPE_MASK = 0x1f,
    GATE_TASK = 0x05,
    GATE_INTERRUPT = 0x0e,
    GATE_TRAP = 0x0f,
    GATE_DPL_SHIFT = 5,
    GATE_PRESENT = 0x80,
    GATE_IST_MASK = 7,

    ERROR_IDT = 2,

    TSS_RSP0 = 4,
    TSS_IST1 = 36,
};

/* Outside long mode a gate ends before `offset_high`, and has no IST. */
struct gate {
    uint16_t offset_low;
    uint16_t selector;
    uint8_t ist;
    uint8_t attributes;
    uint16_t offset_middle;
    uint32_t offset_high;
    uint32_t reserved;
};
_Static_assert(sizeof(struct gate) == 16, "64-bit gate");

static bool read_gate(const struct attempt *attempt, struct gate *gate)
{
    const struct cpu_registers *before = attempt->before;
    const uint32_t code = (uint32_t)attempt->event->vector << 3 | ERROR_IDT;
    const size_t size = 2 * cpu_word_size(before);
    const uint64_t offset = attempt->event->vector * size;

    if (offset + size - 1 > before->idt.limit) {
        return attempt_raise(attempt, VECTOR_GP, code, "its gate lies beyond the IDT's limit");
    }
    if (!attempt_read(attempt, before->idt.base + offset, gate, size, "the IDT is not mapped")) {
        return false;
    }
    const unsigned type = gate->attributes & GATE_TYPE_MASK;
    if (type != GATE_INTERRUPT && type != GATE_TRAP &&
        (type != GATE_TASK || cpu_in_long_mode(before))) {
        return attempt_raise(attempt, VECTOR_GP, code,
                             "its IDT entry is not an interrupt or trap gate");
    }
    if (attempt->event->source == EVENT_INSTRUCTION &&
        ((gate->attributes >> GATE_DPL_SHIFT) & 3) < before->privilege) {
        return attempt_raise(attempt, VECTOR_GP, code,
                             "its gate is closed to this privilege level");
    }
    if (!(gate->attributes & GATE_PRESENT)) {
        return attempt_raise(attempt, VECTOR_NP, code, "its gate is not present");
    }
    return true;
}

static bool load_code_segment(const struct attempt *attempt, uint16_t selector)
{
    const struct cpu_registers *before = attempt->before;
    struct cpu_registers *after = &attempt->delivery->registers;
    struct cpu_segment cs = {0};

    if (!attempt_read_descriptor(attempt, selector, VECTOR_GP,
                                 selector <= SELECTOR_RPL
                                     ? "its gate has a null selector"
                                     : "its gate's selector lies beyond the GDT",
                                 &cs)) {
        return false;
    }
    if (!(cs.flags & SEGMENT_NOT_SYSTEM) || !(cs.flags & SEGMENT_CODE) ||
        segment_privilege(&cs) > before->privilege) {
        return attempt_reject(attempt, VECTOR_GP, selector,
                              "its gate's selector is not privileged code");
    }
    if (!(cs.flags & SEGMENT_PRESENT)) {
        return attempt_reject(attempt, VECTOR_NP, selector,
                              "its gate's code segment is not present");
    }
    if (cpu_in_long_mode(before)) {
        if ((cs.flags & (SEGMENT_64_BIT | SEGMENT_32_BIT)) != SEGMENT_64_BIT) {
            return attempt_reject(attempt, VECTOR_GP, selector,
                                  "its gate's code segment is not 64-bit");
        }
        cs.base = 0;
    }
    after->privilege = cs.flags & SEGMENT_CONFORMING ? before->privilege : segment_privilege(&cs);
    after->cs = cs;
    after->cs.selector = (selector & ~(uint32_t)SELECTOR_RPL) | after->privilege;
    return true;
}

static bool read_stack_from_tss(const struct attempt *attempt, size_t offset, void *buffer,
                                size_t size)
{
    const struct cpu_segment *tr = &attempt->before->tr;

    if (offset + size - 1 > tr->limit) {
        return attempt_reject(attempt, VECTOR_TS, tr->selector,
                              "its stack pointer lies beyond the TSS's limit");
    }
    return attempt_read(attempt, tr->base + offset, buffer, size, "the TSS is not mapped");
}

static bool changes_privilege(const struct attempt *attempt)
{
    return attempt->delivery->registers.privilege < attempt->before->privilege;
}

static bool choose_stack_64(const struct attempt *attempt, unsigned ist)
{
    struct cpu_registers *after = &attempt->delivery->registers;
    uint64_t *sp = &after->general[X86_RSP];
    const uint32_t offset = ist ? TSS_IST1 + 8 * (ist - 1) : TSS_RSP0 + 8 * after->privilege;

    if ((ist != 0 || changes_privilege(attempt)) &&
        !read_stack_from_tss(attempt, offset, sp, sizeof(*sp))) {
        return false;
    }
    if (changes_privilege(attempt)) {
        after->ss = (struct cpu_segment){
            .selector = after->privilege,
            .flags = after->privilege << SEGMENT_DPL_SHIFT,
        };
    }
    *sp &= ~(uint64_t)15;
    return true;
}

static bool choose_stack_32(const struct attempt *attempt)
{
    struct cpu_registers *after = &attempt->delivery->registers;
    struct tss32_stack stack = {0};

    if (!changes_privilege(attempt)) {
        return true;
    }
    if (!read_stack_from_tss(attempt,
                             offsetof(struct tss32, stacks) + after->privilege * sizeof(stack),
                             &stack, offsetof(struct tss32_stack, reserved))) {
        return false;
    }
    after->general[X86_RSP] = stack.sp;
    return attempt_load_stack_segment(attempt, stack.ss);
}

static bool push_frame(const struct attempt *attempt, bool on_ist)
{
    const struct cpu_registers *before = attempt->before;
    const struct cpu_event *event = attempt->event;
    const uint64_t words[] = {
        before->ss.selector, before->general[X86_RSP],   attempt_saved_flags(attempt),
        before->cs.selector, before->ip + event->length, event->error_code,
    };
    const bool saves_stack = cpu_in_long_mode(before) || changes_privilege(attempt);

    for (size_t i = saves_stack ? 0 : 2; i < COUNT_OF(words) - !cpu_event_has_error_code(event);
         i++) {
        if (!attempt_push(attempt, words[i],
                          on_ist ? "its IST entry gives it no stack" : "there is no stack left")) {
            return false;
        }
    }
    return true;
}

static bool enter_handler(const struct attempt *attempt, const struct gate *gate)
{
    struct cpu_registers *after = &attempt->delivery->registers;
    const bool is_long = cpu_in_long_mode(after);
    const unsigned ist = is_long ? gate->ist & GATE_IST_MASK : 0;

    if (!load_code_segment(attempt, gate->selector) ||
        !(is_long ? choose_stack_64(attempt, ist) : choose_stack_32(attempt))) {
        return false;
    }
    after->ip =
        gate->offset_low | (uint64_t)gate->offset_middle << 16 | (uint64_t)gate->offset_high << 32;
    if (!is_canonical(after->ip)) {
        return attempt_raise(attempt, VECTOR_GP, 0, "its handler's address is not canonical");
    }
    if (!is_long && after->ip > after->cs.limit) {
        return attempt_raise(attempt, VECTOR_GP, 0, "its handler lies beyond its code segment");
    }
    after->flags &= ~(uint64_t)(RFLAGS_TF | RFLAGS_NT | RFLAGS_RF | RFLAGS_VM);
    if ((gate->attributes & GATE_TYPE_MASK) == GATE_INTERRUPT) {
        after->flags &= ~(uint64_t)RFLAGS_IF;
    }
    return push_frame(attempt, ist != 0);
}

bool deliver_event(const struct physical_memory *memory, const struct cpu_registers *registers,
                   const struct cpu_event *event, struct delivery *delivery)
{
    const struct attempt attempt = {memory, registers, event, delivery};
    struct gate gate = {0};

    *delivery = (struct delivery){.registers = *registers};
    if (!read_gate(&attempt, &gate)) {
        return false;
    }
    return (gate.attributes & GATE_TYPE_MASK) == GATE_TASK ? task_switch(&attempt, gate.selector)
                                                           : enter_handler(&attempt, &gate);
}

static bool is_contributory(const struct cpu_event *event)
{
    return event->source == EVENT_EXCEPTION &&
           (event->vector == VECTOR_DE ||
            (event->vector >= VECTOR_TS && event->vector <= VECTOR_GP));
}

/* The SDM's table "Conditions for Generating a Double Fault". Delivery raises no benign fault. */
bool deliver_escalate(const struct cpu_event *first, const struct cpu_event *second,
                      struct cpu_event *next)
{
    if (cpu_event_is(first, VECTOR_DF)) {
        return false;
    }
    if (cpu_event_is(first, VECTOR_PF) || (is_contributory(first) && is_contributory(second))) {
        *next = (struct cpu_event){.vector = VECTOR_DF};
    } else {
        *next = *second;
    }
    return true;
}
