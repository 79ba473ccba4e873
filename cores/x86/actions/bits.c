/* Testing, finding and counting bits. */
#include "cores/x86/actions/run.h"

#define CRC32C_POLYNOMIAL 0x82f63b78U /* with its bits reversed */

static uint64_t change_bit(struct x86_run *run, uint64_t value, uint64_t bit)
{
    if (run->action == X86_BTS) {
        return value | bit;
    }
    return run->action == X86_BTR ? value & ~bit : value ^ bit;
}

static void test_bit(struct x86_run *run)
{
    const struct x86_place source = x86_operand(run, 1);
    const uint64_t position = x86_load(run, source);
    const uint64_t bit = UINT64_C(1) << (position & (8 * run->size - 1));
    struct x86_place target = x86_operand(run, 0);

    /* A position in a register is signed, and reaches beyond the operand. */
    if (target.kind == X86_IN_MEMORY && source.kind == X86_IN_REGISTER) {
        const int64_t byte = (int64_t)x86_sign_extend(position, run->size) >> 3;
        const uint64_t distance = (uint64_t)byte & -(uint64_t)run->size;
        target.value = x86_truncate(target.value + distance, run->prepared->address_size);
    }
    const uint64_t old =
        run->action == X86_BT ? x86_load(run, target) : x86_modify(run, target, change_bit, bit);
    x86_set_flag(run, X86_CF, old & bit);
}

/* With no bit set the whole destination stays, as AMD documents and Intel's CPUs do too. */
static void scan(struct x86_run *run)
{
    const uint64_t value = x86_load_operand(run, 1);

    x86_set_flag(run, X86_ZF, value == 0);
    if (value != 0) {
        const int position =
            run->action == X86_BSF ? __builtin_ctzll(value) : 63 - __builtin_clzll(value);
        x86_store_operand(run, 0, (uint64_t)position);
    }
}

static void count_zeros(struct x86_run *run)
{
    const uint64_t value = x86_load_operand(run, 1);
    const int width = 8 * (int)run->size;
    int count = width;

    if (value != 0) {
        count = run->action == X86_TZCNT ? __builtin_ctzll(value)
                                         : __builtin_clzll(value) - (64 - width);
    }
    x86_set_flag(run, X86_CF, value == 0);
    x86_set_flag(run, X86_ZF, count == 0);
    x86_store_operand(run, 0, (uint64_t)count);
}

static void count_ones(struct x86_run *run)
{
    x86_require(run, X86_HAS_POPCNT);
    const uint64_t value = x86_load_operand(run, 1);

    x86_set_flag(run, X86_STATUS_FLAGS, false);
    x86_set_flag(run, X86_ZF, value == 0);
    x86_store_operand(run, 0, (uint64_t)__builtin_popcountll(value));
}

static void accumulate_crc(struct x86_run *run)
{
    x86_require(run, X86_HAS_CRC32);
    uint64_t crc = x86_load_operand(run, 0) ^ x86_load_operand(run, 1);

    for (unsigned bit = 0; bit < 8 * run->size; bit++) {
        crc = (crc >> 1) ^ (crc & 1 ? CRC32C_POLYNOMIAL : 0);
    }
    x86_store_operand(run, 0, crc);
}

void x86_run_bits(struct x86_run *run)
{
    switch (run->action) {
    case X86_BSF:
    case X86_BSR:
        scan(run);
        break;
    case X86_TZCNT:
    case X86_LZCNT:
        count_zeros(run);
        break;
    case X86_POPCNT:
        count_ones(run);
        break;
    case X86_CRC32:
        accumulate_crc(run);
        break;
    default:
        test_bit(run);
    }
}
