/*
 * Pageable memory. A page that is paged out keeps its frame, and only loses its present bit. That
 * is all a driver can see: the next touch faults, which is fatal at a raised IRQL.
 */
#include "fakekernel/mm/mm.h"

enum {
    WorkingSetLimit = 256
};

static KSPIN_LOCK MiWorkingSetLock;
static PVOID MiWorkingSet[WorkingSetLimit];
static volatile ULONG MiWorkingSetSize;

static VOID MiTrimWorkingSet(VOID)
{
    while (MiWorkingSetSize != 0) {
        PVOID Address = MiWorkingSet[--MiWorkingSetSize];
        const MMPTE Pte = *MiGetPte(Address, FALSE);

        /* It may have been pinned or freed since. */
        if (Pte & PTE_PAGEABLE) {
            MiReplacePte(Address, Pte & ~PTE_PRESENT);
        }
    }
}

VOID MmTrimPageableMemory(VOID)
{
    if (MiWorkingSetSize != 0) {
        const KIRQL Irql = KiLock(&MiWorkingSetLock);

        MiTrimWorkingSet();
        KiUnlock(&MiWorkingSetLock, Irql);
    }
}

/* Makes a page pageable. */
VOID MiPageOut(PVOID Address)
{
    MiReplacePte(Address, (*MiGetPte(Address, FALSE) | PTE_PAGEABLE) & ~PTE_PRESENT);
}

VOID MiPageIn(PVOID Address)
{
    const KIRQL Irql = KiLock(&MiWorkingSetLock);
    MMPTE *Pte = MiGetPte(Address, FALSE);

    if ((*Pte & (PTE_PAGEABLE | PTE_PRESENT)) == PTE_PAGEABLE) {
        if (MiWorkingSetSize == WorkingSetLimit) {
            MiTrimWorkingSet();
        }
        MiWorkingSet[MiWorkingSetSize++] = Address;
        *Pte |= PTE_PRESENT;
    }
    KiUnlock(&MiWorkingSetLock, Irql);
}

/* Makes a pageable page resident for as long as it is allocated. */
VOID MiPinPage(PVOID Address)
{
    MMPTE *Pte = MiGetPte(Address, FALSE);

    if (*Pte & PTE_PAGEABLE) {
        const KIRQL Irql = KiLock(&MiWorkingSetLock);

        *Pte = (*Pte | PTE_PRESENT) & ~PTE_PAGEABLE;
        KiUnlock(&MiWorkingSetLock, Irql);
    }
}
