/* Page tables: four levels in long mode, three in PAE. A table stays as long as its root does. */
#include "fakekernel/mm/paging.h"

enum {
    LevelBits = 9,
    TableEntries = 1 << LevelBits,
    LargePageSize = PAGE_SIZE << LevelBits,
    FirstSystemEntry = (ARCH_SYSTEM_RANGE >> ARCH_ROOT_SHIFT) % TableEntries,
    /* PAE's root has four entries, which take no rights and are read only when it is loaded. */
    IsPae = sizeof(PVOID) == sizeof(ULONG),
};

static MMPTE MiAllocateTable(VOID)
{
    const ULONG Frame = MiAllocateFrame();

    if (Frame != 0) {
        RtlZeroMemory(MiFrameAddress(Frame), PAGE_SIZE);
    }
    return (MMPTE)Frame << PAGE_SHIFT;
}

static BOOLEAN MiAddTable(MMPTE *Entry, const VOID *Address)
{
    const MMPTE Rights = PTE_PRESENT | PTE_WRITE | (MiIsSystemAddress(Address) ? 0 : PTE_USER);
    const MMPTE Table = MiAllocateTable();
    MMPTE Empty = 0;

    /* Another CPU may have been quicker. */
    if (Table != 0 && !__atomic_compare_exchange_n(Entry, &Empty, Table | Rights, FALSE,
                                                   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
        MiFreeFrames(MiFrameOf(Table), 1);
    }
    return Table != 0;
}

/* On failure, `*Shift` tells how much the missing table would map. */
static inline MMPTE *MiWalk(ULONG64 Root, const VOID *Address, BOOLEAN Create, PULONG Shift)
{
    MMPTE *Table = MiDirectAddress(Root);

    for (*Shift = ARCH_ROOT_SHIFT;; *Shift -= LevelBits) {
        MMPTE *Entry = &Table[((ULONG_PTR)Address >> *Shift) % TableEntries];

        if (*Shift == PAGE_SHIFT || (*Entry & PTE_LARGE)) {
            return Entry;
        }
        if (!(*Entry & PTE_PRESENT) && !(Create && MiAddTable(Entry, Address))) {
            return NULL;
        }
        Table = MiDirectAddress(*Entry & PTE_FRAME);
    }
}

MMPTE *MiFindPte(ULONG64 Root, const VOID *Address, BOOLEAN Create)
{
    ULONG Shift;
    return MiWalk(Root, Address, Create, &Shift);
}

MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create)
{
    return MiFindPte(KiCurrentRootTable(), Address, Create);
}

MMPTE *MiNextPte(ULONG64 Root, PUCHAR *Address, const UCHAR *End)
{
    while (*Address < End) {
        ULONG Shift;
        MMPTE *Pte = MiWalk(Root, *Address, FALSE, &Shift);

        if (Pte && *Pte != 0) {
            return Pte;
        }
        *Address = (PUCHAR)((((ULONG_PTR)*Address >> Shift) + 1) << Shift);
    }
    *Address = (PUCHAR)End;
    return NULL;
}

/* Addresses between the two halves of the address space index the tables too, but are not valid. */
MMPTE MiReadPte(const VOID *Address)
{
    const BOOLEAN IsValid =
        MiIsSystemAddress(Address) || (ULONG_PTR)Address < ARCH_USER_PROBE_LIMIT;
    const MMPTE *Pte = IsValid ? MiGetPte(Address, FALSE) : NULL;

    return Pte ? *Pte : 0;
}

ULONG64 MiTranslate(MMPTE Value, const VOID *Address)
{
    const ULONG_PTR Size = Value & PTE_LARGE ? LargePageSize : PAGE_SIZE;
    return (Value & PTE_FRAME) + ((ULONG_PTR)Address & (Size - 1));
}

BOOLEAN MiPteAllows(MMPTE Value, MM_ACCESS Access)
{
    return (Value & PTE_PRESENT) && (Access != MmWriteAccess || (Value & PTE_WRITE)) &&
           (Access != MmExecuteAccess || !(Value & PTE_NO_EXECUTE));
}

MMPTE MiPteBits(ULONG Protection)
{
    return PTE_NO_EXECUTE | (Protection & PAGE_NOACCESS ? 0 : PTE_PRESENT) |
           (Protection & MiWritable ? PTE_WRITE : 0) |
           (Protection & MiExecutable ? PTE_EXECUTE_LATER : 0) |
           (Protection & (PAGE_NOCACHE | PAGE_WRITECOMBINE) ? PTE_UNCACHED : 0);
}

/* The system half's root entries never change after boot, so a copy of them stays true. */
ULONG64 MiCreateRootTable(VOID)
{
    const ULONG64 Root = MiAllocateTable();
    MMPTE *Entries = MiDirectAddress(Root);
    const MMPTE *Current = MiDirectAddress(KiCurrentRootTable());

    if (Root == 0) {
        return 0;
    }
    RtlCopyMemory(&Entries[FirstSystemEntry], &Current[FirstSystemEntry],
                  FirstSystemEntry * sizeof(MMPTE));
    for (ULONG Index = 0; IsPae && Index < FirstSystemEntry; Index++) {
        const MMPTE Directory = MiAllocateTable();

        if (Directory == 0) {
            MiDeleteRootTable(Root);
            return 0;
        }
        Entries[Index] = Directory | PTE_PRESENT;
    }
    return Root;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each level. */
static VOID MiDeleteTable(ULONG Frame, ULONG Shift, ULONG Count)
{
    const MMPTE *Entries = (const MMPTE *)MiFrameAddress(Frame);

    for (ULONG Index = 0; Shift > PAGE_SHIFT && Index < Count; Index++) {
        if (Entries[Index] & PTE_PRESENT) {
            MiDeleteTable(MiFrameOf(Entries[Index]), Shift - LevelBits, TableEntries);
        }
    }
    MiFreeFrames(Frame, 1);
}

VOID MiDeleteRootTable(ULONG64 Root)
{
    MiDeleteTable(MiFrameOf(Root), ARCH_ROOT_SHIFT, FirstSystemEntry);
}

/* The boot loader maps one large page at address 0. */
VOID KiUnmapBootMemory(VOID)
{
    MiExchangePte(MiGetPte(NULL, FALSE), 0);
}
