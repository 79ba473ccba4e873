/*
 * Executive resources: locks that are shared or exclusive, and that a thread may take again. A
 * release hands the resource to those who wait, readers and writers in turn.
 */
#include "fakekernel/ex/verifier.h"
#include "fakekernel/mm/mm.h"

#define RESOURCE_SIGNATURE POOL_TAG("ERes")

/* How a thread asks: to write, or to read with some regard for the writers that wait. */
typedef enum _EX_CLAIM {
    ExWrite,
    ExRead, /* after them, unless it already reads */
    ExReadBeforeWriters,
    ExReadAfterWriters,
} EX_CLAIM;

typedef struct _EX_HOLDER {
    ERESOURCE_THREAD Thread;
    ULONG Count;
} EX_HOLDER;

typedef struct _EX_WAITER {
    LIST_ENTRY Link;
    ERESOURCE_THREAD Thread;
    BOOLEAN Writes;
    KEVENT Granted;
} EX_WAITER;

/* What this kernel keeps in an ERESOURCE, which is opaque to drivers. */
typedef struct _EX_RESOURCE {
    KSPIN_LOCK Lock;
    LIST_ENTRY Waiters;
    EX_HOLDER *Holders; /* has room for the waiters too */
    ULONG HolderCount;  /* These two are as NOTICE_RESOURCE says. */
    ULONG Capacity;
    EX_HOLDER FirstHolders[2];
    ULONG Signature;
    USHORT WaiterCounts[2]; /* by `Writes` */
    BOOLEAN IsExclusive;
} EX_RESOURCE;
_Static_assert(sizeof(EX_RESOURCE) <= sizeof(ERESOURCE), "ERESOURCE");

static EX_RESOURCE *ExpResourceOf(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = (EX_RESOURCE *)Opaque;

    if (Resource->Signature != RESOURCE_SIGNATURE) {
        ExReportViolation(VerifierResourceNotInitialized, Resource);
    }
    return Resource;
}

NTSTATUS NTAPI ExInitializeResourceLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = (EX_RESOURCE *)Opaque;

    if (ExTrack(Resource, ExTrackedResource)) {
        ExReportViolation(VerifierResourceInitializedTwice, Resource);
    }
    *Resource = (EX_RESOURCE){
        .Holders = Resource->FirstHolders,
        .Signature = RESOURCE_SIGNATURE,
        .Capacity = COUNT_OF(Resource->FirstHolders),
    };
    InitializeListHead(&Resource->Waiters);
    return STATUS_SUCCESS;
}

static VOID ExpFreeHolders(const EX_RESOURCE *Resource)
{
    if (Resource->Holders != Resource->FirstHolders) {
        ExFreePool(Resource->Holders);
    }
}

NTSTATUS NTAPI ExDeleteResourceLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);

    ExpFreeHolders(Resource);
    ExUntrack(Resource, ExTrackedResource);
    RtlZeroMemory(Opaque, sizeof(*Opaque));
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI ExReinitializeResourceLite(PERESOURCE Resource)
{
    ExDeleteResourceLite(Resource);
    return ExInitializeResourceLite(Resource);
}

static EX_HOLDER *ExpFindHolder(const EX_RESOURCE *Resource, ERESOURCE_THREAD Thread)
{
    for (ULONG Index = 0; Index < Resource->HolderCount; Index++) {
        if (Resource->Holders[Index].Thread == Thread) {
            return &Resource->Holders[Index];
        }
    }
    return NULL;
}

/* Acquiring a resource has no way to fail. */
static VOID ExpMakeRoomForHolder(EX_RESOURCE *Resource)
{
    if (Resource->HolderCount + Resource->WaiterCounts[FALSE] < Resource->Capacity) {
        return;
    }
    EX_HOLDER *Holders = MmAllocateZeroed(sizeof(*Holders) * 4 * Resource->Capacity, "ReTa");
    if (!Holders) {
        KeBugCheck(MUST_SUCCEED_POOL_EMPTY);
    }
    RtlCopyMemory(Holders, Resource->Holders, Resource->HolderCount * sizeof(*Holders));
    ExpFreeHolders(Resource);
    Resource->Holders = Holders;
    Resource->Capacity *= 4;
}

