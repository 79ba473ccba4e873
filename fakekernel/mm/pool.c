/*
 * Pool, in the manner of Driver Verifier's special pool. A block gets pages of its own and ends at
 * an unmapped one, so an overrun or a use after free faults at once:
 *
 *   | guard | ... filler, block, filler | guard |
 *
 * Blocks of a page or more start on a page instead, as NT promises. Once there are very many, small
 * ones share the slab's pages, and damage shows only in the filler:
 *
 *   | descriptor, filler, block, filler |
 */
#include "fakekernel/mm/pool.h"

#include "fakekernel/ex/verifier.h"
#include "fakekernel/mm/paging.h"

enum {
    GuardedBlockLimit = 16384,
    QuarantineSize = 256, /* freed shared blocks that wait, full of filler, to be used again */
    Filler = 0xa5,
    Margin = 32,
    SharedMargin = 16,
    CacheLine = 64,
    CorruptionBeforeBlock = 0x23,
    CorruptionAfterBlock = 0x24,
};

/* A block whose tag has this bit can only be freed with that tag. */
static const ULONG ProtectedTag = 0x80000000;

typedef struct DECLSPEC_ALIGN(16) _MI_POOL_BLOCK {
    MI_CLAIM Claim;
    USHORT Type;
    BOOLEAN IsShared;
    _Atomic BOOLEAN IsFreed;
} MI_POOL_BLOCK;

static _Atomic ULONG MiGuardedBlocks;

static ULONG MiPagesOf(SIZE_T Size)
{
    return (ULONG)max(BYTES_TO_PAGES(Size), 1);
}

static VOID MiCheckFiller(const MI_CLAIM *Claim, const UCHAR *Address, const UCHAR *Alias,
                          SIZE_T Size, ULONG Kind)
{
    for (SIZE_T Index = 0; Index < Size; Index++) {
        if (Alias[Index] != Filler) {
            KeBugCheckEx(SPECIAL_POOL_DETECTED_MEMORY_CORRUPTION, (ULONG_PTR)Claim->Address,
                         (ULONG_PTR)(Address + Index), Claim->Size, Kind);
        }
    }
}

static VOID MiFillOrCheck(const MI_POOL_BLOCK *Block, PUCHAR Address, SIZE_T Size, ULONG Kind)
{
    const BOOLEAN IsPaged = (Block->Type & PoolIsPaged) && !Block->IsShared;
    PUCHAR Alias = Address;
    ULONG Frame;

    if (Size == 0) {
        return;
    }
    /* Not through a fault, which would show in a trace as the driver's. */
    if (IsPaged) {
        MiResolve(MiGetPte(Address, FALSE), Address, MmReadAccess, MiLockBriefly, &Frame);
        Alias = MiFrameAddress(Frame) + BYTE_OFFSET(Address);
    }
    if (Block->IsFreed) {
        MiCheckFiller(&Block->Claim, Address, Alias, Size, Kind);
    } else {
        RtlFillMemory(Alias, Size, Filler);
    }
    if (IsPaged) {
        MiUnlockFrame(Frame);
    }
}

/* Writes the filler around a new block, or checks that around a freed one. */
static VOID MiVisitFiller(const MI_POOL_BLOCK *Block)
{
    PUCHAR Start = Block->Claim.Address;
    PUCHAR End = Start + Block->Claim.Size;
    const SIZE_T Before = Block->IsShared ? SharedMargin : min(BYTE_OFFSET(Start), Margin);
    const SIZE_T After = Block->IsShared ? SharedMargin : ROUND_TO_PAGES(End) - (ULONG_PTR)End;

    MiFillOrCheck(Block, Start - Before, Before, CorruptionBeforeBlock);
    MiFillOrCheck(Block, End, After, CorruptionAfterBlock);
}

static PUCHAR MiPlaceGuarded(MI_POOL_BLOCK *Block, ULONG Type, SIZE_T Size)
{
    const MMPTE NonPaged = PTE_DATA | (Type & PoolIsNoExecute ? 0 : PTE_EXECUTE_LATER);
    const SIZE_T Alignment = Type & PoolIsCacheAligned ? CacheLine : MEMORY_ALLOCATION_ALIGNMENT;
    PUCHAR Start = MiAllocatePages(MiPagesOf(Size), Type & PoolIsPaged ? PTE_PAGEABLE : NonPaged);

    if (!Start) {
        return NULL;
    }
    PUCHAR End = Start + (SIZE_T)MiPagesOf(Size) * PAGE_SIZE;

    *MiGetPte(End, FALSE) = PTE_POOL_GUARD | MiPointerToPte(Block);
    MiGuardedBlocks++;
    return Size >= PAGE_SIZE || (Type & PoolCatchesUnderrun)
               ? Start
               : End - align_up(max(Size, 1), Alignment);
}

