/*
 * Sending IRPs down and completing them. A dispatch routine must return STATUS_PENDING if and only
 * if its location is marked by the time that completion passes it. Either event can come first, and
 * the IRP may be gone when the routine returns, so each call in progress has a record.
 */
#include "fakekernel/io/route.h"

#include "fakekernel/io/request.h"
#include "fakekernel/io/verifier.h"

typedef struct _IOP_CALL {
    LIST_ENTRY Link;
    PIRP Irp;
    PIO_STACK_LOCATION Location;
    PDRIVER_DISPATCH Routine;
    BOOLEAN CameMarked; /* by a driver above, which then skipped its location */
    BOOLEAN Forwarded;
    BOOLEAN Completed;
    BOOLEAN Marked;
} IOP_CALL;

static KSPIN_LOCK IopCallLock;
static STATIC_LIST(IopCalls);

/* Every hop of every IRP takes it three times, and this is cheaper than a change of IRQL. */
static BOOLEAN IopLockCalls(VOID)
{
    const BOOLEAN WereEnabled = KiDisableInterrupts();

    KiAcquireSpinLock(&IopCallLock);
    return WereEnabled;
}

static VOID IopUnlockCalls(BOOLEAN WereEnabled)
{
    KiReleaseSpinLock(&IopCallLock);
    KiRestoreInterrupts(WereEnabled);
}

static VOID IopCheckSend(PDEVICE_OBJECT Device, PIRP Irp, const VOID *Caller)
{
    if (KeGetCurrentIrql() > DISPATCH_LEVEL) {
        IOP_VIOLATION(IopSentAboveDispatch, KeGetCurrentIrql(), 0, 0);
    }
    if (!IopHasType(Irp, IO_TYPE_IRP)) {
        IOP_VIOLATION(IopSentNonIrp, Irp, 0, 0);
    }
    if (!IopHasType(Device, IO_TYPE_DEVICE)) {
        IOP_VIOLATION(IopSentToNonDevice, Device, 0, 0);
    }
    if (Irp->CurrentLocation <= 1) {
        KeBugCheckEx(NO_MORE_IRP_STACK_LOCATIONS, (ULONG_PTR)Irp, 0, 0, 0);
    }
    if (Irp->CancelRoutine) {
        IOP_VIOLATION(IopSentWithCancelRoutine, Caller, Irp, 0);
    }
}

static VOID IopBeginCall(IOP_CALL *Call)
{
    const BOOLEAN WereEnabled = IopLockCalls();
    const UCHAR Control = Call->Location->Control;

    FOR_EACH_ENTRY (IOP_CALL, Outer, &IopCalls, Link) {
        Outer->Forwarded |= Outer->Irp == Call->Irp;
    }
    Call->CameMarked = (Control & SL_PENDING_RETURNED) != 0;
    Call->Location->Control = (UCHAR)((Control & ~IopLocationReturnedPending) | IopLocationEntered);
    InsertTailList(&IopCalls, &Call->Link);
    IopUnlockCalls(WereEnabled);
}

static VOID IopEndCall(IOP_CALL *Call, NTSTATUS Status)
{
    const BOOLEAN WereEnabled = IopLockCalls();

    RemoveEntryList(&Call->Link);
    if (!Call->Completed && Status == STATUS_PENDING) {
        /* Atomic, so as not to undo a mark that a completion routine is making. */
        const UCHAR Control = __atomic_fetch_or(&Call->Location->Control,
                                                IopLocationReturnedPending, __ATOMIC_SEQ_CST);

        /* If it went further down, the mark may yet come up with it. */
        Call->Marked = (Control & SL_PENDING_RETURNED) || Call->Forwarded;
    }
    IopUnlockCalls(WereEnabled);
}

static VOID IopCheckReturn(const IOP_CALL *Call, NTSTATUS Status)
{
    if (Status == STATUS_PENDING) {
        if (!Call->Marked) {
            IOP_VIOLATION(IopPendingNotMarked, Call->Routine, Call->Irp, Status);
        }
    } else if (!Call->Completed) {
        IOP_VIOLATION(IopReturnedUnfinished, Call->Routine, Call->Irp, (ULONG)Status);
    } else if (Call->Marked && !Call->CameMarked) {
        IOP_VIOLATION(IopMarkedNotPending, Call->Routine, Call->Irp, (ULONG)Status);
    }
}

NTSTATUS FASTCALL IofCallDriver(PDEVICE_OBJECT Device, PIRP Irp)
{
    const KIRQL Irql = KeGetCurrentIrql();
    NTSTATUS Status = STATUS_UNSUCCESSFUL;

    IopCheckSend(Device, Irp, CALLER);
    IoSetNextIrpStackLocation(Irp);

    IOP_CALL Call = {.Irp = Irp, .Location = IoGetCurrentIrpStackLocation(Irp)};
    Call.Location->DeviceObject = Device;
    Call.Routine = Device->DriverObject->MajorFunction[Call.Location->MajorFunction];
    IopBeginCall(&Call);
    __try {
        Status = Call.Routine(Device, Irp);
    } __finally {
        IopEndCall(&Call, Status);
    }
    if (KeGetCurrentIrql() != Irql) {
        IOP_VIOLATION(IopDispatchChangedIrql, Device, Irql, KeGetCurrentIrql());
    }
    IopCheckReturn(&Call, Status);
    return Status;
}

