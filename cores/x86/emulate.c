#include "cores/x86/actions/run.h"

/* Older CPUs ignore the prefix that makes tzcnt and lzcnt, and compilers rely on that. */
enum x86_action x86_action_on(const struct x86_prepared *prepared, const struct x86_cpu *cpu)
{
    const enum x86_action action = prepared->form->action;

    if (action == X86_TZCNT && !(cpu->features & X86_HAS_TZCNT)) {
        return X86_BSF;
    }
    return action == X86_LZCNT && !(cpu->features & X86_HAS_LZCNT) ? X86_BSR : action;
}

static void run_action(struct x86_run *run)
{
    if (run->prepared->form->traits & X86_STRING) {
        x86_run_string(run);
        return;
    }
    switch (run->action) {
    case X86_ADD ... X86_XADD:
        x86_run_arithmetic(run);
        break;
    case X86_ROL ... X86_SHRD:
        x86_run_shift(run);
        break;
    case X86_MUL ... X86_IDIV:
        x86_run_multiply(run);
        break;
    case X86_BT ... X86_CRC32:
        x86_run_bits(run);
        break;
    case X86_MOV ... X86_NOP:
        x86_run_move(run);
        break;
    case X86_XCHG ... X86_CMPXCHG_PAIR:
        x86_run_exchange(run);
        break;
    case X86_PUSH ... X86_RET:
        x86_run_control(run);
        break;
    case X86_VECTOR_MOVE ... X86_PSRLDQ:
        x86_run_vector(run);
        break;
    }
}

static void copy_registers(uint64_t *to, const uint64_t *from)
{
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++) {
        to[i] = from[i];
    }
}

enum x86_outcome x86_emulate(const struct x86_prepared *prepared, struct x86_cpu *cpu,
                             const struct x86_memory *memory, struct x86_fault *fault)
{
    const uint32_t flags = cpu->flags;
    const uint32_t undefined = x86_undefined_flags(prepared, cpu);
    uint64_t registers[X86_REGISTER_COUNT];
    struct x86_run run = {
        .prepared = prepared,
        .cpu = cpu,
        .memory = memory,
        .fault = fault,
        .action = x86_action_on(prepared, cpu),
        .size = prepared->operand_size,
        .outcome = X86_DONE,
    };

    run.next_ip = x86_truncate(cpu->ip + prepared->insn.length, x86_pointer_size(&run));
    copy_registers(registers, cpu->registers);
    run_action(&run);

    if (run.outcome == X86_FAULTED) {
        copy_registers(cpu->registers, registers);
        cpu->flags = flags;
        return X86_FAULTED;
    }
    cpu->flags = (cpu->flags & ~undefined) | (flags & undefined);
    if (run.outcome == X86_DONE) {
        cpu->ip = run.next_ip;
    }
    return run.outcome;
}
