/* Loose frames that an MDL owns. */
#include "fakekernel/mm/mdl.h"

enum {
    LongestRun = 1024,
    BadPageInMdl = 0x1236, /* for MEMORY_MANAGEMENT */
};

static VOID MiGiveFramesToMdl(PPFN_NUMBER Array, ULONG First, ULONG Count, ULONG Flags)
{
    if (!(Flags & MM_DONT_ZERO_ALLOCATION)) {
        RtlZeroMemory(MiFrameAddress(First), (SIZE_T)Count * PAGE_SIZE);
    }
    const KIRQL Irql = KiLock(&MiPagingLock);

    for (ULONG Index = 0; Index < Count; Index++) {
        MiFrameEntry(First + Index)->IsForMdl = TRUE;
        Array[Index] = First + Index;
    }
    KiUnlock(&MiPagingLock, Irql);
}

/* Fills the MDL's array with chunks, or else with any frames, from a range that moves by `Skip`. */
static ULONG MiGatherFrames(PMDL Mdl, MI_FRAME_RANGE Range, ULONG Skip, ULONG Chunk, ULONG Flags)
{
    const ULONG Wanted = MiMdlPages(Mdl);
    ULONG Count = 0;

    while (Count + Chunk <= Wanted && Range.First < MiFrameCount) {
        ULONG Run = Chunk;
        const ULONG First =
            MiAllocateRun(&Run, Chunk == 1 ? min(Wanted - Count, LongestRun) : Chunk, Range);

        if (First != 0) {
            MiGiveFramesToMdl(MmGetMdlPfnArray(Mdl) + Count, First, Run, Flags);
            Count += Run;
        } else if (Skip != 0) {
            Range.First += Skip;
            Range.End += Skip;
        } else {
            break;
        }
    }
    return Count;
}

static PMDL MiAllocatePagesForMdl(MI_FRAME_RANGE Range, PHYSICAL_ADDRESS SkipBytes, SIZE_T Size,
                                  ULONG Flags, const VOID *Caller)
{
    const ULONG Wanted = (ULONG)BYTES_TO_PAGES(min(Size, (SIZE_T)MiFrameCount * PAGE_SIZE));
    ULONG Skip = (ULONG)min((ULONG64)SkipBytes.QuadPart >> PAGE_SHIFT, MiFrameCount);
    ULONG Chunk = 1;

    MiRequireIrql(DISPATCH_LEVEL, VerifierPagesForMdlIrql, DISPATCH_LEVEL, 0);
    if (Wanted == 0 || BYTE_OFFSET(SkipBytes.LowPart) != 0) {
        return NULL;
    }
    /* Then the skip is the size and the alignment of a chunk, and 0 asks for a single one. */
    if (Flags & MM_ALLOCATE_REQUIRE_CONTIGUOUS_CHUNKS) {
        Chunk = Skip != 0 ? Skip : Wanted;
        Range.Boundary = Skip;
        Skip = 0;
    }
    PMDL Mdl = MiAllocateMdl(NULL, (SIZE_T)Wanted * PAGE_SIZE, Caller);
    if (!Mdl) {
        return NULL;
    }
    const SIZE_T Gathered = MiGatherFrames(Mdl, Range, Skip, Chunk, Flags);

    Mdl->ByteCount = (ULONG)min(Gathered * PAGE_SIZE, Size);
    Mdl->MdlFlags |= MDL_PAGES_LOCKED;
    if (Mdl->ByteCount == 0 || (Mdl->ByteCount < Size && (Flags & MM_ALLOCATE_FULLY_REQUIRED))) {
        MmFreePagesFromMdl(Mdl);
        ExFreePool(Mdl);
        return NULL;
    }
    return Mdl;
}

PMDL NTAPI MmAllocatePagesForMdlEx(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest,
                                   PHYSICAL_ADDRESS Skip, SIZE_T Size, MEMORY_CACHING_TYPE Caching,
                                   ULONG Flags)
{
    return MiAllocatePagesForMdl(MiFramesBetween(Lowest, Highest), Skip, Size, Flags, CALLER);
}

PMDL NTAPI MmAllocatePagesForMdl(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest,
                                 PHYSICAL_ADDRESS Skip, SIZE_T Size)
{
    return MiAllocatePagesForMdl(MiFramesBetween(Lowest, Highest), Skip, Size, 0, CALLER);
}

VOID NTAPI MmFreePagesFromMdl(PMDL Mdl)
{
    MiRequireIrql(DISPATCH_LEVEL, VerifierPagesForMdlIrql, DISPATCH_LEVEL, 0);
    if (Mdl->MdlFlags & MDL_MAPPED_TO_SYSTEM_VA) {
        MmUnmapLockedPages(Mdl->MappedSystemVa, Mdl);
    }
    const KIRQL Irql = KiLock(&MiPagingLock);

    for (ULONG Page = 0; Page < MiMdlPages(Mdl); Page++) {
        const PFN_NUMBER *Frame = &MmGetMdlPfnArray(Mdl)[Page];

        if (*Frame >= MiFrameCount || !MiFrameEntry((ULONG)*Frame)->IsForMdl) {
            KeBugCheckEx(MEMORY_MANAGEMENT, BadPageInMdl, (ULONG_PTR)Mdl, (ULONG_PTR)Frame, *Frame);
        }
        MiFreeNonPagedFrame((ULONG)*Frame);
    }
    KiUnlock(&MiPagingLock, Irql);
    Mdl->MdlFlags &= ~MDL_PAGES_LOCKED;
}
