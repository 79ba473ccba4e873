/*
 * Physical memory.
 *
 * Two accounts make sure that a page fault always finds a frame. Every page and every nonpaged
 * frame is charged as committed, against the frames and the store together. Every frame that cannot
 * be evicted is charged as resident, against the frames alone.
 */
#include "fakekernel/mm/paging.h"

enum {
    FramesKeptForFaults = 256,
    EntriesClearedAtOnce = 64,
    WordBits = 32,
    UnlockedMoreThanLocked = 0x07, /* for PFN_LIST_CORRUPT */
};

KSPIN_LOCK MiPagingLock;
ULONG MiFrameCount;
LONG MiCommitAvailable;
static LONG MiResidentAvailable;

static RTL_BITMAP MiUsedFrames;
static ULONG MiFreeFrameCount;
static ULONG MiLowestFreeFrame; /* or lower */
static MI_FRAME *MiFrames;
static ULONG MiClearedEntries; /* Clearing them all would take longer than the rest of the boot. */

VOID MiInitializeFrames(ULONG FirstFree, ULONG Count, ULONG StoreSlots)
{
    const SIZE_T TableSize = (Count + EntriesClearedAtOnce) * sizeof(MI_FRAME);
    const SIZE_T BitmapSize = Count / 8 + sizeof(ULONG);

    /* The table and the bitmap take the first free frames. */
    MiFrames = (MI_FRAME *)MiFrameAddress(FirstFree);
    RtlInitializeBitMap(&MiUsedFrames, (PULONG)((PUCHAR)MiFrames + TableSize), Count);
    RtlClearAllBits(&MiUsedFrames);
    MiLowestFreeFrame = FirstFree + (ULONG)BYTES_TO_PAGES(TableSize + BitmapSize);
    RtlSetBits(&MiUsedFrames, 0, MiLowestFreeFrame);

    MiFrameCount = Count;
    MiFreeFrameCount = Count - MiLowestFreeFrame;
    MiResidentAvailable = (LONG)MiFreeFrameCount - FramesKeptForFaults;
    MiCommitAvailable = MiResidentAvailable + (LONG)StoreSlots;
}

MI_FRAME *MiFrameEntry(ULONG Frame)
{
    if (Frame >= MiClearedEntries) {
        const ULONG End = (ULONG)align_up(Frame + 1, EntriesClearedAtOnce);

        RtlZeroMemory(&MiFrames[MiClearedEntries], (End - MiClearedEntries) * sizeof(MI_FRAME));
        MiClearedEntries = End;
    }
    return &MiFrames[Frame];
}

static ULONG MiFindFrames(ULONG Count, MI_FRAME_RANGE Range)
{
    RTL_BITMAP Below = {min(Range.End, MiFrameCount), MiUsedFrames.Buffer};
    ULONG From = max(Range.First, MiLowestFreeFrame);

    while (Count <= MiFreeFrameCount && From < Below.SizeOfBitMap) {
        if (Count == 1 && !RtlCheckBit(&Below, From)) {
            return From;
        }

        const ULONG First = RtlFindClearBits(&Below, Count, From);

        if (First == MAXULONG || First < From) {
            break;
        }
        if (Range.Boundary == 0 || First % Range.Boundary + Count <= Range.Boundary) {
            return First;
        }
        From = First - First % Range.Boundary + Range.Boundary;
    }
    return 0;
}

static ULONG MiTakeFrames(PULONG Count, ULONG Most, MI_FRAME_RANGE Range)
{
    ULONG First;

    while ((First = MiFindFrames(*Count, Range)) == 0) {
        if (!MiEvictPages()) {
            return 0;
        }
    }
    const BOOLEAN IsLowest =
        First == MiLowestFreeFrame || (*Count == 1 && Range.First <= MiLowestFreeFrame);

    Most = min(Most, min(Range.End, MiFrameCount) - First);
    while (*Count < Most && !RtlCheckBit(&MiUsedFrames, First + *Count)) {
        ++*Count;
    }
    if (IsLowest) {
        MiLowestFreeFrame = First + *Count;
    }
    RtlSetBits(&MiUsedFrames, First, *Count);
    MiFreeFrameCount -= *Count;
    return First;
}

static VOID MiReturnFrame(ULONG Frame)
{
    *MiFrameEntry(Frame) = (MI_FRAME){0};
    MiUsedFrames.Buffer[Frame / WordBits] &= ~(1UL << Frame % WordBits);
    MiFreeFrameCount++;
    MiLowestFreeFrame = min(MiLowestFreeFrame, Frame);
}

