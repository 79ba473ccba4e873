/* Executive resources: locks that are shared or exclusive, and that a thread may take again. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/mm/mm.h"

typedef struct _EX_HOLDER {
    LIST_ENTRY Link;
    PKTHREAD Thread;
    ULONG Count;
} EX_HOLDER;

typedef struct _EX_WAITER {
    LIST_ENTRY Link;
    KEVENT Changed;
} EX_WAITER;

/* What this kernel keeps in an ERESOURCE, which is opaque to drivers. */
typedef struct _EX_RESOURCE {
    KSPIN_LOCK Lock;
    LIST_ENTRY Holders;
    LIST_ENTRY Waiters;
    ULONG ExclusiveWaiters;
    BOOLEAN IsExclusive;
} EX_RESOURCE;
_Static_assert(sizeof(EX_RESOURCE) <= sizeof(ERESOURCE), "ERESOURCE");

NTSTATUS NTAPI ExInitializeResourceLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = (EX_RESOURCE *)Opaque;

    *Resource = (EX_RESOURCE){0};
    InitializeListHead(&Resource->Holders);
    InitializeListHead(&Resource->Waiters);
    return STATUS_SUCCESS;
}

/* A free resource owns no memory. */
NTSTATUS NTAPI ExDeleteResourceLite(PERESOURCE Opaque)
{
    RtlZeroMemory(Opaque, sizeof(*Opaque));
    return STATUS_SUCCESS;
}

static EX_HOLDER *ExpOwnHolder(const EX_RESOURCE *Resource)
{
    FOR_EACH_ENTRY (EX_HOLDER, Holder, &Resource->Holders, Link) {
        if (Holder->Thread == KeGetCurrentThread()) {
            return Holder;
        }
    }
    return NULL;
}

/* New readers queue behind a waiting writer. A reader cannot become a writer. */
static BOOLEAN ExpTryToHold(EX_RESOURCE *Resource, BOOLEAN Exclusive)
{
    EX_HOLDER *Holder = ExpOwnHolder(Resource);
    const BOOLEAN IsFree = IsListEmpty(&Resource->Holders);

    if (Holder) {
        const BOOLEAN Granted = Resource->IsExclusive || !Exclusive;

        Holder->Count += Granted;
        return Granted;
    }
    if (Exclusive ? !IsFree : Resource->IsExclusive || Resource->ExclusiveWaiters != 0) {
        return FALSE;
    }
    Holder = MmAllocateZeroed(sizeof(*Holder), "ReTa");
    if (!Holder) {
        KeBugCheck(MUST_SUCCEED_POOL_EMPTY);
    }
    *Holder = (EX_HOLDER){.Thread = KeGetCurrentThread(), .Count = 1};
    InsertTailList(&Resource->Holders, &Holder->Link);
    Resource->IsExclusive = Exclusive;
    return TRUE;
}

static BOOLEAN ExpAcquireResource(EX_RESOURCE *Resource, BOOLEAN Exclusive, BOOLEAN Wait)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, Resource);
    const KIRQL Irql = KiLock(&Resource->Lock);
    BOOLEAN Acquired;

    while (!(Acquired = ExpTryToHold(Resource, Exclusive)) && Wait) {
        EX_WAITER Waiter;

        KeInitializeEvent(&Waiter.Changed, NotificationEvent, FALSE);
        InsertTailList(&Resource->Waiters, &Waiter.Link);
        Resource->ExclusiveWaiters += Exclusive;
        KiUnlock(&Resource->Lock, Irql);
        KeWaitForSingleObject(&Waiter.Changed, WrResource, KernelMode, FALSE, NULL);
        KiLock(&Resource->Lock);
        Resource->ExclusiveWaiters -= Exclusive;
    }
    KiUnlock(&Resource->Lock, Irql);
    return Acquired;
}

BOOLEAN NTAPI ExAcquireResourceExclusiveLite(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource((EX_RESOURCE *)Resource, TRUE, Wait);
}

BOOLEAN NTAPI ExAcquireResourceSharedLite(PERESOURCE Resource, BOOLEAN Wait)
{
    return ExpAcquireResource((EX_RESOURCE *)Resource, FALSE, Wait);
}

VOID FASTCALL ExReleaseResourceLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = (EX_RESOURCE *)Opaque;
    const KIRQL Irql = KiLock(&Resource->Lock);
    EX_HOLDER *Holder = ExpOwnHolder(Resource);

    if (!Holder) {
        KeBugCheckEx(RESOURCE_NOT_OWNED, (ULONG_PTR)Resource, (ULONG_PTR)KeGetCurrentThread(), 0,
                     0);
    }
    if (--Holder->Count == 0) {
        RemoveEntryList(&Holder->Link);
        ExFreePool(Holder);
        Resource->IsExclusive = FALSE;
        while (!IsListEmpty(&Resource->Waiters)) {
            EX_WAITER *Waiter =
                CONTAINING_RECORD(RemoveHeadList(&Resource->Waiters), EX_WAITER, Link);
            KeSetEvent(&Waiter->Changed, IO_NO_INCREMENT, FALSE);
        }
    }
    KiUnlock(&Resource->Lock, Irql);
}

/* How many times this thread holds it, in either way. */
ULONG NTAPI ExIsResourceAcquiredSharedLite(PERESOURCE Opaque)
{
    EX_RESOURCE *Resource = (EX_RESOURCE *)Opaque;
    const KIRQL Irql = KiLock(&Resource->Lock);
    const EX_HOLDER *Holder = ExpOwnHolder(Resource);
    const ULONG Count = Holder ? Holder->Count : 0;

    KiUnlock(&Resource->Lock, Irql);
    return Count;
}

BOOLEAN NTAPI ExIsResourceAcquiredExclusiveLite(PERESOURCE Resource)
{
    return ExIsResourceAcquiredSharedLite(Resource) != 0 && ((EX_RESOURCE *)Resource)->IsExclusive;
}
