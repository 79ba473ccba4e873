/* Physical memory for drivers: device mappings and contiguous blocks. */
#include "fakekernel/mm/mdl.h"
#include "fakekernel/mm/pool.h"

enum {
    /* From this size on, ordinary contiguous memory is used through the direct map, unguarded. */
    LargeContiguousSize = 2 << 20,
    LowMemoryEnd = 0x9f000,
    UpperMemoryStart = 0x100000,
};

typedef struct _MI_CONTIGUOUS_BLOCK {
    LIST_ENTRY Links;
    MI_CLAIM Claim;
    ULONG FirstFrame;
} MI_CONTIGUOUS_BLOCK;

static KSPIN_LOCK MiContiguousLock;
static STATIC_LIST(MiContiguousBlocks);

static MMPTE MiBitsForCaching(MEMORY_CACHING_TYPE Caching)
{
    return PTE_DATA | PTE_EXECUTE_LATER | MiCachingBits(Caching);
}

static PVOID MiMapIoSpace(PHYSICAL_ADDRESS Physical, SIZE_T Size, MMPTE Bits, const VOID *Caller)
{
    MiRequireIrql(DISPATCH_LEVEL, VerifierMapIoSpaceIrql, (ULONG_PTR)Physical.QuadPart, Size);
    if (Size == 0 || Size >= ARCH_SPACE_SIZE || MmShouldFailRequest(Caller)) {
        return NULL;
    }
    PUCHAR Address = MiMapFrames((ULONG64)Physical.QuadPart,
                                 ADDRESS_AND_SIZE_TO_SPAN_PAGES(Physical.LowPart, Size), Bits);
    return Address ? Address + BYTE_OFFSET(Physical.LowPart) : NULL;
}

PVOID NTAPI MmMapIoSpace(PHYSICAL_ADDRESS Physical, SIZE_T Size, MEMORY_CACHING_TYPE Caching)
{
    return MiMapIoSpace(Physical, Size, MiBitsForCaching(Caching), CALLER);
}

PVOID NTAPI MmMapIoSpaceEx(PHYSICAL_ADDRESS Physical, SIZE_T Size, ULONG Protection)
{
    return MiIsValidProtection(Protection)
               ? MiMapIoSpace(Physical, Size, MiPteBits(Protection), CALLER)
               : NULL;
}

/* A mapping lies between two empty entries, and has none inside. */
static BOOLEAN MiIsWholeMapping(const UCHAR *Start, ULONG Pages)
{
    ULONG Mapped = 0;

    while (Mapped <= Pages && MiReadPte(Start + (SIZE_T)Mapped * PAGE_SIZE) != 0) {
        Mapped++;
    }
    return Mapped == Pages && Pages != 0 && MiReadPte(Start - PAGE_SIZE) == 0 &&
           MiIsInSystemSpace(Start);
}

VOID NTAPI MmUnmapIoSpace(PVOID Address, SIZE_T Size)
{
    const ULONG Pages = ADDRESS_AND_SIZE_TO_SPAN_PAGES(Address, Size);

    MiRequireIrql(DISPATCH_LEVEL, VerifierUnmapIoSpaceIrql, (ULONG_PTR)Address, Size);
    if (!MiIsWholeMapping(PAGE_ALIGN(Address), Pages)) {
        KeBugCheckEx(SYSTEM_PTE_MISUSE, IoSpaceIsNotMapped, (ULONG_PTR)Address, Pages, 0);
    }
    MiUnmapFrames(PAGE_ALIGN(Address), Pages, KiFlushSoon);
    MiReleasePages(PAGE_ALIGN(Address), Pages);
}

MI_FRAME_RANGE MiFramesBetween(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest)
{
    const ULONG64 End = (ULONG64)MiFrameCount << PAGE_SHIFT;

    return (MI_FRAME_RANGE){
        .First = (ULONG)((min((ULONG64)Lowest.QuadPart, End) + PAGE_SIZE - 1) >> PAGE_SHIFT),
        .End = (ULONG)((min((ULONG64)Highest.QuadPart, End) + 1) >> PAGE_SHIFT),
    };
}

static PVOID MiAllocateContiguous(SIZE_T Size, PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest,
                                  PHYSICAL_ADDRESS Boundary, MMPTE Bits, const VOID *Caller)
{
    const ULONG Count = (ULONG)BYTES_TO_PAGES(Size);
    MI_FRAME_RANGE Range = MiFramesBetween(Lowest, Highest);

    Range.Boundary = (ULONG)min((ULONG64)Boundary.QuadPart >> PAGE_SHIFT, MiFrameCount);
    if (Size == 0 || Size >= ARCH_SPACE_SIZE || BYTE_OFFSET(Boundary.LowPart) != 0 ||
        (Range.Boundary != 0 && Count > Range.Boundary) || MmShouldFailRequest(Caller)) {
        return NULL;
    }
    MI_CONTIGUOUS_BLOCK *Block = MiAllocateFromSlab(sizeof(*Block));
    if (!Block) {
        return NULL;
    }
    const ULONG First = MiAllocateFrames(Count, Range);
    PUCHAR Address = First != 0 ? MiFrameAddress(First) : NULL;

    if (Address && (Size < LargeContiguousSize || (Bits & PTE_UNCACHED))) {
        Address = MiMapFrames((ULONG64)First << PAGE_SHIFT, Count, Bits);
    }
    if (!Address) {
        MiFreeFrames(First, First != 0 ? Count : 0);
        MiFreeToSlab(Block);
        return NULL;
    }
    *Block = (MI_CONTIGUOUS_BLOCK){
        .Claim = {.Caller = Caller, .Address = Address, .Size = Size, .Tag = POOL_TAG("Cont")},
        .FirstFrame = First,
    };
    MiAddClaim(&Block->Claim);

    const KIRQL Irql = KiLock(&MiContiguousLock);
    InsertHeadList(&MiContiguousBlocks, &Block->Links);
    KiUnlock(&MiContiguousLock, Irql);
    return Address;
}

