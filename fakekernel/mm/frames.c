/* Physical memory. */
#include "fakekernel/mm/mm.h"

/* exports.def gives these their names, which the DDK headers declare in ways of their own. */
PVOID const MiHighestUserAddress = (PVOID)(ARCH_USER_PROBE_LIMIT - 1);
PVOID const MiSystemRangeStart = (PVOID)ARCH_SYSTEM_RANGE;
const ULONG_PTR MiUserProbeAddress = ARCH_USER_PROBE_LIMIT;

static KSPIN_LOCK MiFrameLock;
static RTL_BITMAP MiUsedFrames;
static ULONG MiLowestFreeFrame; /* or lower */

ULONG64 MiAllocateFrames(ULONG Count)
{
    const KIRQL Irql = KiLock(&MiFrameLock);
    const ULONG First = RtlFindClearBitsAndSet(&MiUsedFrames, Count, MiLowestFreeFrame);

    if (First != MAXULONG && (Count == 1 || First == MiLowestFreeFrame)) {
        MiLowestFreeFrame = First + Count;
    }
    KiUnlock(&MiFrameLock, Irql);
    return First == MAXULONG ? 0 : (ULONG64)First << PAGE_SHIFT;
}

VOID MiFreeFrames(ULONG64 First, ULONG Count)
{
    const ULONG Number = (ULONG)(First >> PAGE_SHIFT);
    const KIRQL Irql = KiLock(&MiFrameLock);

    RtlClearBits(&MiUsedFrames, Number, Count);
    MiLowestFreeFrame = min(MiLowestFreeFrame, Number);
    KiUnlock(&MiFrameLock, Irql);
}

PVOID MmAllocateBootMemory(SIZE_T Size)
{
    const ULONG64 Frames = MiAllocateFrames((ULONG)BYTES_TO_PAGES(Size));

    if (Frames == 0) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    return RtlZeroMemory(MiDirectAddress(Frames), Size);
}

VOID MmInitialize(const struct boot_info *Boot)
{
    const ULONG FrameCount = Boot->memory_end >> PAGE_SHIFT;

    /* The bitmap takes the first free frames. */
    RtlInitializeBitMap(&MiUsedFrames, MiDirectAddress(Boot->free_start), FrameCount);
    RtlClearAllBits(&MiUsedFrames);
    MiLowestFreeFrame = (ULONG)BYTES_TO_PAGES(Boot->free_start + FrameCount / 8 + sizeof(ULONG));
    RtlSetBits(&MiUsedFrames, 0, MiLowestFreeFrame);

    MiInitializeSystemSpace();
    if (!MiCommitPages((PUCHAR)SharedUserData, 1, PTE_DATA)) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    RtlZeroMemory(SharedUserData, PAGE_SIZE);
    SharedUserData->NumberOfPhysicalPages = FrameCount;
}
