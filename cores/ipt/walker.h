/*
 * Follows the code as far as the trace's news allow, and no further. It knows nothing of packets.
 * After any cause but IPT_NO_GAP, `current` is the first instruction that was not reported.
 */
#pragma once

#include "cores/ipt/blocks.h"
#include "cores/ipt/gap.h"

enum {
    IPT_MAX_FILTERS = 4,
    IPT_RUN_BITS = 6, /* of the trace, as in a short TNT packet */
    IPT_RUN_PATTERN_BITS = IPT_RUN_BITS + 1,
    IPT_RUN_CALLS = 3, /* that have not returned */
    IPT_RUN_INSTRUCTION_BITS = 10,
    IPT_RUN_INDEX_BITS = 19,
};

/* As the CPU has it, with `last` inside. */
struct ipt_range {
    uint64_t first;
    uint64_t last;
};

/* What happens between two blocks, other than a branch. */
enum ipt_event {
    IPT_EVENT_START,  /* The trace tells of what runs from the address on. */
    IPT_EVENT_STOP,   /* It ceases to, before the address, which is 0 if it is not known. */
    IPT_EVENT_DIVERT, /* An interrupt or an exception comes before the address. */
    IPT_EVENT_PSB,    /* All before a PSB+ has been reported, and the clock has its time. */
};

struct ipt_options {
    ipt_code_reader *read_code;
    /* The first `count` of the block's instructions have run. NULL only counts, which is faster. */
    void (*on_block)(void *context, const struct ipt_block *block, unsigned count);
    void (*on_gap)(void *context, const struct ipt_gap *gap);
    void (*on_event)(void *context, enum ipt_event event, uint64_t address); /* or NULL */
    void *context;

    /* If they are known, they place a stop that has no address. */
    struct ipt_range filters[IPT_MAX_FILTERS];
    unsigned filter_count;
};

/* All that comes of some bits from some block on, so that the next time takes one step. */
struct ipt_run {
    uint64_t key : IPT_BLOCK_BITS + IPT_RUN_PATTERN_BITS; /* the block, a stop bit, and the bits */
    uint64_t end : IPT_BLOCK_BITS; /* IPT_NO_BLOCK if it returns from a call that came before it */
    uint64_t instructions : IPT_RUN_INSTRUCTION_BITS;
    uint64_t bit_count : 3; /* how many it uses */
    int64_t growth : 3;     /* of the stack, from -1 */
    uint64_t returns;       /* the blocks behind its calls, with the first lowest */
};

/* It starts as zeros, but for the options. */
struct ipt_walker {
    struct ipt_options options;
    uint64_t instructions;
    uint32_t current; /* IPT_NO_BLOCK while tracing is off */

    uint64_t bits; /* They wait here while a TIP is deferred. */
    unsigned bit_count;

    uint8_t top;
    uint32_t returns[UINT8_MAX + 1]; /* a ring, deeper than the CPU's 64 */

    struct ipt_run runs[1 << IPT_RUN_INDEX_BITS];
    struct ipt_blocks blocks;
};

/* walker.c */

/* Goes on from `address`, with no branch that leads there. */
void ipt_walker_place(struct ipt_walker *walker, uint64_t address, enum ipt_mode mode);

/* Empties the caches, so that the code is read anew. */
void ipt_walker_forget_code(struct ipt_walker *walker);

/* Tracing is off, and the calls so far are forgotten. */
void ipt_walker_reset(struct ipt_walker *walker);

/* Uses the oldest bit, unless an indirect branch comes first. */
enum ipt_cause ipt_walker_take_bit(struct ipt_walker *walker);

/* The next branch that needs the trace has led to `address`. */
enum ipt_cause ipt_walker_branch(struct ipt_walker *walker, uint64_t address, enum ipt_mode mode);

/* All has run up to the instruction at `address`. */
enum ipt_cause ipt_walker_reach(struct ipt_walker *walker, uint64_t address);

/* CR3 has been written, by the next instruction that does so or by a far transfer before that. */
enum ipt_cause ipt_walker_pass_cr3(struct ipt_walker *walker);

/* An instruction has turned tracing off by leading to `*address`, or with NULL to anywhere. */
enum ipt_cause ipt_walker_leave(struct ipt_walker *walker, const uint64_t *address);

/* runs.c. Uses the bits, or those before an indirect branch. */
enum ipt_cause ipt_walker_take_bits(struct ipt_walker *walker);

static inline void ipt_walker_push(struct ipt_walker *walker, uint32_t block)
{
    walker->returns[++walker->top] = block;
}

/* IPT_NO_BLOCK if there is no call. */
static inline uint32_t ipt_walker_pop(struct ipt_walker *walker)
{
    const uint32_t block = walker->returns[walker->top];

    walker->returns[walker->top--] = IPT_NO_BLOCK;
    return block;
}
