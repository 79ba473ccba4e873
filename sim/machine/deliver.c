#include "sim/machine/deliver.h"

#include <string.h>

enum {
    GATE_TYPE_MASK = 0x1f,
    GATE_INTERRUPT = 0x0e,
    GATE_TRAP = 0x0f,
    GATE_DPL_SHIFT = 5,
    GATE_PRESENT = 0x80,
    GATE_IST_MASK = 7,

    SELECTOR_RPL = 3,
    SELECTOR_LDT = 4,
    ERROR_EXTERNAL = 1,
    ERROR_IDT = 2,

    TSS_RSP0 = 4,
    TSS_IST1 = 36,
};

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

struct attempt {
    const struct physical_memory *memory;
    const struct cpu_registers *before;
    const struct cpu_event *event;
    struct delivery *delivery;
};

/* `code` is the error code without its EXT bit. Returns false. */
static bool raise_fault(const struct attempt *attempt, enum cpu_vector vector, uint32_t code,
                        const char *reason)
{
    attempt->delivery->fault = (struct cpu_event){
        .vector = (uint8_t)vector,
        .error_code = code | (attempt->event->source == EVENT_INSTRUCTION ? 0 : ERROR_EXTERNAL),
    };
    attempt->delivery->reason = reason;
    return false;
}

static bool raise_page_fault(const struct attempt *attempt, uint64_t address, uint32_t code,
                             const char *reason)
{
    attempt->delivery->fault =
        (struct cpu_event){.vector = VECTOR_PF, .error_code = code, .address = address};
    attempt->delivery->reason = reason;
    return false;
}

static bool read_table(const struct attempt *attempt, uint64_t address, void *buffer, size_t size,
                       const char *reason)
{
    const size_t done = memory_read(attempt->memory, attempt->before, address, buffer, size);

    if (done == size) {
        return true;
    }
    return is_canonical(address + done) ? raise_page_fault(attempt, address + done, 0, reason)
                                        : raise_fault(attempt, VECTOR_GP, 0, reason);
}

static bool read_gate(const struct attempt *attempt, struct gate *gate)
{
    const struct cpu_segment *idt = &attempt->before->idt;
    const uint32_t code = (uint32_t)attempt->event->vector << 3 | ERROR_IDT;
    const uint64_t offset = attempt->event->vector * sizeof(*gate);

    if (offset + sizeof(*gate) - 1 > idt->limit) {
        return raise_fault(attempt, VECTOR_GP, code, "its gate lies beyond the IDT's limit");
    }
    if (!read_table(attempt, idt->base + offset, gate, sizeof(*gate), "the IDT is not mapped")) {
        return false;
    }
    const unsigned type = gate->attributes & GATE_TYPE_MASK;
    if (type != GATE_INTERRUPT && type != GATE_TRAP) {
        return raise_fault(attempt, VECTOR_GP, code,
                           "its IDT entry is not an interrupt or trap gate");
    }
    if (attempt->event->source == EVENT_INSTRUCTION &&
        ((gate->attributes >> GATE_DPL_SHIFT) & 3) < attempt->before->privilege) {
        return raise_fault(attempt, VECTOR_GP, code, "its gate is closed to this privilege level");
    }
    if (!(gate->attributes & GATE_PRESENT)) {
        return raise_fault(attempt, VECTOR_NP, code, "its gate is not present");
    }
    return true;
}

static bool load_code_segment(const struct attempt *attempt, uint16_t selector)
{
    const struct cpu_registers *before = attempt->before;
    const struct cpu_segment *table = selector & SELECTOR_LDT ? &before->ldt : &before->gdt;
    const uint32_t code = selector & ~(uint32_t)SELECTOR_RPL;
    uint32_t words[2];

    if (code == 0) {
        return raise_fault(attempt, VECTOR_GP, 0, "its gate has a null selector");
    }
    if ((selector | 7U) > table->limit) {
        return raise_fault(attempt, VECTOR_GP, code, "its gate's selector lies beyond the GDT");
    }
    if (!read_table(attempt, table->base + (selector & ~7U), words, sizeof(words),
                    "the GDT is not mapped")) {
        return false;
    }

    const uint32_t flags = words[1];
    const unsigned level = (flags >> SEGMENT_DPL_SHIFT) & 3;
    if (!(flags & SEGMENT_NOT_SYSTEM) || !(flags & SEGMENT_CODE) || level > before->privilege) {
        return raise_fault(attempt, VECTOR_GP, code, "its gate's selector is not privileged code");
    }
    if (!(flags & SEGMENT_PRESENT)) {
        return raise_fault(attempt, VECTOR_NP, code, "its gate's code segment is not present");
    }
    if ((flags & (SEGMENT_64_BIT | SEGMENT_32_BIT)) != SEGMENT_64_BIT) {
        return raise_fault(attempt, VECTOR_GP, code, "its gate's code segment is not 64-bit");
    }

    struct cpu_registers *after = &attempt->delivery->registers;
    after->privilege = flags & SEGMENT_CONFORMING ? before->privilege : level;
    after->cs = (struct cpu_segment){code | after->privilege, 0, UINT32_MAX, flags};
    return true;
}

