/*
 * Small nonpaged blocks that share pages: the memory manager's descriptors, and some of the pool.
 */
#include "fakekernel/mm/paging.h"

enum {
    SmallestShift = 5,
    ClassCount = PAGE_SHIFT - SmallestShift + 1,
    InUse = 0x64657375,
    Free = 0x65657266,
    HeaderOverwritten = 0x20, /* for BAD_POOL_HEADER */
};

typedef struct DECLSPEC_ALIGN(16) _MI_SLAB_HEADER {
    ULONG State;
    ULONG Class;
    struct _MI_SLAB_HEADER *NextFree;
} MI_SLAB_HEADER;

static KSPIN_LOCK MiSlabLock;
static MI_SLAB_HEADER *MiFreeBlocks[ClassCount];

static VOID MiPushFreeBlock(MI_SLAB_HEADER *Header, ULONG Class)
{
    *Header = (MI_SLAB_HEADER){Free, Class, MiFreeBlocks[Class]};
    MiFreeBlocks[Class] = Header;
}

static VOID MiGrowSlab(ULONG Class)
{
    PUCHAR Page = MiAllocatePages(1, PTE_DATA | PTE_SLAB | PTE_EXECUTE_LATER);

    for (ULONG Offset = 0; Page && Offset < PAGE_SIZE; Offset += 1U << (SmallestShift + Class)) {
        MiPushFreeBlock((MI_SLAB_HEADER *)(Page + Offset), Class);
    }
}

static VOID MiCheckHeader(const MI_SLAB_HEADER *Header, ULONG State)
{
    if (Header->State != State) {
        KeBugCheckEx(BAD_POOL_HEADER, HeaderOverwritten, (ULONG_PTR)Header, 0, 0);
    }
}

PVOID MiAllocateFromSlab(SIZE_T Size)
{
    ULONG Class = 0;

    while (((SIZE_T)1 << (SmallestShift + Class)) < sizeof(MI_SLAB_HEADER) + Size) {
        Class++;
    }
    const KIRQL Irql = KiLock(&MiSlabLock);
    if (!MiFreeBlocks[Class]) {
        MiGrowSlab(Class);
    }
    MI_SLAB_HEADER *Header = MiFreeBlocks[Class];
    if (Header) {
        MiCheckHeader(Header, Free);
        MiFreeBlocks[Class] = Header->NextFree;
        Header->State = InUse;
    }
    KiUnlock(&MiSlabLock, Irql);
    return Header ? Header + 1 : NULL;
}

VOID MiFreeToSlab(PVOID Block)
{
    MI_SLAB_HEADER *Header = (MI_SLAB_HEADER *)Block - 1;
    const KIRQL Irql = KiLock(&MiSlabLock);

    MiCheckHeader(Header, InUse);
    MiPushFreeBlock(Header, Header->Class);
    KiUnlock(&MiSlabLock, Irql);
}
