/*
 * Cancel-safe IRP queues. Whoever takes the cancel routine off an IRP owns it, and takes it out of
 * the queue. While it is queued, DriverContext[3] points to its context, or else to the queue.
 */
#include "fakekernel/io/io.h"

static PVOID *IopQueueSlot(PIRP Irp)
{
    return &Irp->Tail.Overlay.DriverContext[3];
}

static PIO_CSQ_IRP_CONTEXT IopQueueContext(PIRP Irp)
{
    PIO_CSQ_IRP_CONTEXT Context = *IopQueueSlot(Irp);
    return Context->Type == IO_TYPE_CSQ_IRP_CONTEXT ? Context : NULL;
}

/* The caller holds the queue's lock, and owns the IRP. */
static VOID IopDequeueIrp(PIO_CSQ Queue, PIRP Irp)
{
    PIO_CSQ_IRP_CONTEXT Context = IopQueueContext(Irp);

    Queue->CsqRemoveIrp(Queue, Irp);
    if (Context) {
        Context->Irp = NULL;
    }
    *IopQueueSlot(Irp) = NULL;
}

static BOOLEAN IopTryToDequeueIrp(PIO_CSQ Queue, PIRP Irp)
{
    if (!IoSetCancelRoutine(Irp, NULL)) {
        return FALSE;
    }
    IopDequeueIrp(Queue, Irp);
    return TRUE;
}

static VOID NTAPI IopCancelQueuedIrp(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_CSQ_IRP_CONTEXT *Context = IopQueueContext(Irp);
    PIO_CSQ Queue = Context ? Context->Csq : *IopQueueSlot(Irp);
    KIRQL Irql;

    IoReleaseCancelSpinLock(Irp->CancelIrql);
    Queue->CsqAcquireLock(Queue, &Irql);
    IopDequeueIrp(Queue, Irp);
    Queue->CsqReleaseLock(Queue, Irql);
    Queue->CsqCompleteCanceledIrp(Queue, Irp);
}

NTSTATUS NTAPI IoCsqInitialize(PIO_CSQ Queue, PIO_CSQ_INSERT_IRP Insert, PIO_CSQ_REMOVE_IRP Remove,
                               PIO_CSQ_PEEK_NEXT_IRP Peek, PIO_CSQ_ACQUIRE_LOCK Acquire,
                               PIO_CSQ_RELEASE_LOCK Release, PIO_CSQ_COMPLETE_CANCELED_IRP Complete)
{
    *Queue = (IO_CSQ){IO_TYPE_CSQ, Insert, Remove, Peek, Acquire, Release, Complete, NULL};
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI IoCsqInitializeEx(PIO_CSQ Queue, PIO_CSQ_INSERT_IRP_EX Insert,
                                 PIO_CSQ_REMOVE_IRP Remove, PIO_CSQ_PEEK_NEXT_IRP Peek,
                                 PIO_CSQ_ACQUIRE_LOCK Acquire, PIO_CSQ_RELEASE_LOCK Release,
                                 PIO_CSQ_COMPLETE_CANCELED_IRP Complete)
{
    *Queue =
        (IO_CSQ){IO_TYPE_CSQ_EX, (PVOID)Insert, Remove, Peek, Acquire, Release, Complete, NULL};
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI IoCsqInsertIrpEx(PIO_CSQ Queue, PIRP Irp, PIO_CSQ_IRP_CONTEXT Context,
                                PVOID InsertContext)
{
    NTSTATUS Status = STATUS_SUCCESS;
    BOOLEAN Cancelled = FALSE;
    KIRQL Irql;

    Queue->CsqAcquireLock(Queue, &Irql);
    if (Queue->Type == IO_TYPE_CSQ_EX) {
        Status = ((PIO_CSQ_INSERT_IRP_EX)(PVOID)Queue->CsqInsertIrp)(Queue, Irp, InsertContext);
    } else {
        Queue->CsqInsertIrp(Queue, Irp);
    }
    if (NT_SUCCESS(Status)) {
        if (Context) {
            *Context = (IO_CSQ_IRP_CONTEXT){IO_TYPE_CSQ_IRP_CONTEXT, Irp, Queue};
        }
        *IopQueueSlot(Irp) = Context ? (PVOID)Context : Queue;
        IoMarkIrpPending(Irp);
        (VOID) IoSetCancelRoutine(Irp, IopCancelQueuedIrp);
        Cancelled = Irp->Cancel && IopTryToDequeueIrp(Queue, Irp);
    }
    Queue->CsqReleaseLock(Queue, Irql);
    if (Cancelled) {
        Queue->CsqCompleteCanceledIrp(Queue, Irp);
    }
    return Status;
}

VOID NTAPI IoCsqInsertIrp(PIO_CSQ Queue, PIRP Irp, PIO_CSQ_IRP_CONTEXT Context)
{
    IoCsqInsertIrpEx(Queue, Irp, Context, NULL);
}

PIRP NTAPI IoCsqRemoveIrp(PIO_CSQ Queue, PIO_CSQ_IRP_CONTEXT Context)
{
    KIRQL Irql;

    Queue->CsqAcquireLock(Queue, &Irql);
    PIRP Irp = Context->Irp;
    if (Irp && !IopTryToDequeueIrp(Queue, Irp)) {
        Irp = NULL;
    }
    Queue->CsqReleaseLock(Queue, Irql);
    return Irp;
}

PIRP NTAPI IoCsqRemoveNextIrp(PIO_CSQ Queue, PVOID PeekContext)
{
    PIRP Irp = NULL;
    KIRQL Irql;

    Queue->CsqAcquireLock(Queue, &Irql);
    do {
        Irp = Queue->CsqPeekNextIrp(Queue, Irp, PeekContext);
    } while (Irp && !IopTryToDequeueIrp(Queue, Irp));
    Queue->CsqReleaseLock(Queue, Irql);
    return Irp;
}
