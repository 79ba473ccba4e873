/*
 * Lookaside lists. Most drivers allocate from them and free to them inline.
 *
 * As under Driver Verifier, the depth is 0: every block goes back to pool, and gets its checks.
 */
#include "fakekernel/ex/verifier.h"
#include "fakekernel/mm/verifier.h"

/* Every kind of list starts with one. */
typedef GENERAL_LOOKASIDE_POOL EX_LOOKASIDE;

static VOID ExpInitializeLookaside(EX_LOOKASIDE *List, ULONG Type, SIZE_T Size, ULONG Tag)
{
    if (ExTrack(List, ExTrackedLookaside)) {
        ExReportViolation(VerifierLookasideInitializedTwice, List);
    }
    *List = (EX_LOOKASIDE){
        .Type = (POOL_TYPE)Type,
        .Tag = Tag,
        .Size = (ULONG)max(Size, sizeof(PVOID)),
    };
    InitializeListHead(&List->ListEntry); /* which marks it as initialized */
}

VOID NTAPI ExInitializeNPagedLookasideList(PNPAGED_LOOKASIDE_LIST List, PALLOCATE_FUNCTION Allocate,
                                           PFREE_FUNCTION Free, ULONG Flags, SIZE_T Size, ULONG Tag,
                                           USHORT Depth)
{
    ExpInitializeLookaside((EX_LOOKASIDE *)List, NonPagedPool | Flags, Size, Tag);
    List->L.Allocate = Allocate ? Allocate : ExAllocatePoolWithTag;
    List->L.Free = Free ? Free : ExFreePool;
}

VOID NTAPI ExInitializePagedLookasideList(PPAGED_LOOKASIDE_LIST List, PALLOCATE_FUNCTION Allocate,
                                          PFREE_FUNCTION Free, ULONG Flags, SIZE_T Size, ULONG Tag,
                                          USHORT Depth)
{
    ExInitializeNPagedLookasideList((PNPAGED_LOOKASIDE_LIST)List, Allocate, Free, PagedPool | Flags,
                                    Size, Tag, Depth);
}

static PVOID NTAPI ExpAllocateForList(POOL_TYPE Type, SIZE_T Size, ULONG Tag,
                                      PLOOKASIDE_LIST_EX List)
{
    if (!MmShouldFailRequest(CALLER)) {
        return ExAllocatePoolWithTag(Type, Size, Tag);
    }
    if (Type & POOL_RAISE_IF_ALLOCATION_FAILURE) {
        ExRaiseStatus(STATUS_INSUFFICIENT_RESOURCES);
    }
    return NULL;
}

static VOID NTAPI ExpFreeForList(PVOID Block, PLOOKASIDE_LIST_EX List)
{
    ExFreePool(Block);
}

NTSTATUS NTAPI ExInitializeLookasideListEx(PLOOKASIDE_LIST_EX List, PALLOCATE_FUNCTION_EX Allocate,
                                           PFREE_FUNCTION_EX Free, POOL_TYPE Type, ULONG Flags,
                                           SIZE_T Size, ULONG Tag, USHORT Depth)
{
    static const ULONG OnFailure[] = {
        [EX_LOOKASIDE_LIST_EX_FLAGS_RAISE_ON_FAIL] = POOL_RAISE_IF_ALLOCATION_FAILURE,
        [EX_LOOKASIDE_LIST_EX_FLAGS_FAIL_NO_RAISE] = POOL_QUOTA_FAIL_INSTEAD_OF_RAISE,
    };

    if (Type & (POOL_RAISE_IF_ALLOCATION_FAILURE | POOL_QUOTA_FAIL_INSTEAD_OF_RAISE)) {
        return STATUS_INVALID_PARAMETER_4;
    }
    if (Flags >= COUNT_OF(OnFailure)) {
        return STATUS_INVALID_PARAMETER_5;
    }
    ExpInitializeLookaside(&List->L, Type | OnFailure[Flags], Size, Tag);
    List->L.AllocateEx = Allocate ? Allocate : ExpAllocateForList;
    List->L.FreeEx = Free ? Free : ExpFreeForList;
    return STATUS_SUCCESS;
}

static VOID ExpRetireLookaside(EX_LOOKASIDE *List)
{
    if (List->ListEntry.Flink != &List->ListEntry) {
        ExReportViolation(VerifierLookasideNotInitialized, List);
    }
    List->ListEntry.Flink = NULL;
    ExUntrack(List, ExTrackedLookaside);
}

/* Also exported for paged lists. A driver may have raised the depth. */
VOID NTAPI ExDeleteNPagedLookasideList(PNPAGED_LOOKASIDE_LIST List)
{
    ExpRetireLookaside((EX_LOOKASIDE *)List);
    for (PVOID Block; (Block = InterlockedPopEntrySList(&List->L.ListHead)) != NULL;) {
        List->L.Free(Block);
    }
}

VOID NTAPI ExFlushLookasideListEx(PLOOKASIDE_LIST_EX List)
{
    for (PVOID Block; (Block = InterlockedPopEntrySList(&List->L.ListHead)) != NULL;) {
        List->L.FreeEx(Block, List);
    }
}

VOID NTAPI ExDeleteLookasideListEx(PLOOKASIDE_LIST_EX List)
{
    ExpRetireLookaside(&List->L);
    ExFlushLookasideListEx(List);
}

/* The DDK headers have these inline, and newer drivers import them. exports.inc renames them. */
PVOID NTAPI ExpAllocateFromLookaside(PNPAGED_LOOKASIDE_LIST List)
{
    return ExAllocateFromNPagedLookasideList(List);
}

VOID NTAPI ExpFreeToLookaside(PNPAGED_LOOKASIDE_LIST List, PVOID Block)
{
    ExFreeToNPagedLookasideList(List, Block);
}

PVOID NTAPI ExpAllocateFromLookasideEx(PLOOKASIDE_LIST_EX List)
{
    return ExAllocateFromLookasideListEx(List);
}

VOID NTAPI ExpFreeToLookasideEx(PLOOKASIDE_LIST_EX List, PVOID Block)
{
    ExFreeToLookasideListEx(List, Block);
}
