/* Moves, conversions, and the instructions that change only flags or nothing. */
#include "cores/x86/actions/run.h"

enum {
    FLAGS_IN_AH = X86_STATUS_FLAGS & ~X86_OF,
    FLAG_ALWAYS_SET = 1 << 1,
};

static uint64_t reverse_bytes(uint64_t value, unsigned size)
{
    return __builtin_bswap64(value) >> (64 - 8 * size);
}

/* A cmov reads its source, and writes its destination, whether the condition holds or not. */
static uint64_t value_to_move(struct x86_run *run)
{
    const struct x86_place source = x86_operand(run, 1);

    switch (run->action) {
    case X86_MOVSX:
        return x86_sign_extend(x86_load(run, source), source.size);
    case X86_MOVBE:
        x86_require(run, X86_HAS_MOVBE);
        return reverse_bytes(x86_load(run, source), run->size);
    case X86_BSWAP:
        return reverse_bytes(x86_load(run, source), run->size);
    case X86_LEA:
        return source.value;
    case X86_CMOV: {
        const uint64_t value = x86_load(run, source);
        return x86_condition_holds(run) ? value : x86_load_operand(run, 0);
    }
    case X86_SET:
        return x86_condition_holds(run);
    default:
        return x86_load(run, source);
    }
}

static void move_flags(struct x86_run *run)
{
    uint32_t *flags = &run->cpu->flags;

    if (x86_is_64(run)) {
        x86_require(run, X86_HAS_LAHF_64);
    }
    if (run->action == X86_LAHF) {
        x86_store(run, x86_ah(), (*flags & FLAGS_IN_AH) | FLAG_ALWAYS_SET);
    } else {
        *flags = (*flags & ~(uint32_t)FLAGS_IN_AH) | (x86_load(run, x86_ah()) & FLAGS_IN_AH);
    }
}

void x86_run_move(struct x86_run *run)
{
    const uint64_t accumulator = run->cpu->registers[X86_RAX];

    switch (run->action) {
    case X86_CBW:
        x86_put(run, X86_RAX, run->size, x86_sign_extend(accumulator, run->size / 2));
        break;
    case X86_CWD:
        x86_put(run, X86_RDX, run->size, x86_sign(accumulator, run->size) ? UINT64_MAX : 0);
        break;
    case X86_LAHF:
    case X86_SAHF:
        move_flags(run);
        break;
    case X86_CLC:
    case X86_STC:
        x86_set_flag(run, X86_CF, run->action == X86_STC);
        break;
    case X86_CMC:
        run->cpu->flags ^= X86_CF;
        break;
    case X86_CLD:
    case X86_STD:
        x86_set_flag(run, X86_DF, run->action == X86_STD);
        break;
    case X86_FENCE:
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        break;
    case X86_NOP:
        break;
    default:
        x86_store_operand(run, 0, value_to_move(run));
    }
}
