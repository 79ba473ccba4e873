/*
 * Pool, in the manner of Driver Verifier's special pool. A block gets pages of its own and ends at
 * an unmapped one, so an overrun or a use after free faults at once:
 *
 *   | guard | filler ... block, slack | guard |
 *
 * Blocks of a page or more start on a page instead, as NT promises.
 */
#include "fakekernel/mm/mm.h"

enum {
    GuardedBlockLimit = 16384, /* beyond it, small blocks come from the slab */
    Filler = 0xa5,
    CheckedBytesBefore = 32,
    CacheLine = 64,
    PoolIsPaged = 1,
    PoolIsCacheAligned = 4,
    PoolIsNoExecute = 512,
    PoolFlagUninitialized = 0x2,
    PoolFlagCacheAligned = 0x8,
    PoolFlagRaise = 0x20,
    PoolFlagExecute = 0x80,
    PoolFlagPaged = 0x100,
    CorruptionBeforeBlock = 0x23,
    CorruptionAfterBlock = 0x24,
};

/* A block whose tag has this bit can only be freed with that tag. */
static const ULONG ProtectedTag = 0x80000000;

typedef struct _MI_POOL_BLOCK {
    PUCHAR Address;
    SIZE_T Size;
    ULONG Tag;
    BOOLEAN Paged;
} MI_POOL_BLOCK;

static _Atomic ULONG MiGuardedBlocks;

static ULONG MiPagesOf(SIZE_T Size)
{
    return (ULONG)max(BYTES_TO_PAGES(Size), 1);
}

static PVOID MiAllocateGuarded(ULONG Type, SIZE_T Size, ULONG Tag)
{
    const ULONG Pages = MiPagesOf(Size);
    const BOOLEAN Paged = (Type & PoolIsPaged) != 0;
    const SIZE_T Alignment = Type & PoolIsCacheAligned ? CacheLine : MEMORY_ALLOCATION_ALIGNMENT;
    MI_POOL_BLOCK *Block = MiAllocateFromSlab(sizeof(*Block));
    PUCHAR Start = NULL;

    if (Block) {
        const BOOLEAN Executable = !Paged && !(Type & PoolIsNoExecute);
        Start = MiAllocatePages(Pages, PTE_DATA | (Executable ? PTE_EXECUTE_LATER : 0));
        if (!Start) {
            MiFreeToSlab(Block);
        }
    }
    if (!Start) {
        return NULL;
    }
    PUCHAR End = Start + (SIZE_T)Pages * PAGE_SIZE;
    PUCHAR Address = Size >= PAGE_SIZE ? Start : End - align_up(max(Size, 1), Alignment);
    PUCHAR Filled = max(Start, Address - CheckedBytesBefore);

    RtlFillMemory(Filled, (SIZE_T)(End - Filled), Filler);
    *Block = (MI_POOL_BLOCK){Address, Size, Tag, Paged};
    *MiGetPte(End, FALSE) = PTE_POOL_GUARD | ((ULONG_PTR)Block - ARCH_SYSTEM_SPACE) << PAGE_SHIFT;
    for (PUCHAR Page = Start; Paged && Page < End; Page += PAGE_SIZE) {
        MiPageOut(Page);
    }
    MiGuardedBlocks++;
    return Address;
}

PVOID NTAPI ExAllocatePoolWithTag(POOL_TYPE Type, SIZE_T Size, ULONG Tag)
{
    const KIRQL Irql = KeGetCurrentIrql();
    PVOID Address = NULL;

    if (Irql > (Type & PoolIsPaged ? APC_LEVEL : DISPATCH_LEVEL)) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION,
                     Type & PoolIsPaged ? VerifierPagedAllocationIrql
                                        : VerifierNonPagedAllocationIrql,
                     Irql, Type, Size);
    }
    if (MiGuardedBlocks >= GuardedBlockLimit && Size <= MiLargestSlabBlock &&
        !(Type & PoolIsCacheAligned)) {
        Address = MiAllocateFromSlab(Size);
    } else if (Size < (SIZE_T)SharedUserData->NumberOfPhysicalPages * PAGE_SIZE) {
        Address = MiAllocateGuarded(Type, Size, Tag);
    }
    if (!Address && (Type & POOL_RAISE_IF_ALLOCATION_FAILURE)) {
        ExRaiseStatus(STATUS_INSUFFICIENT_RESOURCES);
    }
    return Address;
}

PVOID NTAPI ExAllocatePool(POOL_TYPE Type, SIZE_T Size)
{
    return ExAllocatePoolWithTag(Type, Size, POOL_TAG("None"));
}

