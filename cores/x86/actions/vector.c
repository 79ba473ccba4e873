/* The SSE instructions that only move and combine bits, and so have nothing to do with MXCSR. */
#include "cores/x86/actions/run.h"

static uint64_t get_lane(const union x86_wide *vector, unsigned start, unsigned lane)
{
    return x86_truncate(vector->halves[start / 8] >> (8 * (start % 8)), lane);
}

static uint64_t combine(enum x86_action action, uint64_t left, uint64_t right)
{
    switch (action) {
    case X86_VECTOR_AND:
        return left & right;
    case X86_VECTOR_ANDN:
        return ~left & right;
    case X86_VECTOR_OR:
        return left | right;
    case X86_VECTOR_XOR:
        return left ^ right;
    case X86_VECTOR_ADD:
        return left + right;
    case X86_VECTOR_SUB:
        return left - right;
    default:
        return left == right ? UINT64_MAX : 0;
    }
}

/* The lane of the result that begins at byte `start`. */
static uint64_t compute_lane(const struct x86_run *run, const union x86_wide *left,
                             const union x86_wide *right, unsigned start)
{
    const unsigned lane = run->prepared->form->lane;
    const unsigned control = run->prepared->code[run->prepared->insn.immediate.offset];
    const unsigned half = X86_XMM_SIZE / 2;

    switch (run->action) {
    case X86_UNPACK_LOW:
    case X86_UNPACK_HIGH: {
        const unsigned from = ((start / 2) & -lane) + (run->action == X86_UNPACK_HIGH ? half : 0);
        return get_lane(start & lane ? right : left, from, lane);
    }
    case X86_PSHUFD:
    case X86_SHUFPS: {
        const union x86_wide *source = run->action == X86_SHUFPS && start < half ? left : right;
        return source->dwords[(control >> (2 * start / lane)) & 3];
    }
    case X86_PSLLDQ:
        return start >= control ? right->bytes[start - control] : 0;
    case X86_PSRLDQ:
        return start + control < X86_XMM_SIZE ? right->bytes[start + control] : 0;
    default:
        return combine(run->action, get_lane(left, start, lane), get_lane(right, start, lane));
    }
}

void x86_run_vector(struct x86_run *run)
{
    const struct x86_place target = x86_operand(run, 0);
    const union x86_wide right = x86_load_wide(run, x86_operand(run, 1));

    if (run->action == X86_VECTOR_MOVE) {
        x86_store_wide(run, target, right);
        return;
    }
    const union x86_wide left = x86_load_wide(run, target);
    const unsigned lane = run->prepared->form->lane;
    union x86_wide result = {.halves = {0, 0}};

    for (unsigned start = 0; start < X86_XMM_SIZE; start += lane) {
        const uint64_t value = x86_truncate(compute_lane(run, &left, &right, start), lane);
        result.halves[start / 8] |= value << (8 * (start % 8));
    }
    x86_store_wide(run, target, result);
}
