/* Between the pool's exports and its blocks. */
#pragma once

#include "fakekernel/mm/verifier.h"

/* Bits of a POOL_TYPE, and one of our own. */
enum {
    PoolIsPaged = 0x001,
    PoolIsCacheAligned = 0x004,
    PoolIsNoExecute = 0x200,
    PoolIsZeroed = 0x400,
    PoolCatchesUnderrun = 0x40000000,
};

/* Takes the size, the tag and the caller from `Request`. */
PVOID MiAllocateBlock(ULONG Type, const MI_CLAIM *Request);
VOID MiFreeBlock(PUCHAR Address, ULONG Tag);

/* The first parameter of BAD_POOL_CALLER. */
enum {
    PoolFreedTwice = 0x07,
    PoolWrongTag = 0x0a,
    PoolNotContiguous = 0x60,
    PoolNotABlock = 0x99,
};

/* Stops the system if a timer or the like still lives in memory that is going away. */
VOID MiCheckFreedMemory(const VOID *Start, SIZE_T Size);
