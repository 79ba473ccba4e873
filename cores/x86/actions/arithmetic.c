/* Addition, subtraction and logic. */
#include "cores/x86/actions/run.h"

/* `carries` has the carry or borrow out of each bit. */
static void set_carry_flags(struct x86_run *run, uint64_t carries)
{
    x86_set_flag(run, X86_CF, x86_sign(carries, run->size));
    x86_set_flag(run, X86_OF, x86_sign(carries ^ (carries << 1), run->size));
    x86_set_flag(run, X86_AF, (carries >> 3) & 1);
}

static uint64_t add(struct x86_run *run, uint64_t left, uint64_t right, bool carry)
{
    const uint64_t result = left + right + carry;

    set_carry_flags(run, (left & right) | ((left | right) & ~result));
    x86_set_result_flags(run, result);
    return result;
}

static uint64_t subtract(struct x86_run *run, uint64_t left, uint64_t right, bool borrow)
{
    const uint64_t result = left - right - borrow;

    set_carry_flags(run, (~left & right) | ((~left | right) & result));
    x86_set_result_flags(run, result);
    return result;
}

static uint64_t logic(struct x86_run *run, uint64_t result)
{
    set_carry_flags(run, 0);
    x86_set_result_flags(run, result);
    return result;
}

static uint64_t step_by_one(struct x86_run *run, uint64_t value)
{
    const bool carry = x86_get_flag(run, X86_CF);
    const uint64_t result =
        run->action == X86_INC ? add(run, value, 1, false) : subtract(run, value, 1, false);

    x86_set_flag(run, X86_CF, carry);
    return result;
}

static uint64_t compute(struct x86_run *run, uint64_t left, uint64_t right)
{
    switch (run->action) {
    case X86_ADD:
    case X86_XADD:
        return add(run, left, right, false);
    case X86_ADC:
        return add(run, left, right, x86_get_flag(run, X86_CF));
    case X86_SUB:
    case X86_CMP:
        return subtract(run, left, right, false);
    case X86_SBB:
        return subtract(run, left, right, x86_get_flag(run, X86_CF));
    case X86_NEG:
        return subtract(run, 0, left, false);
    case X86_AND:
    case X86_TEST:
        return logic(run, left & right);
    case X86_OR:
        return logic(run, left | right);
    case X86_XOR:
        return logic(run, left ^ right);
    case X86_NOT:
        return ~left;
    default:
        return step_by_one(run, left);
    }
}

void x86_compare(struct x86_run *run, uint64_t left, uint64_t right)
{
    subtract(run, left, right, false);
}

/* If both operands are one register, it ends with the sum. */
static void exchange_and_add(struct x86_run *run, struct x86_place target)
{
    const struct x86_place source = x86_operand(run, 1);
    const uint64_t addend = x86_load(run, source);
    const uint64_t old = x86_modify(run, target, compute, addend);

    x86_store(run, source, old);
    if (target.kind == X86_IN_REGISTER) {
        x86_store(run, target, old + addend);
    }
}

void x86_run_arithmetic(struct x86_run *run)
{
    const struct x86_place target = x86_operand(run, 0);

    if (run->action == X86_CMP || run->action == X86_TEST) {
        const uint64_t left = x86_load(run, target);
        compute(run, left, x86_load_operand(run, 1));
    } else if (run->action == X86_XADD) {
        exchange_and_add(run, target);
    } else {
        x86_modify(run, target, compute, x86_load_operand(run, 1));
    }
}
