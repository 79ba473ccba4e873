/* Shifts and rotations. */
#include "cores/x86/actions/run.h"

unsigned x86_shift_count(const struct x86_prepared *prepared, const struct x86_cpu *cpu)
{
    const unsigned mask = prepared->operand_size == 8 ? 63 : 31;

    switch (prepared->form->operands[1]) {
    case X86_ONE:
        return 1;
    case X86_CL:
        return cpu->registers[X86_RCX] & mask;
    default:
        return prepared->code[prepared->insn.immediate.offset] & mask;
    }
}

static bool goes_left(enum x86_action action)
{
    return action == X86_ROL || action == X86_RCL || action == X86_SHL || action == X86_SHLD;
}

/* The bit that enters `value` at the given step. `source` is shld's and shrd's second operand. */
static bool entering_bit(const struct x86_run *run, uint64_t value, uint64_t source, unsigned step)
{
    switch (run->action) {
    case X86_ROL:
    case X86_SAR:
        return x86_sign(value, run->size);
    case X86_ROR:
        return value & 1;
    case X86_RCL:
    case X86_RCR:
        return x86_get_flag(run, X86_CF);
    case X86_SHLD:
        return x86_sign(source << step, run->size);
    case X86_SHRD:
        return (source >> step) & 1;
    default:
        return false;
    }
}

/* One bit at a time, as the SDM defines them: then no count is a special case but 0. */
static uint64_t shift(struct x86_run *run, uint64_t value, uint64_t source)
{
    const unsigned count = x86_shift_count(run->prepared, run->cpu);
    const bool was_negative = x86_sign(value, run->size);
    const uint64_t top_bit = UINT64_C(1) << (8 * run->size - 1);

    if (count == 0) {
        return value;
    }
    for (unsigned step = 0; step < count; step++) {
        const bool entering = entering_bit(run, value, source, step);
        if (goes_left(run->action)) {
            x86_set_flag(run, X86_CF, value & top_bit);
            value = value << 1 | entering;
        } else {
            x86_set_flag(run, X86_CF, value & 1);
            value = value >> 1 | (entering ? top_bit : 0);
        }
    }
    x86_set_flag(run, X86_OF, x86_sign(value, run->size) != was_negative);
    if (run->action >= X86_SHL) {
        x86_set_result_flags(run, value);
    }
    return value;
}

/* A count of 0 still writes the operand, which can fault or clear a register's upper half. */
void x86_run_shift(struct x86_run *run)
{
    x86_modify(run, x86_operand(run, 0), shift, x86_load_operand(run, 2));
}
