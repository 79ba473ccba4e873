/* Page tables: four levels in long mode, three in PAE. */
#include "fakekernel/mm/mm.h"

enum {
    LevelBits = 9
};

MMPTE *MiGetPte(const VOID *Address, BOOLEAN Create)
{
    MMPTE *Table = MiDirectAddress(KiCurrentRootTable());

    for (ULONG Shift = ARCH_ROOT_SHIFT;; Shift -= LevelBits) {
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

/* The boot loader maps one large page at address 0. */
VOID KiUnmapBootMemory(VOID)
{
    *MiGetPte(NULL, FALSE) = 0;
}
