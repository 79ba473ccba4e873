/* Telling callers that a key has changed. */
#include "fakekernel/cm/internal.h"
#include "fakekernel/ex/ex.h"
#include "fakekernel/mm/mm.h"

/* A key object's first request sets what it watches. A change between two requests is kept. */
typedef struct _CM_WATCH {
    LIST_ENTRY Link;
    const CM_NODE *Node;
    ULONG Changes;
    BOOLEAN WholeTree;
    BOOLEAN Missed;
    LIST_ENTRY Requests;
} CM_WATCH;

typedef struct _CM_NOTIFY {
    LIST_ENTRY Link; /* Flink is NULL once it has left the watch */
    NTSTATUS Status;
    KEVENT *Waiter;  /* of a synchronous caller, who does the rest */
    PKTHREAD Thread; /* referenced, for an asynchronous caller in user mode */
    PKEVENT Event;   /* referenced */
    PIO_STATUS_BLOCK IoStatus;
    PVOID Routine; /* in kernel mode, a work item */
    PVOID Context;
    KAPC Apc;
} CM_NOTIFY;

static STATIC_LIST(CmpWatches);

static VOID CmpFreeRequest(CM_NOTIFY *Request)
{
    if (Request->Event) {
        ObDereferenceObject(Request->Event);
    }
    if (Request->Thread) {
        ObDereferenceObject(Request->Thread);
    }
    ExFreePool(Request);
}

static MAY_FAULT VOID CmpWriteStatus(const CM_NOTIFY *Request)
{
    *Request->IoStatus = (IO_STATUS_BLOCK){.Status = Request->Status};
}

/* The event is set even if there is nowhere left to write the status. */
static VOID CmpFinishRequest(CM_NOTIFY *Request, BOOLEAN WriteStatus)
{
    if (WriteStatus) {
        __try {
            CmpWriteStatus(Request);
        } __except (EXCEPTION_EXECUTE_HANDLER) {
            /* The caller has unmapped it since it was probed. */
        }
    }
    if (Request->Event) {
        KeSetEvent(Request->Event, IO_NO_INCREMENT, FALSE);
    }
}

static VOID NTAPI CmpDiscardApc(PKAPC Apc)
{
    CmpFreeRequest(CONTAINING_RECORD(Apc, CM_NOTIFY, Apc));
}

static VOID NTAPI CmpBeforeUserApc(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context,
                                   PVOID *Argument1, PVOID *Argument2)
{
    CmpDiscardApc(Apc);
}

static VOID NTAPI CmpAbandonApc(PKAPC Apc)
{
    CmpFinishRequest(CONTAINING_RECORD(Apc, CM_NOTIFY, Apc), FALSE);
    CmpDiscardApc(Apc);
}

/* It runs in the requesting thread, which sees the status block. */
static VOID NTAPI CmpDeliverApc(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context,
                                PVOID *Argument1, PVOID *Argument2)
{
    CM_NOTIFY *Request = CONTAINING_RECORD(Apc, CM_NOTIFY, Apc);

    CmpFinishRequest(Request, TRUE);
    KeInitializeApc(Apc, Request->Thread, OriginalApcEnvironment, CmpBeforeUserApc, CmpDiscardApc,
                    Request->Routine, UserMode, Request->Context);
    if (!Request->Routine || !KeInsertQueueApc(Apc, Request->IoStatus, NULL, IO_NO_INCREMENT)) {
        CmpFreeRequest(Request);
    }
}

static VOID CmpComplete(CM_NOTIFY *Request, NTSTATUS Status)
{
    Request->Link.Flink = NULL;
    Request->Status = Status;
    if (Request->Waiter) {
        KeSetEvent(Request->Waiter, IO_NO_INCREMENT, FALSE);
    } else if (Request->Thread) {
        KeInitializeApc(&Request->Apc, Request->Thread, OriginalApcEnvironment, CmpDeliverApc,
                        CmpAbandonApc, NULL, KernelMode, NULL);
        if (!KeInsertQueueApc(&Request->Apc, NULL, NULL, IO_NO_INCREMENT)) {
            CmpAbandonApc(&Request->Apc);
        }
    } else {
        CmpFinishRequest(Request, TRUE);
        if (Request->Routine) {
            ExQueueWorkItem(Request->Routine, (WORK_QUEUE_TYPE)(ULONG_PTR)Request->Context);
        }
        CmpFreeRequest(Request);
    }
}

static VOID CmpFire(CM_WATCH *Watch, NTSTATUS Status)
{
    Watch->Missed = IsListEmpty(&Watch->Requests);
    while (!IsListEmpty(&Watch->Requests)) {
        CmpComplete(CONTAINING_RECORD(RemoveHeadList(&Watch->Requests), CM_NOTIFY, Link), Status);
    }
}

