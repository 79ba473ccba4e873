#include "cores/ipt/walker.h"

/* Where a walk may stop before it meets a branch that needs the trace. */
struct goal {
    enum {
        GOAL_NONE,
        GOAL_REACH,    /* at `address` */
        GOAL_LEAVE_TO, /* at `address`, after one instruction at least */
        GOAL_CR3,      /* behind a write to it */
        GOAL_LEAVE,    /* behind whatever may turn tracing off */
    } kind;
    uint64_t address;
    bool is_met;
};

static struct ipt_block *current(struct ipt_walker *walker)
{
    return &walker->blocks.all[walker->current];
}

/* The blocks that are in use get new indices. */
__attribute__((noinline)) void ipt_walker_forget_code(struct ipt_walker *walker)
{
    struct ipt_blocks *blocks = &walker->blocks;
    uint64_t addresses[COUNT_OF(walker->returns)];
    uint8_t modes[COUNT_OF(walker->returns)];
    const struct ipt_block place = *current(walker);

    for (size_t i = 0; i < COUNT_OF(walker->returns); i++) {
        addresses[i] = blocks->all[walker->returns[i]].address;
        modes[i] = blocks->all[walker->returns[i]].mode;
    }
    ipt_blocks_clear(blocks);
    if (!walker->options.on_block) {
        __builtin_memset(walker->runs, 0, sizeof(walker->runs));
    }
    for (size_t i = 0; i < COUNT_OF(walker->returns); i++) {
        if (walker->returns[i] != IPT_NO_BLOCK) {
            walker->returns[i] = ipt_blocks_find(blocks, addresses[i], modes[i]);
        }
    }
    if (walker->current != IPT_NO_BLOCK) {
        walker->current = ipt_blocks_find(blocks, place.address, place.mode);
    }
}

static void make_room(struct ipt_walker *walker)
{
    if (!ipt_blocks_have_room(&walker->blocks)) {
        ipt_walker_forget_code(walker);
    }
}

void ipt_walker_place(struct ipt_walker *walker, uint64_t address, enum ipt_mode mode)
{
    make_room(walker);
    walker->current = ipt_blocks_find(&walker->blocks, address, mode);
}

void ipt_walker_reset(struct ipt_walker *walker)
{
    walker->current = IPT_NO_BLOCK;
    walker->bit_count = 0;
    __builtin_memset(walker->returns, 0, sizeof(walker->returns));
}

static const struct ipt_block *decode_current(struct ipt_walker *walker)
{
    if (current(walker)->exit == IPT_EXIT_UNDECODED) {
        make_room(walker);
        ipt_blocks_decode(&walker->blocks, current(walker), walker->options.read_code,
                          walker->options.context);
    }
    return current(walker);
}

static void report(struct ipt_walker *walker, unsigned count)
{
    walker->instructions += count;
    if (walker->options.on_block && count != 0) {
        walker->options.on_block(walker->options.context, current(walker), count);
    }
}

static void report_before(struct ipt_walker *walker, unsigned index)
{
    report(walker, index);
    ipt_walker_place(walker, ipt_block_address(current(walker), index), current(walker)->mode);
}

/* The block has run but for its branch, which the trace contradicts. */
static enum ipt_cause fail_at_branch(struct ipt_walker *walker, enum ipt_cause cause)
{
    report_before(walker, current(walker)->count - 1U);
    return cause;
}

static bool is_filtered_out(const struct ipt_options *options, uint64_t address)
{
    for (unsigned i = 0; i < options->filter_count; i++) {
        if (address >= options->filters[i].first && address <= options->filters[i].last) {
            return false;
        }
    }
    return options->filter_count != 0;
}

static bool leaves_at_exit(const struct ipt_walker *walker, const struct ipt_block *block,
                           const struct goal *goal)
{
    const uint64_t target = walker->blocks.all[block->target].address;

    if (goal->kind == GOAL_CR3) {
        return block->exit == IPT_EXIT_SET_CR3;
    }
    if (goal->kind == GOAL_LEAVE) {
        return block->exit == IPT_EXIT_SET_CR3 ||
               (block->exit != IPT_EXIT_ONWARD && is_filtered_out(&walker->options, target));
    }
    return goal->kind == GOAL_LEAVE_TO && target == goal->address;
}

/* The code there need not exist: to fetch it may be what faulted. */
static bool stops_inside(struct ipt_walker *walker, const struct goal *goal)
{
    if (goal->kind == GOAL_REACH && current(walker)->address == goal->address) {
        return true;
    }
    const struct ipt_block *block = decode_current(walker);
    const unsigned index = ipt_block_index(block, goal->address);

    if (index == 0 || index == block->count) {
        return false;
    }
    report_before(walker, index);
    return true;
}

static enum ipt_cause cause_of(enum ipt_exit exit)
{
    switch (exit) {
    case IPT_EXIT_NO_CODE:
        return IPT_GAP_NO_CODE;
    case IPT_EXIT_BAD_CODE:
        return IPT_GAP_BAD_CODE;
    case IPT_EXIT_UNKNOWN:
        return IPT_GAP_UNKNOWN_TARGET;
    case IPT_EXIT_16_BIT:
        return IPT_GAP_16_BIT;
    default:
        return IPT_NO_GAP;
    }
}

