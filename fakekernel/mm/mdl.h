/* What the files that handle MDLs share. */
#pragma once

#include "fakekernel/mm/region.h"
#include "fakekernel/mm/verifier.h"

#define SYSTEM_PTE_MISUSE 0xdaU

/* Its first parameter. */
enum {
    MdlIsNotMapped = 0x06,
    MappingFreedWithWrongTag = 0x101,
    MappingFreedIsNone = 0x102,
    MappingFreedWhileInUse = 0x103,
    MappingUsedWithWrongTag = 0x104,
    MappingUsedIsNone = 0x105,
    MappingUsedWhileInUse = 0x107,
    MappingUnmappedWithWrongTag = 0x108,
    MappingUnmappedIsNone = 0x109,
    IoSpaceIsNotMapped = 0x400,
};

static inline ULONG MiMdlPages(const MDL *Mdl)
{
    return ADDRESS_AND_SIZE_TO_SPAN_PAGES(Mdl->ByteOffset, Mdl->ByteCount);
}

static inline MMPTE MiCachingBits(MEMORY_CACHING_TYPE Caching)
{
    return Caching == MmCached ? 0 : PTE_UNCACHED;
}

/* mdl.c. An initialized MDL on the account of `Caller`, or NULL. */
PMDL MiAllocateMdl(PVOID Address, SIZE_T Length, const VOID *Caller);

/* physical.c. The frames that lie wholly between two addresses. `Highest` is the last byte's. */
MI_FRAME_RANGE MiFramesBetween(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest);
