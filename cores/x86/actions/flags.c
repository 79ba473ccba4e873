#include "cores/x86/actions/run.h"

void x86_set_result_flags(struct x86_run *run, uint64_t result)
{
    x86_set_flag(run, X86_ZF, x86_truncate(result, run->size) == 0);
    x86_set_flag(run, X86_SF, x86_sign(result, run->size));
    x86_set_flag(run, X86_PF, !__builtin_parity((uint8_t)result));
}

bool x86_condition_holds(const struct x86_run *run)
{
    const bool below = x86_get_flag(run, X86_CF);
    const bool equal = x86_get_flag(run, X86_ZF);
    const bool overflow = x86_get_flag(run, X86_OF);
    const bool negative = x86_get_flag(run, X86_SF);
    const bool less = negative != overflow;
    const bool conditions[8] = {
        overflow, below,         equal, below || equal, negative, x86_get_flag(run, X86_PF),
        less,     less || equal,
    };
    const unsigned opcode = run->prepared->insn.opcode;

    /* An odd opcode has the opposite condition of the even one before it. */
    return conditions[(opcode >> 1) & 7] != (opcode & 1);
}

static uint32_t undefined_after_shift(const struct x86_prepared *prepared, unsigned count)
{
    const enum x86_action action = prepared->form->action;
    const bool loses_carry =
        (action == X86_SHL || action == X86_SHR) && count >= 8U * prepared->operand_size;

    if (count == 0) {
        return 0;
    }
    return (count > 1 ? X86_OF : 0) | (action >= X86_SHL ? X86_AF : 0) | (loses_carry ? X86_CF : 0);
}

uint32_t x86_undefined_flags(const struct x86_prepared *prepared, const struct x86_cpu *before)
{
    switch (x86_action_on(prepared, before)) {
    case X86_AND:
    case X86_OR:
    case X86_XOR:
    case X86_TEST:
        return X86_AF;
    case X86_ROL ... X86_SHRD:
        return undefined_after_shift(prepared, x86_shift_count(prepared, before));
    case X86_MUL ... X86_IMUL:
        return X86_STATUS_FLAGS & ~(X86_CF | X86_OF);
    case X86_DIV:
    case X86_IDIV:
        return X86_STATUS_FLAGS;
    case X86_BT ... X86_BTC:
    case X86_TZCNT:
    case X86_LZCNT:
        return X86_STATUS_FLAGS & ~(X86_CF | X86_ZF);
    case X86_BSF:
    case X86_BSR:
        return X86_STATUS_FLAGS & ~X86_ZF;
    default:
        return 0;
    }
}