PVOID NTAPI MmAllocateContiguousMemory(SIZE_T Size, PHYSICAL_ADDRESS Highest)
{
    const PHYSICAL_ADDRESS None = {0};

    return MiAllocateContiguous(Size, None, Highest, None, MiBitsForCaching(MmCached), CALLER);
}

PVOID NTAPI MmAllocateContiguousMemorySpecifyCache(SIZE_T Size, PHYSICAL_ADDRESS Lowest,
                                                   PHYSICAL_ADDRESS Highest,
                                                   PHYSICAL_ADDRESS Boundary,
                                                   MEMORY_CACHING_TYPE Caching)
{
    return MiAllocateContiguous(Size, Lowest, Highest, Boundary, MiBitsForCaching(Caching), CALLER);
}

PVOID NTAPI MmAllocateContiguousMemorySpecifyCacheNode(SIZE_T Size, PHYSICAL_ADDRESS Lowest,
                                                       PHYSICAL_ADDRESS Highest,
                                                       PHYSICAL_ADDRESS Boundary,
                                                       MEMORY_CACHING_TYPE Caching, ULONG Node)
{
    return MiAllocateContiguous(Size, Lowest, Highest, Boundary, MiBitsForCaching(Caching), CALLER);
}

PVOID NTAPI MmAllocateContiguousNodeMemory(SIZE_T Size, PHYSICAL_ADDRESS Lowest,
                                           PHYSICAL_ADDRESS Highest, PHYSICAL_ADDRESS Boundary,
                                           ULONG Protection, ULONG Node)
{
    return MiIsValidProtection(Protection) && (Protection & MiWritable)
               ? MiAllocateContiguous(Size, Lowest, Highest, Boundary, MiPteBits(Protection),
                                      CALLER)
               : NULL;
}

PVOID NTAPI MmAllocateNonCachedMemory(SIZE_T Size)
{
    const PHYSICAL_ADDRESS None = {0};

    return MiAllocateContiguous(Size, None, (PHYSICAL_ADDRESS){.QuadPart = -1}, None,
                                PTE_DATA | PTE_UNCACHED, CALLER);
}

static MI_CONTIGUOUS_BLOCK *MiRemoveContiguousBlock(const VOID *Address)
{
    const KIRQL Irql = KiLock(&MiContiguousLock);

    FOR_EACH_ENTRY (MI_CONTIGUOUS_BLOCK, Block, &MiContiguousBlocks, Links) {
        if (Block->Claim.Address == Address) {
            RemoveEntryList(&Block->Links);
            KiUnlock(&MiContiguousLock, Irql);
            return Block;
        }
    }
    KeBugCheckEx(BAD_POOL_CALLER, PoolNotContiguous, (ULONG_PTR)Address, 0, 0);
}

VOID NTAPI MmFreeContiguousMemory(PVOID Address)
{
    MI_CONTIGUOUS_BLOCK *Block = MiRemoveContiguousBlock(Address);

    MiCheckFreedMemory(Address, Block->Claim.Size);
    if (Address != MiFrameAddress(Block->FirstFrame)) {
        MmUnmapIoSpace(Address, Block->Claim.Size);
    }
    MiFreeFrames(Block->FirstFrame, (ULONG)BYTES_TO_PAGES(Block->Claim.Size));
    MiRemoveClaim(&Block->Claim);
    MiFreeToSlab(Block);
}

VOID NTAPI MmFreeContiguousMemorySpecifyCache(PVOID Address, SIZE_T Size,
                                              MEMORY_CACHING_TYPE Caching)
{
    MmFreeContiguousMemory(Address);
}

VOID NTAPI MmFreeNonCachedMemory(PVOID Address, SIZE_T Size)
{
    MmFreeContiguousMemory(Address);
}

PPHYSICAL_MEMORY_RANGE NTAPI MmGetPhysicalMemoryRanges(VOID)
{
    const LONGLONG End = (LONGLONG)MiFrameCount << PAGE_SHIFT;
    const PHYSICAL_MEMORY_RANGE Ranges[] = {
        {{.QuadPart = PAGE_SIZE}, {.QuadPart = LowMemoryEnd - PAGE_SIZE}},
        {{.QuadPart = UpperMemoryStart}, {.QuadPart = End - UpperMemoryStart}},
        {{.QuadPart = 0}, {.QuadPart = 0}},
    };
    PVOID Copy = MmAllocateForCaller(sizeof(Ranges), "MmPh", CALLER);

    return Copy ? RtlCopyMemory(Copy, Ranges, sizeof(Ranges)) : NULL;
}
