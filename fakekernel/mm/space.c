/*
 * System address space.
 *
 * Released addresses are not used again until all others have been. That makes a dangling pointer
 * fault, and it means that a release need not wait for other CPUs to flush their TLBs: only code
 * that is wrong already could still use the addresses.
 */
#include "fakekernel/mm/paging.h"

enum {
    SpacePages = ARCH_SPACE_SIZE / PAGE_SIZE,
    GuardPages = 2, /* one on each side */
};

static KSPIN_LOCK MiSpaceLock;
static RTL_BITMAP MiUnavailablePages; /* reserved now, or since the last time round */
static RTL_BITMAP MiReservedPages;
static ULONG MiNextPage;

VOID MiInitializeSystemSpace(VOID)
{
    RtlInitializeBitMap(&MiUnavailablePages, MmAllocateBootMemory(SpacePages / 8), SpacePages);
    RtlInitializeBitMap(&MiReservedPages, MmAllocateBootMemory(SpacePages / 8), SpacePages);
}

static BOOLEAN MiPrepareEntries(const UCHAR *Address, ULONG Count)
{
    for (SIZE_T Page = 0; Page < Count; Page++) {
        MMPTE *Pte = MiGetPte(Address + Page * PAGE_SIZE, TRUE);

        if (!Pte) {
            return FALSE;
        }
        *Pte = 0; /* Forget why the last user's entry was not present. */
    }
    return TRUE;
}

PUCHAR MiReservePages(ULONG Count)
{
    if (Count > SpacePages - GuardPages) {
        return NULL;
    }
    const ULONG Total = Count + GuardPages;
    const KIRQL Irql = KiLock(&MiSpaceLock);
    ULONG First = RtlFindClearBitsAndSet(&MiUnavailablePages, Total, MiNextPage);

    if (First == MAXULONG) {
        KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);
        RtlCopyMemory(MiUnavailablePages.Buffer, MiReservedPages.Buffer, SpacePages / 8);
        First = RtlFindClearBitsAndSet(&MiUnavailablePages, Total, 0);
    }
    if (First != MAXULONG) {
        RtlSetBits(&MiReservedPages, First, Total);
        MiNextPage = First + Total;
    }
    KiUnlock(&MiSpaceLock, Irql);

    if (First == MAXULONG) {
        return NULL;
    }
    PUCHAR Guard = (PUCHAR)ARCH_SYSTEM_SPACE + (SIZE_T)First * PAGE_SIZE;
    if (!MiPrepareEntries(Guard, Total)) {
        MiReleasePages(Guard + PAGE_SIZE, Count);
        return NULL;
    }
    return Guard + PAGE_SIZE;
}

VOID MiReleasePages(PUCHAR Address, ULONG Count)
{
    const ULONG First = (ULONG)((Address - (PUCHAR)ARCH_SYSTEM_SPACE) / PAGE_SIZE) - 1;
    const KIRQL Irql = KiLock(&MiSpaceLock);

    RtlClearBits(&MiReservedPages, First, Count + GuardPages);
    KiUnlock(&MiSpaceLock, Irql);
}

VOID MiDecommitPages(PUCHAR Address, ULONG Count, MMPTE Marker)
{
    const KIRQL Irql = KiStayOnProcessor();
    MI_MAPPING *Removed = NULL;

    for (PUCHAR Page = Address; Page < Address + (SIZE_T)Count * PAGE_SIZE; Page += PAGE_SIZE) {
        MMPTE *Pte = MiGetPte(Page, FALSE);

        if (*Pte & PTE_PAGEABLE) {
            MiRemoveMapping(Pte, Marker, &Removed);
            continue;
        }
        const MMPTE Old = MiExchangePte(Pte, Marker);
        if (Old & PTE_PRESENT) {
            KiInvalidatePage(Page);
            MiFreeFrames(MiFrameOf(Old), 1);
        }
    }
    KeFlushOtherTbs(KiAllProcessors(), KiFlushSoon);
    MiDeleteMappings(Removed);
    KiSetIrql(Irql);
}

static BOOLEAN MiCommitPage(PUCHAR Address, MMPTE Bits)
{
    MMPTE *Pte = MiGetPte(Address, TRUE);

    if (Pte && Bits == PTE_PAGEABLE) {
        return MiCreateMapping(Pte, Address, NULL, PAGE_READWRITE);
    }
    const ULONG Frame = Pte ? MiAllocateFrame() : 0;
    if (Frame != 0) {
        MiExchangePte(Pte, (MMPTE)Frame << PAGE_SHIFT | Bits);
    }
    return Frame != 0;
}

BOOLEAN MiCommitPages(PUCHAR Address, ULONG Count, MMPTE Bits)
{
    for (ULONG Page = 0; Page < Count; Page++) {
        if (!MiCommitPage(Address + (SIZE_T)Page * PAGE_SIZE, Bits)) {
            MiDecommitPages(Address, Page, 0);
            return FALSE;
        }
    }
    return TRUE;
}

PUCHAR MiAllocatePages(ULONG Count, MMPTE Bits)
{
    PUCHAR Address = MiCanCommit(Count) ? MiReservePages(Count) : NULL;

    if (Address && !MiCommitPages(Address, Count, Bits)) {
        MiReleasePages(Address, Count);
        return NULL;
    }
    return Address;
}

PUCHAR MiMapFrames(ULONG64 Physical, ULONG Count, MMPTE Bits)
{
    PUCHAR Address = MiReservePages(Count);

    for (SIZE_T Offset = 0; Address && Offset < (SIZE_T)Count * PAGE_SIZE; Offset += PAGE_SIZE) {
        MiExchangePte(MiGetPte(Address + Offset, FALSE), ((Physical + Offset) & PTE_FRAME) | Bits);
    }
    return Address;
}

VOID MiUnmapFrames(PUCHAR Address, ULONG Count, KFLUSH_URGENCY Urgency)
{
    const KIRQL Irql = KiStayOnProcessor();

    for (PUCHAR Page = Address; Page < Address + (SIZE_T)Count * PAGE_SIZE; Page += PAGE_SIZE) {
        MiExchangePte(MiGetPte(Page, FALSE), 0);
        KiInvalidatePage(Page);
    }
    KeFlushOtherTbs(KiAllProcessors(), Urgency);
    KiSetIrql(Irql);
}