static VOID ExpGrant(EX_RESOURCE *Resource, ERESOURCE_THREAD Thread, BOOLEAN Writes)
{
    EX_HOLDER *Holder = ExpFindHolder(Resource, Thread);

    if (Holder) {
        Holder->Count++;
    } else {
        Resource->Holders[Resource->HolderCount++] = (EX_HOLDER){Thread, 1};
        Resource->IsExclusive = Writes;
    }
}

/* Gives the resource to the first writer, or to every reader. */
static VOID ExpHandOver(EX_RESOURCE *Resource, BOOLEAN ToWriter)
{
    for (PLIST_ENTRY Entry = Resource->Waiters.Flink; Entry != &Resource->Waiters;) {
        EX_WAITER *Waiter = CONTAINING_RECORD(Entry, EX_WAITER, Link);

        Entry = Entry->Flink;
        if (Waiter->Writes == ToWriter && !Resource->IsExclusive) {
            RemoveEntryList(&Waiter->Link);
            Resource->WaiterCounts[ToWriter]--;
            ExpGrant(Resource, Waiter->Thread, ToWriter);
            KeSetEvent(&Waiter->Granted, IO_NO_INCREMENT, FALSE);
        }
    }
}

/* A reader cannot become a writer. */
static BOOLEAN ExpCanGrant(const EX_RESOURCE *Resource, ERESOURCE_THREAD Thread, EX_CLAIM Claim)
{
    const BOOLEAN Holds = ExpFindHolder(Resource, Thread) != NULL;

    if (Resource->HolderCount == 0 || Resource->IsExclusive) {
        return Resource->HolderCount == 0 || Holds;
    }
    return Claim != ExWrite && (Resource->WaiterCounts[TRUE] == 0 || Claim == ExReadBeforeWriters ||
                                (Claim == ExRead && Holds));
}

/*
 * A thread that is suspended while it holds a resource would stop everyone who needs it. Nothing
 * suspends a system thread.
 */
static VOID ExpRequireNoApcs(ULONG Violation, const EX_RESOURCE *Resource)
{
    if (KeGetCurrentIrql() == PASSIVE_LEVEL && !KeAreApcsDisabled() && KeGetCurrentThread()->Teb) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, Violation, PASSIVE_LEVEL, 0,
                     (ULONG_PTR)Resource);
    }
}

static BOOLEAN ExpAcquireResource(PERESOURCE Opaque, EX_CLAIM Claim, BOOLEAN Wait)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);
    EX_WAITER Waiter = {.Thread = ExGetCurrentResourceThread(), .Writes = Claim == ExWrite};

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlExApcLte3, Resource);
    ExpRequireNoApcs(VerifierAcquireResourceWithApcs, Resource);
    const KIRQL Irql = KiLock(&Resource->Lock);
    const BOOLEAN AtOnce = ExpCanGrant(Resource, Waiter.Thread, Claim);

    ExpMakeRoomForHolder(Resource);
    if (AtOnce) {
        ExpGrant(Resource, Waiter.Thread, Waiter.Writes);
    } else if (Wait) {
        KeInitializeEvent(&Waiter.Granted, NotificationEvent, FALSE);
        InsertTailList(&Resource->Waiters, &Waiter.Link);
        Resource->WaiterCounts[Waiter.Writes]++;
    }
    KiUnlock(&Resource->Lock, Irql);
    if (!AtOnce && Wait) {
        KeWaitForLock(
            &Waiter.Granted, WrResource,
            &(KOBSTACLE){(ULONG_PTR)Resource, (ULONG_PTR)&Resource->Holders, NOTICE_RESOURCE});
    }
    return AtOnce || Wait;
}

BOOLEAN NTAPI ExAcquireResourceExclusiveLite(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource(Resource, ExWrite, Wait);
}

