/* Reserving, committing, protecting and freeing user memory. */
#include "fakekernel/mm/region.h"

BOOLEAN MiIsValidProtection(ULONG Protection)
{
    const ULONG Modifier = Protection & (PAGE_GUARD | PAGE_NOCACHE | PAGE_WRITECOMBINE);
    const ULONG Basic = Protection & ~Modifier;

    return MiIsOneBit(Basic) && Basic <= PAGE_EXECUTE_WRITECOPY &&
           (Modifier == 0 || (MiIsOneBit(Modifier) && Basic != PAGE_NOACCESS));
}

PUCHAR MiRoundPlace(MI_PLACE *Place)
{
    PUCHAR End = (PUCHAR)ROUND_TO_PAGES(Place->Base + Place->Size);

    Place->Base = PAGE_ALIGN(Place->Base);
    Place->Size = (SIZE_T)(End - Place->Base);
    return End;
}

static SIZE_T MiPagesBetween(const UCHAR *Start, const UCHAR *End)
{
    return (SIZE_T)(End - Start) / PAGE_SIZE;
}

/* Pages that are committed already keep their contents, and take the protection. */
NTSTATUS MiCommitRange(const MI_REGION *Region, PUCHAR Start, PUCHAR End, ULONG Protection)
{
    const SIZE_T Committed = MiCountCommitted(Region->Space, Start, End);

    if (!MiCanCommit(MiPagesBetween(Start, End) - Committed)) {
        return STATUS_COMMITMENT_LIMIT;
    }
    for (PUCHAR Page = Start; Page < End; Page += PAGE_SIZE) {
        MMPTE *Pte = MiFindPte(Region->Space->Root, Page, TRUE);

        if (!Pte || (*Pte == 0 && !MiCreateMapping(Pte, Page, NULL, Protection))) {
            return STATUS_COMMITMENT_LIMIT;
        }
    }
    if (Committed != 0) {
        MiProtectRange(Region, Start, End, Protection);
    }
    return STATUS_SUCCESS;
}

static NTSTATUS MiCheckNewProtection(const MI_REGION *Region, const UCHAR *Start, const UCHAR *End,
                                     ULONG Protection)
{
    if (MiIsSecured(Region->Space, Start, End, Protection) || Region->Kind == MiFrameRegion ||
        (Region->Kind == MiPrivateRegion && (Protection & MiCopying))) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    /* A view cannot gain rights that were not checked against the handle when it was mapped. */
    if (Region->Kind == MiViewRegion &&
        (((Protection & MiWritable) && !(Region->Protection & (MiWritable | MiCopying))) ||
         ((Protection & MiExecutable) && !(Region->Protection & MiExecutable)))) {
        return STATUS_SECTION_PROTECTION;
    }
    return STATUS_SUCCESS;
}

static NTSTATUS MiReserve(MM_SPACE *Space, MI_PLACE *Place, ULONG Type, ULONG Protection)
{
    const SIZE_T Slack = (ULONG_PTR)Place->Base % MmAllocationGranularity;
    MI_REGION *Region;

    if (Protection & MiCopying) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    if (Place->Base && (ULONG_PTR)Place->Base < MmAllocationGranularity) {
        return STATUS_INVALID_PARAMETER;
    }
    Place->Base -= Slack;
    Place->Size = ROUND_TO_PAGES(Place->Size + Slack);

    NTSTATUS Status = MiCreateRegion(Space, *Place, MiPrivateRegion, Protection, &Region);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Place->Base = Region->Base;
    if (Type & MEM_COMMIT) {
        Status = MiCommitRange(Region, Region->Base, Region->End, Protection);
        if (!NT_SUCCESS(Status)) {
            MiDeleteRegion(Region);
        }
    }
    return Status;
}

static NTSTATUS MiCommit(const MM_SPACE *Space, MI_PLACE *Place, ULONG Type, ULONG Protection)
{
    PUCHAR End = MiRoundPlace(Place);
    const MI_REGION *Region = MiFindWholeRange(Space, Place->Base, End);

    if (!Region) {
        return STATUS_CONFLICTING_ADDRESSES;
    }
    /* It only allows the contents to be thrown away. */
    if (Type & MEM_RESET) {
        return STATUS_SUCCESS;
    }
    NTSTATUS Status = MiCheckNewProtection(Region, Place->Base, End, Protection);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Region->Kind == MiPrivateRegion) {
        return MiCommitRange(Region, Place->Base, End, Protection);
    }
    if (Region->Section->Attributes & (SEC_FILE | SEC_IMAGE)) {
        return STATUS_ALREADY_COMMITTED;
    }
    Status = MiCommitView(Region, Place->Base, End);
    if (NT_SUCCESS(Status)) {
        MiProtectRange(Region, Place->Base, End, Protection);
    }
    return Status;
}

NTSTATUS MiAllocateMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Type, ULONG Protection)
{
    const ULONG Action = Type & ~(ULONG)MEM_TOP_DOWN;
    const BOOLEAN IsKnown =
        Type == MEM_RESET || (Action != 0 && !(Action & ~(ULONG)(MEM_RESERVE | MEM_COMMIT)));

    if (!IsKnown || Place->Size == 0 || !MiIsUserRange(Place->Base, Place->Size)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!MiIsValidProtection(Protection)) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    const BOOLEAN IsNew = (Type & MEM_RESERVE) || (!Place->Base && (Type & MEM_COMMIT));

    Place->TopDown = (Type & MEM_TOP_DOWN) != 0;
    MiLockRegions();
    const NTSTATUS Status = IsNew ? MiReserve(MiSpaceOf(Process), Place, Type, Protection)
                                  : MiCommit(MiSpaceOf(Process), Place, Type, Protection);
    MiUnlockRegions();
    return Status;
}

