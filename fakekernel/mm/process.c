/* The address space of a process, from its creation to its deletion. */
#include "fakekernel/mm/region.h"
#include "fakekernel/ps/ps.h"

static FAST_MUTEX MiRegionLock;
static MM_SPACE MiSystemSpace;

VOID MiLockRegions(VOID)
{
    ExAcquireFastMutex(&MiRegionLock);
}

VOID MiUnlockRegions(VOID)
{
    ExReleaseFastMutex(&MiRegionLock);
}

MM_SPACE *MiSpaceOf(PEPROCESS Process)
{
    return Process && Process->Space ? Process->Space : &MiSystemSpace;
}

static NTSTATUS MiInitializeSpace(MM_SPACE *Space)
{
    const MI_PLACE Place = {.Base = (PUCHAR)MM_USER_SHARED_DATA, .Size = PAGE_SIZE};
    MI_REGION *Region;

    InitializeListHead(&Space->Regions);
    InitializeListHead(&Space->SecuredRanges);
    InitializeListHead(&Space->LockedMdls);

    const NTSTATUS Status = MiCreateRegion(Space, Place, MiFrameRegion, PAGE_READONLY, &Region);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    return MiMapUserFrame(Region, 0, MiFrameOf(MiReadPte(SharedUserData))) ? STATUS_SUCCESS
                                                                           : STATUS_NO_MEMORY;
}

NTSTATUS MiInitializeAddressSpaces(VOID)
{
    ExInitializeFastMutex(&MiRegionLock);
    MiSystemSpace.Root = KiCurrentRootTable();
    return MiInitializeSpace(&MiSystemSpace);
}

NTSTATUS MmCreateAddressSpace(PEPROCESS Process)
{
    MM_SPACE *Space = MiAllocateFromSlab(sizeof(*Space));

    if (!Space) {
        return STATUS_NO_MEMORY;
    }
    *Space = (MM_SPACE){.Process = Process, .Root = MiCreateRootTable()};
    if (Space->Root == 0) {
        MiFreeToSlab(Space);
        return STATUS_NO_MEMORY;
    }
    Process->Space = Space;
    Process->Pcb.RootTable = Space->Root;

    const NTSTATUS Status = MiInitializeSpace(Space);
    if (!NT_SUCCESS(Status)) {
        MmDeleteAddressSpace(Process);
    }
    return Status;
}

VOID MmCleanAddressSpace(PEPROCESS Process)
{
    MM_SPACE *Space = Process->Space;

    if (!Space) {
        return;
    }
    MiLockRegions();
    Space->IsClosed = TRUE;
    MiForgetSecuredRanges(Space);
    while (!IsListEmpty(&Space->Regions)) {
        MI_REGION *Region = CONTAINING_RECORD(Space->Regions.Flink, MI_REGION, Links);
        const VOID *Base = Region->Base;

        if (Region->Section) {
            /* That may write to a file. */
            MiUnlockRegions();
            MiUnmapView(Process, Base);
            MiLockRegions();
        } else {
            MiDeleteRegion(Region);
        }
    }
    MiUnlockRegions();
}

VOID MmDeleteAddressSpace(PEPROCESS Process)
{
    MM_SPACE *Space = Process->Space;

    if (Space) {
        MmCleanAddressSpace(Process);
        MiCheckForLockedPages(Space);
        MiDeleteRootTable(Space->Root);
        MiFreeToSlab(Space);
        Process->Space = NULL;
    }
}