PVOID MiAllocateBlock(ULONG Type, const MI_CLAIM *Request)
{
    const SIZE_T Overhead = sizeof(MI_POOL_BLOCK) + 2 * (SIZE_T)SharedMargin;
    const SIZE_T Size = Request->Size;
    const BOOLEAN IsShared = MiGuardedBlocks >= GuardedBlockLimit &&
                             Size <= MiLargestSlabBlock - Overhead && !(Type & PoolIsCacheAligned);
    MI_POOL_BLOCK *Block = Size < ARCH_SPACE_SIZE
                               ? MiAllocateFromSlab(IsShared ? Overhead + Size : sizeof(*Block))
                               : NULL;

    if (!Block) {
        return NULL;
    }
    PUCHAR Address =
        IsShared ? (PUCHAR)(Block + 1) + SharedMargin : MiPlaceGuarded(Block, Type, Size);
    if (!Address) {
        MiFreeToSlab(Block);
        return NULL;
    }
    *Block = (MI_POOL_BLOCK){.Claim = *Request, .Type = (USHORT)Type, .IsShared = IsShared};
    Block->Claim.Address = Address;
    MiVisitFiller(Block);
    MiAddClaim(&Block->Claim);

    /* New pages are zeros, and start out not present so that a first use when raised is caught. */
    if ((Type & PoolIsPaged) && !IsShared) {
        MiProtectMapping(MiGetPte(Address + max(Size, 1) - 1, FALSE), PAGE_READWRITE, FALSE);
    } else if (Type & PoolIsZeroed) {
        RtlZeroMemory(Address, Size);
    }
    return Address;
}

/* A guarded block's descriptor is found through the entry of the guard page behind it. */
static MI_POOL_BLOCK *MiFindBlock(PUCHAR Address)
{
    MMPTE Value = MiIsInSystemSpace(Address) ? MiReadPte(Address) : 0;
    MI_POOL_BLOCK *Block = NULL;

    if (Value & PTE_POOL_FREED) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolFreedTwice, 0, 0, (ULONG_PTR)Address);
    }
    if (!(Value & PTE_SLAB)) {
        for (const UCHAR *Page = Address; Value & (PTE_PRESENT | PTE_PAGEABLE);) {
            Value = MiReadPte(Page += PAGE_SIZE);
        }
        Block = Value & PTE_POOL_GUARD ? MiPointerInPte(Value) : NULL;
    } else if (BYTE_OFFSET(Address) >= sizeof(*Block) + SharedMargin) {
        Block = (MI_POOL_BLOCK *)(Address - SharedMargin) - 1;
    }
    if (!Block || Block->Claim.Address != Address) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolNotABlock, (ULONG_PTR)Address, 0, 0);
    }
    return Block;
}

/* Puts a shared block in, and frees the one that has waited longest. */
static VOID MiQuarantine(MI_POOL_BLOCK *Block)
{
    static _Atomic(MI_POOL_BLOCK *) Waiting[QuarantineSize];
    static _Atomic ULONG Next;

    RtlFillMemory(Block->Claim.Address, Block->Claim.Size, Filler);
    Block = atomic_exchange(&Waiting[Next++ % QuarantineSize], Block);
    if (!Block) {
        return;
    }
    for (SIZE_T Index = 0; Index < Block->Claim.Size; Index++) {
        if (Block->Claim.Address[Index] != Filler) {
            KeBugCheckEx(DRIVER_CAUGHT_MODIFYING_FREED_POOL,
                         (ULONG_PTR)&Block->Claim.Address[Index], MmWriteAccess, KernelMode, 0);
        }
    }
    MiFreeToSlab(Block);
}

VOID MiCheckFreedMemory(const VOID *Start, SIZE_T Size)
{
    KeCheckForTimer(Start, Size);
    ExCheckFreedMemory(Start, Size);
}

VOID MiFreeBlock(PUCHAR Address, ULONG Tag)
{
    MI_POOL_BLOCK *Block = MiFindBlock(Address);
    const ULONG Pages = MiPagesOf(Block->Claim.Size);

    if (Block->Type & PoolIsPaged) {
        MiRequireIrql(APC_LEVEL, VerifierPagedFreeIrql, Block->Type, (ULONG_PTR)Address);
    }
    MiRequireIrql(DISPATCH_LEVEL, VerifierNonPagedFreeIrql, Block->Type, (ULONG_PTR)Address);
    if (atomic_exchange(&Block->IsFreed, TRUE)) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolFreedTwice, 0, 0, (ULONG_PTR)Address);
    }
    if ((Block->Claim.Tag & ProtectedTag) && Tag != Block->Claim.Tag) {
        KeBugCheckEx(BAD_POOL_CALLER, PoolWrongTag, (ULONG_PTR)Address, Block->Claim.Tag, Tag);
    }
    MiCheckFreedMemory(Address, Block->Claim.Size);
    MiVisitFiller(Block);
    MiRemoveClaim(&Block->Claim);

    if (Block->IsShared) {
        MiQuarantine(Block);
        return;
    }
    MiDecommitPages(PAGE_ALIGN(Address), Pages + 1, PTE_POOL_FREED); /* with the guard page */
    MiReleasePages(PAGE_ALIGN(Address), Pages);
    MiFreeToSlab(Block);
    MiGuardedBlocks--;
}
