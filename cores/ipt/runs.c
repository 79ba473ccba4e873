#include "cores/ipt/runs.h"

enum {
    MOST_BLOCKS = 63 /* It also ends a loop that uses no bits. */
};

_Static_assert(sizeof(struct ipt_run) == 16, "four runs share a cache line");
_Static_assert((MOST_BLOCKS * IPT_BLOCK_INSTRUCTIONS) < 1 << IPT_RUN_INSTRUCTION_BITS, "they fit");

/* A run as it grows. */
struct path {
    uint32_t end;
    unsigned instructions;
    unsigned bit_count;
    int growth;
    uint64_t returns;
};

static const struct ipt_block *decoded(struct ipt_walker *walker, uint32_t index)
{
    struct ipt_block *block = &walker->blocks.all[index];

    if (block->exit == IPT_EXIT_UNDECODED && ipt_blocks_have_room(&walker->blocks)) {
        ipt_blocks_decode(&walker->blocks, block, walker->options.read_code,
                          walker->options.context);
    }
    return block;
}

static bool push(struct path *path, uint32_t block)
{
    if (path->growth == IPT_RUN_CALLS) {
        return false;
    }
    path->returns |= (uint64_t)block << IPT_BLOCK_BITS * path->growth++;
    return true;
}

/* IPT_NO_BLOCK if the call came before the run. */
static uint32_t pop(struct path *path)
{
    if (--path->growth < 0) {
        return IPT_NO_BLOCK;
    }
    const int shift = IPT_BLOCK_BITS * path->growth;
    const uint64_t block = path->returns >> shift;

    path->returns ^= block << shift;
    return (uint32_t)block;
}

/* Each of these adds the block to the path, if it is of its kind. */

static bool add_direct(struct path *path, const struct ipt_block *block)
{
    if (!ipt_exit_is_direct(block->exit) ||
        (block->exit == IPT_EXIT_CALL && !push(path, block->next))) {
        return false;
    }
    path->end = block->target;
    path->instructions += block->count;
    return true;
}

static bool add_by_bit(struct path *path, const struct ipt_block *block, bool is_taken)
{
    if (block->exit == IPT_EXIT_CONDITION) {
        path->end = is_taken ? block->target : block->next;
    } else if (block->exit == IPT_EXIT_RETURN && is_taken) {
        path->end = pop(path);
    } else {
        return false;
    }
    path->bit_count++;
    path->instructions += block->count;
    return true;
}

static bool add_by_tip(struct path *path, const struct ipt_block *block)
{
    if (block->exit == IPT_EXIT_RETURN) {
        pop(path);
    } else if (block->exit != IPT_EXIT_INDIRECT &&
               (block->exit != IPT_EXIT_INDIRECT_CALL || !push(path, block->next))) {
        return false;
    }
    path->instructions += block->count;
    return true;
}

/* It ends with the last news that it can use, since what follows may be cut short by a FUP. */
void ipt_run_make(struct ipt_walker *walker, struct ipt_run *run, uint32_t key)
{
    const uint32_t pattern = key % (1 << IPT_RUN_PATTERN_BITS);
    const unsigned count = 31 - (unsigned)__builtin_clz(pattern);
    struct path sure = {.end = key >> IPT_RUN_PATTERN_BITS};
    struct path path = sure;

    for (unsigned i = 0; i < MOST_BLOCKS; i++) {
        const struct ipt_block *block = decoded(walker, path.end);

        if (add_direct(&path, block)) {
            continue;
        }
        if (count == 0 ? !add_by_tip(&path, block)
                       : !add_by_bit(&path, block, pattern >> (count - 1 - path.bit_count) & 1)) {
            break;
        }
        sure = path;
        if (path.bit_count == count || path.end == IPT_NO_BLOCK) {
            break;
        }
    }
    *run = (struct ipt_run){key,         sure.end,    sure.instructions, sure.bit_count,
                            sure.growth, sure.returns};
}

enum ipt_cause ipt_walker_take_bits(struct ipt_walker *walker)
{
    while (walker->bit_count != 0) {
        const unsigned before = walker->bit_count;

        if (!walker->options.on_block) {
            struct ipt_cursor cursor = ipt_cursor_open(walker);

            walker->bit_count -= ipt_run_take_bits(walker, &cursor, walker->bits, before);
            ipt_cursor_close(walker, cursor);
        }
        if (walker->bit_count == before) {
            const enum ipt_cause cause = ipt_walker_take_bit(walker);

            if (cause != IPT_NO_GAP || walker->bit_count == before) {
                return cause;
            }
        }
    }
    return IPT_NO_GAP;
}
