/*
 * The return thunks: what traced calls return to. Each is a call, whose own return address holds a
 * place on the stack while the return is logged.
 *
 * On x64 there is one, and that place is the call's slot. An x86 function may pop its arguments,
 * which puts the place some way above the slot. So there is a row of thunks, and the one that a
 * call gets stands for the low bits of its slot's address.
 */
#pragma once

#define FBT_STUB_SIZE       128
#define FBT_RETURN_SPACING  8
#define FBT_RETURN_COUNT_32 256

#ifndef __ASSEMBLER__
#include "cores/base/bytes.h"

enum {
    FBT_MAX_POPPED = (FBT_RETURN_COUNT_32 - 1) * sizeof(uint32_t) /* bytes of arguments */
};

/* With a pointer size of its own, so that a stack walker outside the machine can use it. */
struct fbt_returns {
    uintptr_t first;
    size_t pointer_size;
};

static inline size_t fbt_return_count(struct fbt_returns returns)
{
    return returns.pointer_size == sizeof(uint32_t) ? FBT_RETURN_COUNT_32 : 1;
}

/* True for a thunk's start, and for the return address of its call. */
static inline bool fbt_is_return_thunk(struct fbt_returns returns, uintptr_t address)
{
    return address - returns.first < fbt_return_count(returns) * FBT_RETURN_SPACING;
}

static inline uintptr_t fbt_return_thunk_for(struct fbt_returns returns, uintptr_t slot)
{
    return returns.first +
           slot / returns.pointer_size % fbt_return_count(returns) * FBT_RETURN_SPACING;
}

/* The slot of the call that has returned to the thunk at `address`, whose place is `place`. */
static inline uintptr_t fbt_return_slot(struct fbt_returns returns, uintptr_t address,
                                        uintptr_t place)
{
    const uintptr_t number = (address - returns.first) / FBT_RETURN_SPACING;
    const uintptr_t popped = (place / returns.pointer_size - number) % fbt_return_count(returns);

    return place - popped * returns.pointer_size;
}
#endif