PVOID NTAPI ExAllocatePoolWithTagPriority(POOL_TYPE Type, SIZE_T Size, ULONG Tag,
                                          EX_POOL_PRIORITY Priority)
{
    return ExAllocatePoolWithTag(Type, Size, Tag);
}

PVOID NTAPI ExAllocatePool2(ULONG64 Flags, SIZE_T Size, ULONG Tag)
{
    const ULONG Type = (Flags & PoolFlagPaged ? PoolIsPaged : 0) |
                       (Flags & PoolFlagExecute ? 0 : PoolIsNoExecute) |
                       (Flags & PoolFlagCacheAligned ? PoolIsCacheAligned : 0) |
                       (Flags & PoolFlagRaise ? POOL_RAISE_IF_ALLOCATION_FAILURE : 0);
    PVOID Address = ExAllocatePoolWithTag((POOL_TYPE)Type, Size, Tag);

    if (Address && !(Flags & PoolFlagUninitialized)) {
        RtlZeroMemory(Address, Size);
    }
    return Address;
}

PVOID MmAllocateZeroed(SIZE_T Size, const CHAR Tag[4])
{
    return ExAllocatePool2(0, Size, POOL_TAG(Tag));
}

static MMPTE MiPoolPte(const VOID *Address)
{
    const BOOLEAN InSpace = (ULONG_PTR)Address - ARCH_SYSTEM_SPACE < ARCH_SPACE_SIZE;
    const MMPTE *Pte = InSpace ? MiGetPte(Address, FALSE) : NULL;

    return Pte ? *Pte : 0;
}

/* The descriptor's place is in the entry of the guard page behind the block. */
static MI_POOL_BLOCK *MiFindBlock(PUCHAR Address)
{
    PUCHAR Page = Address;

    if (MiPoolPte(Address) & PTE_POOL_FREED) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolFreedTwice, 0, 0, (ULONG_PTR)Address);
    }
    while (MiPoolPte(Page) & (PTE_PRESENT | PTE_PAGEABLE)) {
        Page += PAGE_SIZE;
    }
    const MMPTE Guard = MiPoolPte(Page);
    MI_POOL_BLOCK *Block = (PVOID)(ARCH_SYSTEM_SPACE + ((Guard & PTE_FRAME) >> PAGE_SHIFT));

    if (!(Guard & PTE_POOL_GUARD) || Block->Address != Address) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolNotABlock, (ULONG_PTR)Address, 0, 0);
    }
    return Block;
}

static VOID MiCheckFiller(const MI_POOL_BLOCK *Block, const UCHAR *From, const UCHAR *To,
                          ULONG Kind)
{
    for (const UCHAR *Byte = From; Byte < To; Byte++) {
        if (*Byte != Filler) {
            KeBugCheckEx(SPECIAL_POOL_DETECTED_MEMORY_CORRUPTION, (ULONG_PTR)Block->Address,
                         (ULONG_PTR)Byte, Block->Size, Kind);
        }
    }
}

VOID NTAPI ExFreePoolWithTag(PVOID Address, ULONG Tag)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierNonPagedFreeIrql, Address);
    if (MiPoolPte(Address) & PTE_SLAB) {
        MiFreeToSlab(Address);
        return;
    }
    MI_POOL_BLOCK *Block = MiFindBlock(Address);
    const ULONG Pages = MiPagesOf(Block->Size);
    PUCHAR Start = PAGE_ALIGN(Address);
    PUCHAR End = Start + (SIZE_T)Pages * PAGE_SIZE;

    if (Block->Paged) {
        KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierPagedFreeIrql, Address);
        for (PUCHAR Page = Start; Page < End; Page += PAGE_SIZE) {
            MiPinPage(Page);
        }
    }
    if ((Block->Tag & ProtectedTag) && Tag != Block->Tag) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolWrongTag, (ULONG_PTR)Address, Block->Tag, Tag);
    }
    KeCheckForTimer(Address, Block->Size);
    MiCheckFiller(Block, max(Start, Block->Address - CheckedBytesBefore), Block->Address,
                  CorruptionBeforeBlock);
    MiCheckFiller(Block, Block->Address + Block->Size, End, CorruptionAfterBlock);

    MiDecommitPages(Start, Pages + 1, PTE_POOL_FREED); /* with the guard page */
    MiReleasePages(Start, Pages);
    MiFreeToSlab(Block);
    MiGuardedBlocks--;
}

VOID NTAPI ExFreePool(PVOID Address)
{
    ExFreePoolWithTag(Address, 0);
}