VOID CmpNoteChange(CM_NODE *Node, ULONG Change)
{
    KeQuerySystemTime(&Node->LastWriteTime);
    FOR_EACH_ENTRY (CM_WATCH, Watch, &CmpWatches, Link) {
        const CM_NODE *Seen = Node;

        while (Watch->WholeTree && Seen && Seen != Watch->Node) {
            Seen = Seen->Parent;
        }
        if (Seen == Watch->Node && (Watch->Changes & Change)) {
            CmpFire(Watch, STATUS_NOTIFY_ENUM_DIR);
        }
    }
}

VOID CmpNoteDeletion(const CM_NODE *Node)
{
    FOR_EACH_ENTRY (CM_WATCH, Watch, &CmpWatches, Link) {
        if (Watch->Node == Node) {
            CmpFire(Watch, STATUS_KEY_DELETED);
        }
    }
}

VOID CmpEndWatch(CM_KEY *Key)
{
    if (Key->Watch) {
        CmpFire(Key->Watch, STATUS_NOTIFY_CLEANUP);
        RemoveEntryList(&Key->Watch->Link);
        ExFreePool(Key->Watch);
        Key->Watch = NULL;
    }
}

/* It needs the lock. On success, the request belongs to the watch, or is already complete. */
static NTSTATUS CmpQueueRequest(CM_KEY *Key, CM_NOTIFY *Request, ULONG Changes, BOOLEAN WholeTree)
{
    if (Key->Node->IsDeleted) {
        return STATUS_KEY_DELETED;
    }
    if (ObpHeaderOf(Key)->Handles == 0) {
        return STATUS_INVALID_HANDLE; /* It was closed meanwhile, so nothing would end the watch. */
    }
    if (!Key->Watch) {
        Key->Watch = MmAllocateZeroed(sizeof(*Key->Watch), "CMnb");
        if (!Key->Watch) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        *Key->Watch = (CM_WATCH){.Node = Key->Node, .Changes = Changes, .WholeTree = WholeTree};
        InitializeListHead(&Key->Watch->Requests);
        InsertTailList(&CmpWatches, &Key->Watch->Link);
    }
    InsertTailList(&Key->Watch->Requests, &Request->Link);
    if (Key->Watch->Missed) {
        CmpFire(Key->Watch, STATUS_NOTIFY_ENUM_DIR);
    }
    return STATUS_PENDING;
}

static NTSTATUS CmpAwait(CM_NOTIFY *Request)
{
    NTSTATUS Status =
        KeWaitForSingleObject(Request->Waiter, Executive, ExGetPreviousMode(), TRUE, NULL);

    ExAcquireFastMutex(&CmpLock);
    if (Request->Link.Flink) {
        RemoveEntryList(&Request->Link);
    } else {
        Status = Request->Status;
        CmpFinishRequest(Request, TRUE);
    }
    ExReleaseFastMutex(&CmpLock);
    return Status;
}

static NTSTATUS CmpSubmit(HANDLE Handle, HANDLE Event, CM_NOTIFY *Request, ULONG Changes,
                          BOOLEAN WholeTree)
{
    CM_KEY *Key;
    NTSTATUS Status = ExProbeCallerForWrite(Request->IoStatus, sizeof(*Request->IoStatus), 1);

    if (NT_SUCCESS(Status) && Event) {
        Status = ObReferenceForCaller(Event, EVENT_MODIFY_STATE, &ExpEventType, &Request->Event);
    }
    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, KEY_NOTIFY, &CmpKeyType, &Key);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Request->Event) {
        KeClearEvent(Request->Event);
    }
    ExAcquireFastMutex(&CmpLock);
    Status = CmpQueueRequest(Key, Request, Changes, WholeTree);
    ExReleaseFastMutex(&CmpLock);
    ObDereferenceObject(Key);
    return Status;
}

NTSTATUS NTAPI NtNotifyChangeKey(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE Routine,
                                 PVOID Context, PIO_STATUS_BLOCK IoStatus, ULONG Changes,
                                 BOOLEAN WholeTree, PVOID Buffer, ULONG Size, BOOLEAN Asynchronous)
{
    KEVENT Done;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlZwPassive, Handle);
    if (Changes & ~REG_LEGAL_CHANGE_FILTER) {
        return STATUS_INVALID_PARAMETER;
    }
    CM_NOTIFY *Request = MmAllocateZeroed(sizeof(*Request), "CMpb");
    if (!Request) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Request = (CM_NOTIFY){.IoStatus = IoStatus, .Routine = Routine, .Context = Context};
    if (!Asynchronous) {
        KeInitializeEvent(&Done, NotificationEvent, FALSE);
        Request->Waiter = &Done;
    } else if (ExGetPreviousMode() != KernelMode) {
        Request->Thread = KeGetCurrentThread();
        ObReferenceObject(Request->Thread);
    }
    NTSTATUS Status = CmpSubmit(Handle, Event, Request, Changes, WholeTree);
    if (Status == STATUS_PENDING && Asynchronous) {
        return Status;
    }
    if (Status == STATUS_PENDING) {
        Status = CmpAwait(Request);
    }
    CmpFreeRequest(Request);
    return Status;
}
