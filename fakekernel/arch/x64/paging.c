/* The four levels of page tables. */
#include "fakekernel/mm/mm.h"

enum {
    TopShift = 39,
    LevelBits = 9,
};

static MMPTE *MiTopTable(VOID)
{
    return MiDirectAddress(__readcr3() & PTE_FRAME);
}

MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create)
{
    MMPTE *Table = MiTopTable();

    for (ULONG Shift = TopShift;; Shift -= LevelBits) {
        MMPTE *Entry = &Table[((ULONG_PTR)Address >> Shift) & ((1 << LevelBits) - 1)];

        if (Shift == PAGE_SHIFT || (*Entry & PTE_LARGE)) {
            return Entry;
        }
        if (!(*Entry & PTE_PRESENT)) {
            const ULONG64 Frame = Create ? MiAllocateFrames(1) : 0;
            if (Frame == 0) {
                return NULL;
            }
            RtlZeroMemory(MiDirectAddress(Frame), PAGE_SIZE);
            *Entry = Frame | PTE_PRESENT | PTE_WRITE;
        }
        Table = MiDirectAddress(*Entry & PTE_FRAME);
    }
}

VOID KiUnmapBootMemory(VOID)
{
    MiTopTable()[0] = 0;
}