BOOLEAN NTAPI ExAcquireResourceSharedLite(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource(Resource, ExRead, Wait);
}

BOOLEAN NTAPI ExAcquireSharedStarveExclusive(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource(Resource, ExReadBeforeWriters, Wait);
}

BOOLEAN NTAPI ExAcquireSharedWaitForExclusive(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource(Resource, ExReadAfterWriters, Wait);
}

/* Takes the lock, and stops the system unless the thread holds the resource. */
static EX_HOLDER *ExpLockAsHolder(EX_RESOURCE *Resource, ERESOURCE_THREAD Thread, PKIRQL Irql)
{
    *Irql = KiLock(&Resource->Lock);
    EX_HOLDER *Holder = ExpFindHolder(Resource, Thread);

    if (!Holder) {
        KeBugCheckEx(RESOURCE_NOT_OWNED, (ULONG_PTR)Resource, Thread, 0, 0);
    }
    return Holder;
}

VOID NTAPI ExReleaseResourceForThreadLite(PERESOURCE Opaque, ERESOURCE_THREAD Thread)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);
    KIRQL Irql;
    EX_HOLDER *Holder = ExpLockAsHolder(Resource, Thread, &Irql);

    if (--Holder->Count == 0) {
        *Holder = Resource->Holders[--Resource->HolderCount];
    }
    if (Resource->HolderCount == 0) {
        const BOOLEAN ToWriter = Resource->IsExclusive ? Resource->WaiterCounts[FALSE] == 0
                                                       : Resource->WaiterCounts[TRUE] != 0;

        Resource->IsExclusive = FALSE;
        ExpHandOver(Resource, ToWriter);
    }
    KiUnlock(&Resource->Lock, Irql);
}

VOID FASTCALL ExReleaseResourceLite(PERESOURCE Resource)
{
    ExReleaseResourceForThreadLite(Resource, ExGetCurrentResourceThread());
    ExpRequireNoApcs(VerifierReleaseResourceWithApcs, (EX_RESOURCE *)Resource);
}

VOID NTAPI ExConvertExclusiveToSharedLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);
    KIRQL Irql;

    ExpLockAsHolder(Resource, ExGetCurrentResourceThread(), &Irql);
    Resource->IsExclusive = FALSE;
    ExpHandOver(Resource, FALSE);
    KiUnlock(&Resource->Lock, Irql);
}

VOID NTAPI ExSetResourceOwnerPointer(PERESOURCE Opaque, PVOID Owner)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);
    KIRQL Irql;

    ExpLockAsHolder(Resource, ExGetCurrentResourceThread(), &Irql)->Thread =
        (ERESOURCE_THREAD)Owner;
    KiUnlock(&Resource->Lock, Irql);
}

/* The flags only help Windows to boost the owner. */
VOID NTAPI ExSetResourceOwnerPointerEx(PERESOURCE Resource, PVOID Owner, ULONG Flags)
{
    ExSetResourceOwnerPointer(Resource, Owner);
}

/* How many times this thread holds it, in either way. */
ULONG NTAPI ExIsResourceAcquiredSharedLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = ExpResourceOf(Opaque);
    const KIRQL Irql = KiLock(&Resource->Lock);
    const EX_HOLDER *Holder = ExpFindHolder(Resource, ExGetCurrentResourceThread());
    const ULONG Count = Holder ? Holder->Count : 0;

    KiUnlock(&Resource->Lock, Irql);
    return Count;
}

BOOLEAN NTAPI ExIsResourceAcquiredExclusiveLite(PERESOURCE Resource)
{
    return ExIsResourceAcquiredSharedLite(Resource) != 0 && ExpResourceOf(Resource)->IsExclusive;
}

ULONG NTAPI ExGetExclusiveWaiterCount(PERESOURCE Resource)
{
    return ExpResourceOf(Resource)->WaiterCounts[TRUE];
}

ULONG NTAPI ExGetSharedWaiterCount(PERESOURCE Resource)
{
    return ExpResourceOf(Resource)->WaiterCounts[FALSE];
}
