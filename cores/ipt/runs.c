/*
 * Taking several bits in one step. A run carries its own calls and returns, so only a return to a
 * call before it needs the stack, and that ends it. Whatever is unusual is left to walker.c.
 */
#include "cores/ipt/walker.h"

enum {
    MOST_BLOCKS = 64, /* It also ends a loop that uses no bits. */
    PATTERN_BITS = IPT_RUN_BITS + 1,
};

_Static_assert(IPT_BLOCK_BITS + PATTERN_BITS <= 32, "a key holds a block and a pattern");

static const struct ipt_block *decoded(struct ipt_walker *walker, uint32_t index)
{
    struct ipt_block *block = &walker->blocks.all[index];

    if (block->exit == IPT_EXIT_UNDECODED && ipt_blocks_have_room(&walker->blocks)) {
        ipt_blocks_decode(&walker->blocks, block, walker->options.read_code,
                          walker->options.context);
    }
    return block;
}

/* Adds the block to the run, if it can. `is_taken` is the next bit. */
static bool extend(struct ipt_run *run, const struct ipt_block *block, bool is_taken)
{
    if (block->exit == IPT_EXIT_CONDITION) {
        run->end = is_taken ? block->target : block->next;
        run->bit_count++;
    } else if (block->exit == IPT_EXIT_RETURN && is_taken) {
        run->end = run->call_count != 0 ? run->returns[--run->call_count] : IPT_NO_BLOCK;
        run->bit_count++;
    } else if (block->exit == IPT_EXIT_CALL && run->call_count < IPT_RUN_CALLS) {
        run->returns[run->call_count++] = block->next;
        run->end = block->target;
    } else if (block->exit != IPT_EXIT_CALL && ipt_exit_is_direct(block->exit)) {
        run->end = block->target;
    } else {
        return false;
    }
    run->instructions += block->count;
    return true;
}

/* It ends with the last bit that it can use, since what follows may be cut short by a FUP. */
static __attribute__((noinline)) struct ipt_run make_run(struct ipt_walker *walker, uint32_t key,
                                                         unsigned count)
{
    struct ipt_run run = {.key = key, .end = walker->current};
    struct ipt_run longer = run;

    for (unsigned blocks = 0;
         blocks < MOST_BLOCKS && run.bit_count < count && run.end != IPT_NO_BLOCK &&
         extend(&longer, decoded(walker, longer.end), key >> (count - 1 - run.bit_count) & 1);
         blocks++) {
        if (longer.bit_count != run.bit_count) {
            run = longer;
        }
    }
    return run;
}

/* Returns whether it has used any bits. */
static bool take_run(struct ipt_walker *walker)
{
    const unsigned count = walker->bit_count < IPT_RUN_BITS ? walker->bit_count : IPT_RUN_BITS;
    const uint32_t stop = 1U << count;
    const uint32_t bits = (uint32_t)(walker->bits >> (walker->bit_count - count)) & (stop - 1);
    const uint32_t key = walker->current << PATTERN_BITS | stop | bits;
    struct ipt_run *run = &walker->runs[key * 0x9e3779b1 >> (32 - IPT_RUN_INDEX_BITS)];

    if (run->key != key) {
        *run = make_run(walker, key, count);
    }
    if (run->end != IPT_NO_BLOCK) {
        for (unsigned i = 0; i < run->call_count; i++) {
            ipt_walker_push(walker, run->returns[i]);
        }
        walker->current = run->end;
    } else if (walker->returns[walker->top] != IPT_NO_BLOCK) {
        walker->current = ipt_walker_pop(walker);
    } else {
        return false;
    }
    walker->instructions += run->instructions;
    walker->bit_count -= run->bit_count;
    return run->bit_count != 0;
}

enum ipt_cause ipt_walker_take_bits(struct ipt_walker *walker)
{
    while (walker->bit_count != 0) {
        if (!walker->options.on_block && take_run(walker)) {
            continue;
        }
        const unsigned before = walker->bit_count;
        const enum ipt_cause cause = ipt_walker_take_bit(walker);

        if (cause != IPT_NO_GAP || walker->bit_count == before) {
            return cause;
        }
    }
    return IPT_NO_GAP;
}
