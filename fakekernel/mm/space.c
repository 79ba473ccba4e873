/*
 * System address space.
 *
 * Released addresses are not used again until all others have been. That makes a dangling pointer
 * fault, and it saves a TLB shootdown for each release: one is enough, when they come back into
 * use.
 */
#include "fakekernel/mm/mm.h"

enum {
    SpacePages = ARCH_SPACE_SIZE / PAGE_SIZE,
    GuardPages = 2, /* one on each side */
};

static KSPIN_LOCK MiSpaceLock;
static KSPIN_LOCK MiTableLock;
static RTL_BITMAP MiUnavailablePages; /* reserved now, or since the last shootdown */
static RTL_BITMAP MiReservedPages;
static ULONG MiNextPage;

VOID MiInitializeSystemSpace(VOID)
{
    RtlInitializeBitMap(&MiUnavailablePages, MmAllocateBootMemory(SpacePages / 8), SpacePages);
    RtlInitializeBitMap(&MiReservedPages, MmAllocateBootMemory(SpacePages / 8), SpacePages);
}

BOOLEAN MiCreateTables(PUCHAR Address, ULONG Count)
{
    const KIRQL Irql = KiLock(&MiTableLock);
    BOOLEAN Created = TRUE;

    for (SIZE_T Page = 0; Created && Page < Count; Page++) {
        MMPTE *Pte = MiGetPte(Address + Page * PAGE_SIZE, TRUE);

        Created = Pte != NULL;
        if (Created) {
            *Pte = 0; /* Forget why the last user's entry was not present. */
        }
    }
    KiUnlock(&MiTableLock, Irql);
    return Created;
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
        KeFlushEntireTb();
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
    if (!MiCreateTables(Guard, Total)) {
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

VOID MiReplacePte(PVOID Address, MMPTE Value)
{
    /* Both steps must happen on one CPU. */
    const BOOLEAN Enabled = KiDisableInterrupts();

    *MiGetPte(Address, FALSE) = Value;
    KiInvalidatePage(Address);
    KiRestoreInterrupts(Enabled);
}

VOID MiDecommitPages(PUCHAR Address, ULONG Count, MMPTE Marker)
{
    for (SIZE_T Page = 0; Page < Count; Page++) {
        const MMPTE Pte = *MiGetPte(Address + Page * PAGE_SIZE, FALSE);

        MiReplacePte(Address + Page * PAGE_SIZE, Marker);
        if (Pte & PTE_PRESENT) {
            MiFreeFrames(Pte & PTE_FRAME, 1);
        }
    }
}

BOOLEAN MiCommitPages(PUCHAR Address, ULONG Count, MMPTE Protection)
{
    for (ULONG Page = 0; Page < Count; Page++) {
        PUCHAR Place = Address + (SIZE_T)Page * PAGE_SIZE;
        const ULONG64 Frame =
            MiGetPte(Place, FALSE) || MiCreateTables(Place, 1) ? MiAllocateFrames(1) : 0;
        if (Frame == 0) {
            MiDecommitPages(Address, Page, 0);
            return FALSE;
        }
        *MiGetPte(Place, FALSE) = Frame | Protection;
    }
    return TRUE;
}

PUCHAR MiAllocatePages(ULONG Count, MMPTE Protection)
{
    PUCHAR Address = MiReservePages(Count);

    if (Address && !MiCommitPages(Address, Count, Protection)) {
        MiReleasePages(Address, Count);
        return NULL;
    }
    return Address;
}
