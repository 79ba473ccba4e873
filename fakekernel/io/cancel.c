/*
 * Cancelling IRPs. The cancel lock also guards the lists of requests in threads and files, so a
 * request that is found in one cannot be freed before it is cancelled.
 */
#include "fakekernel/io/file.h"
#include "fakekernel/io/system.h"
#include "fakekernel/io/verifier.h"
#include "fakekernel/ps/ps.h"

static KSPIN_LOCK IopCancelLock;

VOID NTAPI IoAcquireCancelSpinLock(PKIRQL Irql)
{
    KeAcquireSpinLock(&IopCancelLock, Irql);
}

VOID NTAPI IoReleaseCancelSpinLock(KIRQL Irql)
{
    KeReleaseSpinLock(&IopCancelLock, Irql);
}

static BOOLEAN IopCancelAndUnlock(PIRP Irp, KIRQL Irql)
{
    Irp->Cancel = TRUE;

    const PDRIVER_CANCEL Routine = IoSetCancelRoutine(Irp, NULL);
    if (!Routine) {
        IoReleaseCancelSpinLock(Irql);
        return FALSE;
    }
    Irp->CancelIrql = Irql;
    Routine(IoGetCurrentIrpStackLocation(Irp)->DeviceObject, Irp);
    if (KeGetCurrentIrql() != Irql) {
        KeBugCheckEx(IopHeldCancelLockBugCheck, (ULONG_PTR)Irp, (ULONG_PTR)Routine, 0, 0);
    }
    return TRUE;
}

BOOLEAN NTAPI IoCancelIrp(PIRP Irp)
{
    KIRQL Irql;

    IoAcquireCancelSpinLock(&Irql);
    return IopCancelAndUnlock(Irp, Irql);
}

VOID IopTrackRequest(PIRP Irp)
{
    PFILE_OBJECT File = Irp->Tail.Overlay.OriginalFileObject;
    const KIRQL Irql = KiLock(&IopCancelLock);

    InsertTailList(&Irp->Tail.Overlay.Thread->IrpList, &Irp->ThreadListEntry);
    if (File) {
        InsertTailList(&File->IrpList, &IopRequestOf(Irp)->FileLink);
    }
    KiUnlock(&IopCancelLock, Irql);
}

VOID IopUntrackRequest(PIRP Irp)
{
    const KIRQL Irql = KiLock(&IopCancelLock);
    IOP_REQUEST *Request = IopRequestOf(Irp);

    RemoveEntryList(&Irp->ThreadListEntry);
    InitializeListHead(&Irp->ThreadListEntry);
    if (Request) {
        RemoveEntryList(&Request->FileLink);
        if (Request->Finished) {
            KeSetEvent(Request->Finished, IO_NO_INCREMENT, FALSE);
        }
    }
    KiUnlock(&IopCancelLock, Irql);
}

/* `Thread` and `IoStatus` narrow the choice, unless NULL. Returns whether there was any. */
static BOOLEAN IopCancelFileRequests(PFILE_OBJECT File, const KTHREAD *Thread,
                                     const IO_STATUS_BLOCK *IoStatus)
{
    BOOLEAN Found = FALSE;

    for (;;) {
        PIRP Next = NULL;
        KIRQL Irql;

        IoAcquireCancelSpinLock(&Irql);
        FOR_EACH_ENTRY (IOP_REQUEST, Request, &File->IrpList, FileLink) {
            if ((!Thread || Request->Thread == Thread) &&
                (!IoStatus || Request->Irp->UserIosb == IoStatus) &&
                Request->Thread->Process == KeGetCurrentThread()->Process) {
                Found = TRUE;
                if (!Request->Irp->Cancel) {
                    Next = Request->Irp;
                    break;
                }
            }
        }
        if (!Next) {
            IoReleaseCancelSpinLock(Irql);
            return Found;
        }
        IopCancelAndUnlock(Next, Irql);
    }
}

static NTSTATUS IopCancelForCaller(HANDLE Handle, const KTHREAD *Thread,
                                   const IO_STATUS_BLOCK *Request, PIO_STATUS_BLOCK IoStatus)
{
    PFILE_OBJECT File;
    NTSTATUS Status = ExProbeCallerForWrite(IoStatus, sizeof(*IoStatus), sizeof(ULONG));

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, 0, &IopFileType, (PVOID)&File);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (!IopCancelFileRequests(File, Thread, Request) && !Thread) {
        Status = STATUS_NOT_FOUND;
    }
    ObDereferenceObject(File);
    IopCopy(IoStatus, &(IO_STATUS_BLOCK){.Status = Status}, sizeof(*IoStatus));
    return Status;
}

NTSTATUS NTAPI NtCancelIoFile(HANDLE Handle, PIO_STATUS_BLOCK IoStatus)
{
    return IopCancelForCaller(Handle, KeGetCurrentThread(), NULL, IoStatus);
}

NTSTATUS NTAPI NtCancelIoFileEx(HANDLE Handle, PIO_STATUS_BLOCK Request, PIO_STATUS_BLOCK IoStatus)
{
    return IopCancelForCaller(Handle, NULL, Request, IoStatus);
}

static PIRP IopFindUncancelled(const LIST_ENTRY *Requests)
{
    FOR_EACH_ENTRY (IRP, Irp, Requests, ThreadListEntry) {
        if (!Irp->Cancel) {
            return Irp;
        }
    }
    return NULL;
}

/* There is no time limit, so a request that its driver never completes shows up as a hang. */
VOID IoCancelThreadIo(VOID)
{
    const LIST_ENTRY *Requests = &PsGetCurrentThread()->IrpList;
    KEVENT Finished;

    KeInitializeEvent(&Finished, SynchronizationEvent, FALSE);
    for (;;) {
        const KIRQL Irql = KiLock(&IopCancelLock);
        PIRP Irp = IopFindUncancelled(Requests);

        if (IsListEmpty(Requests)) {
            KiUnlock(&IopCancelLock, Irql);
            return;
        }
        if (Irp) {
            IopCancelAndUnlock(Irp, Irql);
        } else {
            Irp = CONTAINING_RECORD(Requests->Flink, IRP, ThreadListEntry);
            IopRequestOf(Irp)->Finished = &Finished;
            KiUnlock(&IopCancelLock, Irql);
            KeWaitForSingleObject(&Finished, Executive, KernelMode, FALSE, NULL);
        }
    }
}
