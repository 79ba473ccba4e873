/* A breakpoint in kernel mode: asking the core, and carrying out its verdict as the CPU would. */
#include "cores/ports/nt/breakpoint.h"

enum {
    CR0_EMULATE_FPU = 1 << 2,
    CR0_TASK_SWITCHED = 1 << 3,
    CR4_HAS_SSE = 1 << 9,

    TSS_STACKS = 28, /* where IST entry 0 would be */
};

static bool fetch_vectors(struct tp_trap *trap)
{
    struct breakpoint *breakpoint = trap->memory.context;
    const uintptr_t cr0 = READ_REGISTER(cr0);

    if ((cr0 & CR0_EMULATE_FPU) || !(READ_REGISTER(cr4) & CR4_HAS_SSE)) {
        trap->fault.vector = X86_VECTOR_UD;
    } else if (cr0 & CR0_TASK_SWITCHED) {
        trap->fault.vector = (enum x86_vector)VECTOR_NO_FPU;
    } else {
        breakpoint_save_vectors(trap->cpu);
        breakpoint->has_vectors = true;
    }
    return breakpoint->has_vectors;
}

static void pause(void)
{
    YieldProcessor();
}

const struct tp_port breakpoint_port = {breakpoint_compare_code, breakpoint_write_code,
                                        fetch_vectors, pause};

/* Sets the registers as an interrupt gate does. The handler's frame is at `sp`. */
static void enter_handler(struct x86_cpu *cpu, uintptr_t handler, const void *sp)
{
    cpu->ip = handler;
    cpu->registers[X86_RSP] = (uintptr_t)sp;
    cpu->flags &= ~(FLAG_TRAP | FLAG_INTERRUPTS | FLAG_NESTED_TASK | FLAG_RESUME);
}

/* A faulting instruction leaves the stack pointer alone, so its frame goes where the INT3's was. */
static struct machine_frame *place_fault_frame(struct breakpoint_frame *frame,
                                               const struct idt_gate *gate)
{
#ifdef _WIN64
    const unsigned stack = gate->stack & GATE_STACK_MASK;

    if (stack != 0) {
        const uint8_t *tss = (const uint8_t *)KeGetPcr()->TssBase;
        return (struct machine_frame *)(load64(tss + TSS_STACKS + sizeof(uint64_t) * stack) &
                                        ~15ULL) -
               1;
    }
#endif
    return &frame->machine;
}

/* Returns false if only the CPU itself can find its way through the fault's gate. */
static bool deliver_fault(const struct breakpoint *breakpoint)
{
    const enum x86_vector vector = breakpoint->trap.fault.vector;
    const struct idt_gate *gate = idt_plain_gate(vector);
    struct x86_cpu *cpu = breakpoint->trap.cpu;

    if (!gate) {
        return false;
    }
    struct machine_frame *machine = place_fault_frame(breakpoint->frame, gate);
    uintptr_t *sp = &machine->ip;

    machine->ip = (uintptr_t)cpu->ip;
    machine->cs = (uint16_t)READ_REGISTER(cs);
    machine->flags = cpu->flags | FLAG_RESUME;
#ifdef _WIN64
    machine->sp = cpu->registers[X86_RSP];
    machine->ss = (uint16_t)READ_REGISTER(ss);
#endif
    if (vector >= X86_VECTOR_SS) {
        *--sp = breakpoint->trap.error_code;
    }
    enter_handler(cpu, idt_handler(gate), sp);
    if (gate->attributes & GATE_KEEPS_INTERRUPTS) {
        cpu->flags |= machine->flags & FLAG_INTERRUPTS;
    }
    return true;
}

bool breakpoint_dispatch(struct breakpoint_frame *frame)
{
    struct x86_cpu *cpu = &frame->cpu;
    struct breakpoint breakpoint;

    /* Member by member: clearing the rest would be a call to the kernel's memset. */
    breakpoint.trap.cpu = cpu;
    breakpoint.trap.memory = (struct x86_memory){&breakpoint, breakpoint_read, breakpoint_write,
                                                 breakpoint_compare_exchange};
    breakpoint.trap.error_code = 0;
    breakpoint.frame = frame;
    breakpoint.has_vectors = false;

    cpu->ip = frame->machine.ip - 1;
    cpu->flags = (uint32_t)frame->machine.flags & ~FLAG_RESUME;
    cpu->features = breakpoint_features;
#ifdef _WIN64
    cpu->registers[X86_RSP] = frame->machine.sp;
#else
    cpu->registers[X86_RSP] = (uintptr_t)(frame + 1);
#endif
    const enum tp_verdict verdict =
        tp_handle_trap(breakpoint_engine, &breakpoint.trap, TP_FIRST_CHANCE);

    if (breakpoint.has_vectors) {
        breakpoint_load_vectors(cpu);
    }
    if (verdict == TP_PASS_ON) {
        enter_handler(cpu, frame->previous, &frame->machine);
    } else if (verdict == TP_FAULTED && !deliver_fault(&breakpoint)) {
        tp_handle_trap(breakpoint_engine, &breakpoint.trap, TP_SECOND_CHANCE);
    }
    /* With interrupts off this may be an NMI's handler, where `iret` would let the next NMI in. */
    return verdict != TP_STEPPED && (cpu->flags & (FLAG_INTERRUPTS | FLAG_TRAP));
}
