/* Sequenced lists, and the lookaside lists that drivers build on them inline. */
#include "fakekernel/ex/ex.h"

/* The lock-free pop reads entries that may have been freed, which pool here does not allow. */
static KSPIN_LOCK ExpSListLock;

VOID NTAPI InitializeSListHead(PSLIST_HEADER Head)
{
    *Head = (SLIST_HEADER){0};
}

USHORT NTAPI ExQueryDepthSList(PSLIST_HEADER Head)
{
    return (USHORT)Head->HeaderX64.Depth;
}

/* The header has Windows' layout, since drivers read its depth and its first entry inline. */
static PSLIST_ENTRY ExpReplaceFirst(PSLIST_HEADER Head, PSLIST_ENTRY First, ULONG Depth)
{
    PSLIST_ENTRY Previous = (PSLIST_ENTRY)Head->Region;

    Head->Region = (ULONG_PTR)First;
    Head->HeaderX64.Depth = (USHORT)Depth;
    return Previous;
}

PSLIST_ENTRY ExpInterlockedPushEntrySList(PSLIST_HEADER Head, PSLIST_ENTRY Entry)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY Previous = ExpReplaceFirst(Head, Entry, ExQueryDepthSList(Head) + 1U);

    Entry->Next = Previous;
    KiUnlock(&ExpSListLock, Irql);
    return Previous;
}

PSLIST_ENTRY ExpInterlockedPopEntrySList(PSLIST_HEADER Head)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY First = (PSLIST_ENTRY)Head->Region;

    if (First) {
        ExpReplaceFirst(Head, First->Next, ExQueryDepthSList(Head) - 1U);
    }
    KiUnlock(&ExpSListLock, Irql);
    return First;
}

PSLIST_ENTRY ExpInterlockedFlushSList(PSLIST_HEADER Head)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY First = ExpReplaceFirst(Head, NULL, 0);

    KiUnlock(&ExpSListLock, Irql);
    return First;
}

/* As under Driver Verifier, the depth is 0: every block goes back to pool, and gets its checks. */
static VOID ExpInitializeLookaside(GENERAL_LOOKASIDE *List, POOL_TYPE Type,
                                   PALLOCATE_FUNCTION Allocate, PFREE_FUNCTION Free, SIZE_T Size,
                                   ULONG Tag)
{
    *List = (GENERAL_LOOKASIDE){
        .Type = Type,
        .Tag = Tag,
        .Size = (ULONG)Size,
        .Allocate = Allocate ? Allocate : ExAllocatePoolWithTag,
        .Free = Free ? Free : ExFreePool,
    };
}

VOID NTAPI ExInitializeNPagedLookasideList(PNPAGED_LOOKASIDE_LIST List, PALLOCATE_FUNCTION Allocate,
                                           PFREE_FUNCTION Free, ULONG Flags, SIZE_T Size, ULONG Tag,
                                           USHORT Depth)
{
    ExpInitializeLookaside(&List->L, (POOL_TYPE)(NonPagedPool | Flags), Allocate, Free, Size, Tag);
}

VOID NTAPI ExInitializePagedLookasideList(PPAGED_LOOKASIDE_LIST List, PALLOCATE_FUNCTION Allocate,
                                          PFREE_FUNCTION Free, ULONG Flags, SIZE_T Size, ULONG Tag,
                                          USHORT Depth)
{
    ExpInitializeLookaside(&List->L, (POOL_TYPE)(PagedPool | Flags), Allocate, Free, Size, Tag);
}

/* Also exported for paged lists. */
VOID NTAPI ExDeleteNPagedLookasideList(PNPAGED_LOOKASIDE_LIST List)
{
    for (PVOID Block; (Block = ExpInterlockedPopEntrySList(&List->L.ListHead)) != NULL;) {
        List->L.Free(Block);
    }
}
