/*
 * Taking several bits in one step, when only counting. A run carries its own calls and returns, so
 * only a return to a call before it needs the stack, and that ends it. Whatever is unusual is left
 * to walker.c.
 */
#pragma once

#include "cores/ipt/walker.h"

/* Copies of the walker's members that a run changes, so that they can stay in registers. */
struct ipt_cursor {
    uint64_t instructions;
    uint32_t current;
    uint8_t top;
};

static inline struct ipt_cursor ipt_cursor_open(const struct ipt_walker *walker)
{
    return (struct ipt_cursor){walker->instructions, walker->current, walker->top};
}

static inline void ipt_cursor_close(struct ipt_walker *walker, struct ipt_cursor cursor)
{
    walker->instructions = cursor.instructions;
    walker->current = cursor.current;
    walker->top = cursor.top;
}

/* With no bits, the run goes through the next branch that takes a TIP. */
void ipt_run_make(struct ipt_walker *walker, struct ipt_run *run, uint32_t key);

static inline const struct ipt_run *ipt_run_find(struct ipt_walker *walker, uint32_t block,
                                                 uint32_t bits, unsigned count)
{
    const uint32_t key = block << IPT_RUN_PATTERN_BITS | 1U << count | bits;
    struct ipt_run *run = &walker->runs[key * 0x9e3779b1 >> (32 - IPT_RUN_INDEX_BITS)];

    if (__builtin_expect(run->key != key, false)) {
        ipt_run_make(walker, run, key);
    }
    return run;
}

/* Calls and returns follow no pattern that a CPU could predict, so this has no branch. */
static inline void ipt_run_apply(struct ipt_walker *walker, struct ipt_cursor *cursor,
                                 const struct ipt_run *run)
{
    const uint8_t top = cursor->top;

    walker->returns[top] &= run->growth < 0 ? IPT_NO_BLOCK : UINT32_MAX;
    for (unsigned i = 0; i < IPT_RUN_CALLS; i++) {
        walker->returns[(uint8_t)(top + 1 + i)] =
            run->returns >> IPT_BLOCK_BITS * i & ((1 << IPT_BLOCK_BITS) - 1);
    }
    cursor->top = (uint8_t)(top + run->growth);
    cursor->instructions += run->instructions;
}

/* Uses some of the lowest `count` of `bits`, oldest first, and returns how many. */
static inline unsigned ipt_run_take_bits(struct ipt_walker *walker, struct ipt_cursor *cursor,
                                         uint64_t bits, unsigned count)
{
    const unsigned seen = count < IPT_RUN_BITS ? count : IPT_RUN_BITS;
    const struct ipt_run *run = ipt_run_find(
        walker, cursor->current, (uint32_t)(bits >> (count - seen)) & ((1U << seen) - 1), seen);
    const uint32_t next = run->end | (walker->returns[cursor->top] & (uint32_t)(run->growth >> 2));

    if (next == IPT_NO_BLOCK) {
        return 0;
    }
    ipt_run_apply(walker, cursor, run);
    cursor->current = next;
    return run->bit_count;
}

/* As ipt_walker_branch. If it returns false, it has done nothing. */
static inline bool ipt_run_branch(struct ipt_walker *walker, struct ipt_cursor *cursor,
                                  uint64_t address, enum ipt_mode mode)
{
    const struct ipt_run *run = ipt_run_find(walker, cursor->current, 0, 0);

    if (run->instructions == 0 || !ipt_blocks_have_room(&walker->blocks)) {
        return false;
    }
    ipt_run_apply(walker, cursor, run);
    cursor->current = ipt_blocks_find(&walker->blocks, address, mode);
    return true;
}
