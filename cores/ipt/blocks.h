/* The traced code as a graph of blocks, each decoded when it is first needed. */
#pragma once

#include "cores/base/bytes.h"

enum {
    IPT_BLOCK_INSTRUCTIONS = 16, /* at most, since each length takes four bits */
    IPT_BLOCK_BITS = 19,
    IPT_LENGTH_BITS = 4,
    IPT_NO_BLOCK = 0,
};

/* In the code, these bytes stand for a direct branch to an unknown place. They start with ud2. */
#define IPT_UNKNOWN_BRANCH      "\x0f\x0b???"
#define IPT_UNKNOWN_BRANCH_SIZE (sizeof(IPT_UNKNOWN_BRANCH) - 1)

enum ipt_mode {
    IPT_MODE_64,
    IPT_MODE_32,
    IPT_MODE_16,
};

/* How a block ends. */
enum ipt_exit {
    IPT_EXIT_UNDECODED,

    /* These lead to `target` with no word from the trace. */
    IPT_EXIT_ONWARD,
    IPT_EXIT_JUMP,
    IPT_EXIT_CALL,
    IPT_EXIT_SET_CR3,

    IPT_EXIT_CONDITION,
    IPT_EXIT_RETURN,
    IPT_EXIT_INDIRECT_CALL,
    IPT_EXIT_INDIRECT, /* a jump, or any far transfer */

    IPT_EXIT_UNKNOWN, /* It has only IPT_UNKNOWN_BRANCH. */

    /* These blocks have no instructions. */
    IPT_EXIT_NO_CODE,
    IPT_EXIT_BAD_CODE,
    IPT_EXIT_16_BIT,
};

struct ipt_block {
    uint64_t address;
    uint64_t lengths; /* the first instruction's is lowest */
    uint32_t next;    /* what lies behind a call or a conditional branch */
    uint32_t target;
    uint32_t chain; /* in its bucket */
    uint8_t count;
    uint8_t exit;
    uint8_t mode;
};

/* Copies up to `size` bytes of the code at `address`, and returns how many there were. */
typedef size_t ipt_code_reader(void *context, uint64_t address, uint8_t *bytes, size_t size);

/* It starts as zeros. Blocks go by their index. */
struct ipt_blocks {
    uint32_t newest;
    uint32_t buckets[1 << IPT_BLOCK_BITS];
    struct ipt_block all[1 << IPT_BLOCK_BITS];
};

static inline bool ipt_exit_is_direct(enum ipt_exit exit)
{
    return exit >= IPT_EXIT_ONWARD && exit <= IPT_EXIT_SET_CR3;
}

static inline unsigned ipt_block_length(const struct ipt_block *block, unsigned index)
{
    return block->lengths >> IPT_LENGTH_BITS * index & ((1 << IPT_LENGTH_BITS) - 1);
}

/* True if there is room for one call of either function below. */
static inline bool ipt_blocks_have_room(const struct ipt_blocks *blocks)
{
    return blocks->newest + 2 < COUNT_OF(blocks->all);
}

/* The block that starts at `address`. A new one is undecoded. */
uint32_t ipt_blocks_find(struct ipt_blocks *blocks, uint64_t address, enum ipt_mode mode);

void ipt_blocks_decode(struct ipt_blocks *blocks, struct ipt_block *block, ipt_code_reader *read,
                       void *context);

void ipt_blocks_clear(struct ipt_blocks *blocks);

/* The address of the block's instruction with this index, or of its end. */
uint64_t ipt_block_address(const struct ipt_block *block, unsigned index);

/* The index of the instruction at `address`, or the block's count if there is none. */
unsigned ipt_block_index(const struct ipt_block *block, uint64_t address);