/*
 * Goes to the goal, or to the start of a block whose branch needs the trace. Nothing on the way has
 * a choice, so to come by a block twice is to loop for ever. Brent's method notices that.
 */
static inline __attribute__((always_inline)) enum ipt_cause walk(struct ipt_walker *walker,
                                                                 struct goal *goal)
{
    uint64_t landmark = 0;

    for (uint64_t steps = 0;; steps++) {
        if ((goal->kind == GOAL_REACH || goal->kind == GOAL_LEAVE_TO) &&
            stops_inside(walker, goal)) {
            goal->is_met = true;
            return IPT_NO_GAP;
        }
        const struct ipt_block *block = decode_current(walker);

        if (!ipt_exit_is_direct(block->exit)) {
            return cause_of(block->exit);
        }
        if (steps != 0 && block->address == landmark) {
            return IPT_GAP_ENDLESS_LOOP;
        }
        if ((steps & (steps - 1)) == 0) {
            landmark = block->address;
        }
        report(walker, block->count);
        if (leaves_at_exit(walker, block, goal)) {
            goal->is_met = true;
            return IPT_NO_GAP;
        }
        if (block->exit == IPT_EXIT_CALL) {
            ipt_walker_push(walker, block->next);
        }
        walker->current = block->target;
    }
}

enum ipt_cause ipt_walker_take_bit(struct ipt_walker *walker)
{
    const enum ipt_cause cause = walk(walker, &(struct goal){.kind = GOAL_NONE});
    const struct ipt_block *block = current(walker);

    if (cause != IPT_NO_GAP || block->exit > IPT_EXIT_RETURN) {
        return cause;
    }
    const bool is_taken = walker->bits >> --walker->bit_count & 1;
    uint32_t next = is_taken ? block->target : block->next;

    if (block->exit == IPT_EXIT_RETURN) {
        next = ipt_walker_pop(walker);
        if (!is_taken || next == IPT_NO_BLOCK) {
            return fail_at_branch(walker, is_taken ? IPT_GAP_RETURN_WITHOUT_CALL
                                                   : IPT_GAP_RETURN_NOT_TAKEN);
        }
    }
    report(walker, block->count);
    walker->current = next;
    return IPT_NO_GAP;
}

enum ipt_cause ipt_walker_branch(struct ipt_walker *walker, uint64_t address, enum ipt_mode mode)
{
    const enum ipt_cause cause = walk(walker, &(struct goal){.kind = GOAL_NONE});
    const struct ipt_block *block = current(walker);

    if (cause != IPT_NO_GAP) {
        return cause;
    }
    if (block->exit == IPT_EXIT_CONDITION) {
        return fail_at_branch(walker, IPT_GAP_MISMATCH);
    }
    if (block->exit == IPT_EXIT_INDIRECT_CALL) {
        ipt_walker_push(walker, block->next);
    } else if (block->exit == IPT_EXIT_RETURN) {
        ipt_walker_pop(walker);
    }
    report(walker, block->count);
    ipt_walker_place(walker, address, mode);
    return IPT_NO_GAP;
}

enum ipt_cause ipt_walker_reach(struct ipt_walker *walker, uint64_t address)
{
    struct goal goal = {.kind = GOAL_REACH, .address = address};
    const enum ipt_cause cause = walk(walker, &goal);

    return cause != IPT_NO_GAP || goal.is_met ? cause : fail_at_branch(walker, IPT_GAP_MISMATCH);
}

enum ipt_cause ipt_walker_pass_cr3(struct ipt_walker *walker)
{
    struct goal goal = {.kind = GOAL_CR3};
    const enum ipt_cause cause = walk(walker, &goal);

    if (goal.is_met) {
        walker->current = current(walker)->target;
    }
    return cause;
}

static bool may_lead_to(const struct ipt_walker *walker, const struct ipt_block *block,
                        uint64_t address)
{
    return block->exit != IPT_EXIT_CONDITION ||
           walker->blocks.all[block->target].address == address ||
           walker->blocks.all[block->next].address == address;
}

/* The other half of a call or a return that leaves is not traced, so it does not count either. */
enum ipt_cause ipt_walker_leave(struct ipt_walker *walker, const uint64_t *address)
{
    struct goal goal = {.kind = address ? GOAL_LEAVE_TO : GOAL_LEAVE,
                        .address = address ? *address : 0};
    const enum ipt_cause cause = walk(walker, &goal);
    const bool is_by_filter = address || walker->options.filter_count != 0;

    if (cause != IPT_NO_GAP && !(cause == IPT_GAP_UNKNOWN_TARGET && is_by_filter)) {
        return cause;
    }
    if (!goal.is_met) {
        if (address && !may_lead_to(walker, current(walker), *address)) {
            return fail_at_branch(walker, IPT_GAP_MISMATCH);
        }
        report(walker, current(walker)->count);
    }
    walker->current = IPT_NO_BLOCK;
    return IPT_NO_GAP;
}