ULONG MiAllocateRun(PULONG Count, ULONG Most, MI_FRAME_RANGE Range)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    const ULONG Room = (ULONG)max(min(MiResidentAvailable, MiCommitAvailable), 0);
    const ULONG First = *Count <= Room ? MiTakeFrames(Count, min(Most, Room), Range) : 0;

    if (First != 0) {
        MiResidentAvailable -= (LONG)*Count;
        MiCommitAvailable -= (LONG)*Count;
    }
    KiUnlock(&MiPagingLock, Irql);
    return First;
}

ULONG MiAllocateFrames(ULONG Count, MI_FRAME_RANGE Range)
{
    return MiAllocateRun(&Count, Count, Range);
}

ULONG MiAllocateFrame(VOID)
{
    return MiAllocateFrames(1, (MI_FRAME_RANGE){.End = MiFrameCount});
}

VOID MiFreeNonPagedFrame(ULONG Frame)
{
    MI_FRAME *Entry = MiFrameEntry(Frame);

    if (Entry->Locks != 0) {
        Entry->IsAbandoned = TRUE;
        Entry->IsForMdl = FALSE;
        return;
    }
    MiReturnFrame(Frame);
    MiResidentAvailable++;
    MiCommitAvailable++;
}

VOID MiFreeFrames(ULONG First, ULONG Count)
{
    const KIRQL Irql = KiLock(&MiPagingLock);

    for (ULONG Frame = First; Frame < First + Count; Frame++) {
        MiFreeNonPagedFrame(Frame);
    }
    KiUnlock(&MiPagingLock, Irql);
}

ULONG MiTakeFrameFor(MI_PAGE *Page)
{
    Page->Frame = MiTakeFrames(&(ULONG){1}, 1, (MI_FRAME_RANGE){.End = MiFrameCount});
    if (Page->Frame == 0) {
        KeBugCheck(NO_PAGES_AVAILABLE);
    }
    MiFrameEntry(Page->Frame)->Page = Page;
    return Page->Frame;
}

/* A locked frame outlives its page, as a nonpaged one. */
VOID MiReturnFrameOf(MI_PAGE *Page)
{
    MI_FRAME *Entry = MiFrameEntry(Page->Frame);

    if (Entry->Locks != 0) {
        Entry->Page = NULL;
        Entry->IsAbandoned = TRUE;
        MiCommitAvailable--;
    } else {
        MiReturnFrame(Page->Frame);
    }
    Page->Frame = 0;
}

/* The other way: a page takes over a nonpaged frame. */
VOID MiAdoptFrame(MI_PAGE *Page, ULONG Frame)
{
    MI_FRAME *Entry = MiFrameEntry(Frame);

    Entry->Page = Page;
    Page->Frame = Frame;
    MiCommitAvailable++;
    MiResidentAvailable += Entry->Locks == 0;
}

/* Frames beyond memory belong to devices, and need no lock. */
BOOLEAN MiAddFrameLock(ULONG Frame, BOOLEAN OnlyIfRoom)
{
    if (Frame >= MiFrameCount) {
        return TRUE;
    }
    MI_FRAME *Entry = MiFrameEntry(Frame);

    const BOOLEAN WasEvictable = Entry->Page && Entry->Locks == 0;

    if (WasEvictable && OnlyIfRoom && MiResidentAvailable <= 0) {
        return FALSE;
    }
    Entry->Locks++;
    if (WasEvictable) {
        MiResidentAvailable--;
        MiActivatePage(Entry->Page);
    }
    return TRUE;
}

VOID MiRemoveFrameLock(ULONG Frame)
{
    if (Frame >= MiFrameCount) {
        return;
    }
    MI_FRAME *Entry = MiFrameEntry(Frame);

    if (Entry->Locks == 0) {
        KeBugCheckEx(PFN_LIST_CORRUPT, UnlockedMoreThanLocked, Frame, 0, 0);
    }
    if (--Entry->Locks != 0) {
        return;
    }
    if (Entry->Page) {
        MiResidentAvailable++;
        MiActivatePage(Entry->Page);
    } else if (Entry->IsAbandoned) {
        MiFreeNonPagedFrame(Frame);
    }
}

VOID MiUnlockFrame(ULONG Frame)
{
    const KIRQL Irql = KiLock(&MiPagingLock);

    MiRemoveFrameLock(Frame);
    KiUnlock(&MiPagingLock, Irql);
}

BOOLEAN MiIsFrameLocked(ULONG Frame)
{
    return Frame < MiClearedEntries && MiFrames[Frame].Locks != 0;
}

PVOID MmAllocateBootMemory(SIZE_T Size)
{
    const ULONG First =
        MiAllocateFrames((ULONG)BYTES_TO_PAGES(Size), (MI_FRAME_RANGE){.End = MiFrameCount});

    if (First == 0) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    return RtlZeroMemory(MiFrameAddress(First), Size);
}