/* Releasing the middle of a region leaves two. */
static NTSTATUS MiRelease(MI_REGION *Region, PUCHAR Start, PUCHAR End)
{
    const MI_PLACE Rest = {.Base = End, .Size = (SIZE_T)(Region->End - End)};
    MI_REGION *Upper;

    if (Rest.Size != 0) {
        Region->End = End;

        const NTSTATUS Status =
            MiCreateRegion(Region->Space, Rest, MiPrivateRegion, Region->Protection, &Upper);
        if (!NT_SUCCESS(Status)) {
            Region->End += Rest.Size;
            return Status;
        }
    }
    if (Start == Region->Base) {
        MiDeleteRegion(Region);
    } else {
        MiEmptyRange(Region, Start, End);
        Region->End = Start;
    }
    return STATUS_SUCCESS;
}

static NTSTATUS MiFree(const MM_SPACE *Space, MI_PLACE *Place, ULONG Type)
{
    MI_REGION *Region = MiFindRegion(Space, Place->Base);

    if (!Region) {
        return STATUS_MEMORY_NOT_ALLOCATED;
    }
    if (Region->Kind != MiPrivateRegion) {
        return STATUS_UNABLE_TO_DELETE_SECTION;
    }
    if (Place->Size == 0) {
        if (PAGE_ALIGN(Place->Base) != Region->Base) {
            return STATUS_FREE_VM_NOT_AT_BASE;
        }
        Place->Size = (SIZE_T)(Region->End - Place->Base);
    }
    PUCHAR End = MiRoundPlace(Place);

    if (End > Region->End) {
        return STATUS_UNABLE_TO_FREE_VM;
    }
    if (MiIsSecured(Space, Place->Base, End, PAGE_NOACCESS)) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    if (Type == MEM_RELEASE) {
        return MiRelease(Region, Place->Base, End);
    }
    MiEmptyRange(Region, Place->Base, End);
    return STATUS_SUCCESS;
}

NTSTATUS MiFreeMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Type)
{
    if ((Type != MEM_RELEASE && Type != MEM_DECOMMIT) || !MiIsUserRange(Place->Base, Place->Size)) {
        return STATUS_INVALID_PARAMETER;
    }
    MiLockRegions();
    const NTSTATUS Status = MiFree(MiSpaceOf(Process), Place, Type);
    MiUnlockRegions();
    return Status;
}

/* Takes the region lock, also when it fails. */
static NTSTATUS MiLockCommittedRange(PEPROCESS Process, MI_PLACE *Place, const MI_REGION **Region)
{
    const MM_SPACE *Space = MiSpaceOf(Process);

    MiLockRegions();
    if (Place->Size == 0 || !MiIsUserRange(Place->Base, Place->Size)) {
        return STATUS_INVALID_PARAMETER;
    }
    const UCHAR *End = MiRoundPlace(Place);

    *Region = MiFindWholeRange(Space, Place->Base, End);
    if (!*Region) {
        return STATUS_CONFLICTING_ADDRESSES;
    }
    return MiCountCommitted(Space, Place->Base, End) == MiPagesBetween(Place->Base, End)
               ? STATUS_SUCCESS
               : STATUS_NOT_COMMITTED;
}

NTSTATUS MiProtectMemory(PEPROCESS Process, MI_PLACE *Place, ULONG Protection, PULONG Old)
{
    const MI_REGION *Region;

    if (!MiIsValidProtection(Protection)) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    NTSTATUS Status = MiLockCommittedRange(Process, Place, &Region);
    if (NT_SUCCESS(Status)) {
        Status = MiCheckNewProtection(Region, Place->Base, Place->Base + Place->Size, Protection);
    }
    if (NT_SUCCESS(Status)) {
        *Old = MiMappingProtection(MiFindPte(Region->Space->Root, Place->Base, FALSE));
        MiProtectRange(Region, Place->Base, Place->Base + Place->Size, Protection);
    }
    MiUnlockRegions();
    return Status;
}

NTSTATUS MiHoldMemory(PEPROCESS Process, MI_PLACE *Place, BOOLEAN Hold)
{
    const MI_REGION *Region;
    NTSTATUS Status = MiLockCommittedRange(Process, Place, &Region);

    for (SIZE_T Offset = 0;
         NT_SUCCESS(Status) && Region->Kind != MiFrameRegion && Offset < Place->Size;
         Offset += PAGE_SIZE) {
        const NTSTATUS Result =
            MiHoldMapping(MiFindPte(Region->Space->Root, Place->Base + Offset, FALSE), Hold);

        Status = Result == STATUS_SUCCESS ? Status : Result;
    }
    MiUnlockRegions();
    return Status;
}

NTSTATUS MmAllocateUserMemory(PEPROCESS Process, PVOID *Base, PSIZE_T Size, ULONG Type,
                              ULONG Protection)
{
    MI_PLACE Place = {.Base = *Base, .Size = *Size};
    const NTSTATUS Status = MiAllocateMemory(Process, &Place, Type, Protection);

    if (NT_SUCCESS(Status)) {
        *Base = Place.Base;
        *Size = Place.Size;
    }
    return Status;
}

NTSTATUS MmFreeUserMemory(PEPROCESS Process, PVOID Base)
{
    return MiFreeMemory(Process, &(MI_PLACE){.Base = Base}, MEM_RELEASE);
}