/* Moves the IRP up by one location, and returns the Control of the one that it has left. */
static UCHAR IopLeaveLocation(PIRP Irp, const VOID *Caller)
{
    PIO_STACK_LOCATION Location = IoGetCurrentIrpStackLocation(Irp);
    const BOOLEAN WereEnabled = IopLockCalls();
    const UCHAR Control = Location->Control;
    const BOOLEAN Marked = (Control & SL_PENDING_RETURNED) != 0;

    FOR_EACH_ENTRY (IOP_CALL, Call, &IopCalls, Link) {
        if (Call->Location == Location && !Call->Completed) {
            Call->Completed = TRUE;
            Call->Marked = Marked;
        }
    }
    Location->Control = 0;
    IopUnlockCalls(WereEnabled);

    if ((Control & IopLocationReturnedPending) && !Marked) {
        IOP_VIOLATION(IopPendingNotMarked, Caller, Irp, STATUS_PENDING);
    }
    IoSkipCurrentIrpStackLocation(Irp);
    Irp->PendingReturned = Marked;
    return Control;
}

static BOOLEAN IopWantsCompletionCall(const IRP *Irp, UCHAR Control)
{
    return (Control &
            (NT_SUCCESS(Irp->IoStatus.Status) ? SL_INVOKE_ON_SUCCESS : SL_INVOKE_ON_ERROR)) ||
           (Irp->Cancel && (Control & SL_INVOKE_ON_CANCEL));
}

static VOID IopCheckCompletion(PIRP Irp)
{
    if (!IopHasType(Irp, IO_TYPE_IRP) || IopIsComplete(Irp)) {
        KeBugCheckEx(MULTIPLE_IRP_COMPLETE_REQUESTS, (ULONG_PTR)Irp, 0, 0, 0);
    }
    if (Irp->CancelRoutine) {
        KeBugCheckEx(CANCEL_STATE_IN_COMPLETED_IRP, (ULONG_PTR)Irp, (ULONG_PTR)Irp->CancelRoutine,
                     0, 0);
    }
    if (Irp->IoStatus.Status == STATUS_PENDING || Irp->IoStatus.Status == -1) {
        IOP_VIOLATION(IopCompletedAsPending, (ULONG)Irp->IoStatus.Status, Irp, 0);
    }
    if (KeGetCurrentIrql() > DISPATCH_LEVEL) {
        IOP_VIOLATION(IopCompletedAboveDispatch, KeGetCurrentIrql(), Irp, 0);
    }
}

static NTSTATUS IopCallCompletionRoutine(PIRP Irp, const IO_STACK_LOCATION *Finished)
{
    const KIRQL Irql = KeGetCurrentIrql();
    const PIO_COMPLETION_ROUTINE Routine = Finished->CompletionRoutine;
    PDEVICE_OBJECT Owner =
        Irp->CurrentLocation <= Irp->StackCount ? Finished[1].DeviceObject : NULL;
    const NTSTATUS Status = Routine(Owner, Irp, Finished->Context);

    if (KeGetCurrentIrql() != Irql) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, IopCompletionChangedIrql,
                     (ULONG_PTR)Routine, Irql, KeGetCurrentIrql());
    }
    /* The routine has freed the IRP, or completed it, and yet lets completion go on. */
    if (Status != STATUS_MORE_PROCESSING_REQUIRED &&
        (!IopHasType(Irp, IO_TYPE_IRP) || IopIsComplete(Irp))) {
        KeBugCheckEx(MULTIPLE_IRP_COMPLETE_REQUESTS, (ULONG_PTR)Irp, (ULONG_PTR)Routine, 0, 0);
    }
    return Status;
}

VOID FASTCALL IofCompleteRequest(PIRP Irp, CCHAR PriorityBoost)
{
    const VOID *Culprit = CALLER;

    IopCheckCompletion(Irp);
    while (Irp->CurrentLocation <= Irp->StackCount) {
        const IO_STACK_LOCATION *Finished = IoGetCurrentIrpStackLocation(Irp);

        if (IopWantsCompletionCall(Irp, IopLeaveLocation(Irp, Culprit))) {
            Culprit = (PVOID)Finished->CompletionRoutine;
            if (IopCallCompletionRoutine(Irp, Finished) == STATUS_MORE_PROCESSING_REQUIRED) {
                return;
            }
        } else if (Irp->PendingReturned && Irp->CurrentLocation <= Irp->StackCount) {
            IoMarkIrpPending(Irp);
        }
    }
    const IOP_REQUEST *Request = IopRequestOf(Irp);
    if (Request && Request->OutputSize != 0 && !NT_ERROR(Irp->IoStatus.Status) &&
        Irp->IoStatus.Information > Request->OutputSize) {
        IOP_VIOLATION(IopInformationTooLarge, CALLER, Irp, 0);
    }
    Irp->CurrentLocation++; /* marks it as complete */
    IopFinishRequest(Irp);
}
