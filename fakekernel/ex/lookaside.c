/* Lookaside lists. Drivers allocate from them and free to them inline. */
#include "fakekernel/ex/ex.h"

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
    for (PVOID Block; (Block = InterlockedPopEntrySList(&List->L.ListHead)) != NULL;) {
        List->L.Free(Block);
    }
}
