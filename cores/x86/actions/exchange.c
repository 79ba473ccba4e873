/* xchg and the compare-exchanges. In memory they are atomic, with LOCK or without. */
#include "cores/x86/actions/run.h"

static uint64_t replace(struct x86_run *run, uint64_t old, uint64_t value)
{
    (void)run;
    (void)old;
    return value;
}

static void exchange(struct x86_run *run)
{
    const struct x86_place other = x86_operand(run, 1);

    x86_store(run, other, x86_modify(run, x86_operand(run, 0), replace, x86_load(run, other)));
}

/* Of the two registers, only the one that gets a value loses its upper half. */
static void compare_exchange(struct x86_run *run)
{
    const struct x86_place target = x86_operand(run, 0);
    const union x86_wide expected = x86_load_wide(run, x86_register_place(X86_RAX, run->size));
    const union x86_wide desired = x86_load_wide(run, x86_operand(run, 1));
    const union x86_wide found = target.kind == X86_IN_MEMORY
                                     ? x86_compare_exchange(run, target, expected, desired)
                                     : x86_load_wide(run, target);

    x86_compare(run, expected.halves[0], found.halves[0]);
    if (!x86_get_flag(run, X86_ZF)) {
        x86_put(run, X86_RAX, run->size, found.halves[0]);
    } else if (target.kind == X86_IN_REGISTER) {
        x86_store_wide(run, target, desired);
    }
}

static union x86_wide join(struct x86_run *run, enum x86_register high, enum x86_register low)
{
    const uint64_t upper = x86_get(run, high, run->size);
    const uint64_t lower = x86_get(run, low, run->size);

    return run->size == 8 ? (union x86_wide){.halves = {lower, upper}}
                          : (union x86_wide){.halves = {lower | upper << 32, 0}};
}

static void compare_exchange_pair(struct x86_run *run)
{
    const bool is_16_bytes = run->size == 8;
    const union x86_wide expected = join(run, X86_RDX, X86_RAX);
    struct x86_place target = x86_operand(run, 0);

    if (is_16_bytes) {
        x86_require(run, X86_HAS_CMPXCHG16B);
    }
    target.size *= 2;
    const union x86_wide found =
        x86_compare_exchange(run, target, expected, join(run, X86_RCX, X86_RBX));
    const bool is_equal =
        found.halves[0] == expected.halves[0] && found.halves[1] == expected.halves[1];

    x86_set_flag(run, X86_ZF, is_equal);
    if (!is_equal) {
        x86_put(run, X86_RAX, run->size, found.halves[0]);
        x86_put(run, X86_RDX, run->size, is_16_bytes ? found.halves[1] : found.dwords[1]);
    }
}

void x86_run_exchange(struct x86_run *run)
{
    if (run->action == X86_XCHG) {
        exchange(run);
    } else if (run->action == X86_CMPXCHG) {
        compare_exchange(run);
    } else {
        compare_exchange_pair(run);
    }
}
