/* The backing store: a paging file on a RAM disk, above the memory that the kernel hands out. */
#include "fakekernel/mm/paging.h"

static ULONG MiStoreStart;
static ULONG MiSlotCount;
static ULONG MiSlotsEverUsed;
static ULONG MiFirstFreeSlot; /* A free slot holds the number of the next. */

static PVOID MiSlotAddress(ULONG Slot)
{
    return MiFrameAddress(MiStoreStart + Slot - 1);
}

VOID MiInitializeStore(ULONG FirstFrame, ULONG Count)
{
    MiStoreStart = FirstFrame;
    MiSlotCount = Count;
}

ULONG MiWriteToStore(const VOID *Contents)
{
    ULONG Slot = MiFirstFreeSlot;

    if (Slot != 0) {
        MiFirstFreeSlot = *(PULONG)MiSlotAddress(Slot);
    } else if (MiSlotsEverUsed < MiSlotCount) {
        Slot = ++MiSlotsEverUsed;
    } else {
        return 0;
    }
    RtlCopyMemory(MiSlotAddress(Slot), Contents, PAGE_SIZE);
    return Slot;
}

VOID MiReadFromStore(ULONG Slot, PVOID Contents)
{
    RtlCopyMemory(Contents, MiSlotAddress(Slot), PAGE_SIZE);
}

VOID MiFreeSlot(ULONG Slot)
{
    *(PULONG)MiSlotAddress(Slot) = MiFirstFreeSlot;
    MiFirstFreeSlot = Slot;
}