static bool choose_stack(const struct attempt *attempt, unsigned ist)
{
    const struct cpu_registers *before = attempt->before;
    struct cpu_registers *after = &attempt->delivery->registers;
    uint64_t *sp = &after->general[X86_RSP];
    const bool changes_privilege = after->privilege < before->privilege;

    if (ist != 0 || changes_privilege) {
        const uint32_t offset = ist ? TSS_IST1 + 8 * (ist - 1) : TSS_RSP0 + 8 * after->privilege;

        if (offset + sizeof(*sp) - 1 > before->tr.limit) {
            return raise_fault(attempt, VECTOR_TS, before->tr.selector & ~(uint32_t)SELECTOR_RPL,
                               "its stack pointer lies beyond the TSS's limit");
        }
        if (!read_table(attempt, before->tr.base + offset, sp, sizeof(*sp),
                        "the TSS is not mapped")) {
            return false;
        }
    }
    if (changes_privilege) {
        after->ss = (struct cpu_segment){
            .selector = after->privilege,
            .flags = after->privilege << SEGMENT_DPL_SHIFT,
        };
    }
    *sp &= ~(uint64_t)15;
    return true;
}

static bool push(const struct attempt *attempt, uint64_t value, bool on_ist)
{
    struct delivery *delivery = attempt->delivery;
    const uint64_t address = delivery->registers.general[X86_RSP] - sizeof(value);
    struct page_mapping mapping;

    if (!is_canonical(address)) {
        return raise_fault(attempt, VECTOR_SS, 0, "the stack pointer is not canonical");
    }
    if (!memory_translate(attempt->memory, attempt->before, address, &mapping)) {
        return raise_page_fault(attempt, address, PAGE_FAULT_WRITE,
                                on_ist ? "its IST entry gives it no stack"
                                       : "there is no stack left");
    }
    if (!mapping.writable && (attempt->before->cr0 & CR0_WP)) {
        return raise_page_fault(attempt, address, PAGE_FAULT_WRITE | PAGE_FAULT_PRESENT,
                                "the stack is read-only");
    }
    memmove(delivery->frame + sizeof(value), delivery->frame, delivery->frame_size);
    store64(delivery->frame, value);
    delivery->frame_size += sizeof(value);
    delivery->registers.general[X86_RSP] = address;
    return true;
}

static bool push_frame(const struct attempt *attempt, bool on_ist)
{
    const struct cpu_registers *before = attempt->before;
    const struct cpu_event *event = attempt->event;
    /* A fault sets RF, so that the restarted instruction does not hit its breakpoint again. */
    const bool restarts = event->source == EVENT_EXCEPTION && event->vector != VECTOR_DB &&
                          event->vector != VECTOR_DF;
    const uint64_t words[] = {
        before->ss.selector, before->general[X86_RSP],   before->flags | (restarts ? RFLAGS_RF : 0),
        before->cs.selector, before->ip + event->length, event->error_code,
    };

    for (size_t i = 0; i < COUNT_OF(words) - !cpu_event_has_error_code(event); i++) {
        if (!push(attempt, words[i], on_ist)) {
            return false;
        }
    }
    return true;
}

bool deliver_event(const struct physical_memory *memory, const struct cpu_registers *registers,
                   const struct cpu_event *event, struct delivery *delivery)
{
    const struct attempt attempt = {memory, registers, event, delivery};
    struct cpu_registers *after = &delivery->registers;
    struct gate gate;

    *delivery = (struct delivery){.registers = *registers};
    if (!read_gate(&attempt, &gate) || !load_code_segment(&attempt, gate.selector) ||
        !choose_stack(&attempt, gate.ist & GATE_IST_MASK)) {
        return false;
    }
    after->ip =
        gate.offset_low | (uint64_t)gate.offset_middle << 16 | (uint64_t)gate.offset_high << 32;
    if (!is_canonical(after->ip)) {
        return raise_fault(&attempt, VECTOR_GP, 0, "its handler's address is not canonical");
    }
    after->flags &= ~(uint64_t)(RFLAGS_TF | RFLAGS_NT | RFLAGS_RF | RFLAGS_VM);
    if ((gate.attributes & GATE_TYPE_MASK) == GATE_INTERRUPT) {
        after->flags &= ~(uint64_t)RFLAGS_IF;
    }
    return push_frame(&attempt, gate.ist & GATE_IST_MASK);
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
