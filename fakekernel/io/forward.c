/* Help for a driver that passes an IRP down and wants it back. */
#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

typedef struct _IOP_GUARDED_COMPLETION {
    PDEVICE_OBJECT Device;
    PIO_COMPLETION_ROUTINE Routine;
    PVOID Context;
    BOOLEAN OnSuccess;
    BOOLEAN OnError;
    BOOLEAN OnCancel;
} IOP_GUARDED_COMPLETION;

static NTSTATUS NTAPI IopCompleteGuarded(PDEVICE_OBJECT Device, PIRP Irp, PVOID Context)
{
    const IOP_GUARDED_COMPLETION Guard = *(IOP_GUARDED_COMPLETION *)Context;
    NTSTATUS Status = STATUS_CONTINUE_COMPLETION;

    ExFreePool(Context);
    if ((NT_SUCCESS(Irp->IoStatus.Status) ? Guard.OnSuccess : Guard.OnError) ||
        (Irp->Cancel && Guard.OnCancel)) {
        Status = Guard.Routine(Device, Irp, Guard.Context);
    } else if (Irp->PendingReturned && Device) {
        IoMarkIrpPending(Irp);
    }
    ObDereferenceObject(Guard.Device);
    return Status;
}

/* The reference to the device keeps its driver loaded until the routine has returned. */
NTSTATUS NTAPI IoSetCompletionRoutineEx(PDEVICE_OBJECT Device, PIRP Irp,
                                        PIO_COMPLETION_ROUTINE Routine, PVOID Context,
                                        BOOLEAN OnSuccess, BOOLEAN OnError, BOOLEAN OnCancel)
{
    IOP_GUARDED_COMPLETION *Guard = MmAllocateForCaller(sizeof(*Guard), "IoUs", CALLER);

    if (!Guard) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Guard = (IOP_GUARDED_COMPLETION){Device, Routine, Context, OnSuccess, OnError, OnCancel};
    ObReferenceObject(Device);
    IoSetCompletionRoutine(Irp, IopCompleteGuarded, Guard, TRUE, TRUE, TRUE);
    return STATUS_SUCCESS;
}

static NTSTATUS NTAPI IopSignalForwarder(PDEVICE_OBJECT Device, PIRP Irp, PVOID Event)
{
    KeSetEvent(Event, IO_NO_INCREMENT, FALSE);
    return STATUS_MORE_PROCESSING_REQUIRED;
}

BOOLEAN NTAPI IoForwardIrpSynchronously(PDEVICE_OBJECT Device, PIRP Irp)
{
    KEVENT Done;

    if (Irp->CurrentLocation <= 1) {
        return FALSE;
    }
    KeInitializeEvent(&Done, NotificationEvent, FALSE);
    IoCopyCurrentIrpStackLocationToNext(Irp);
    IoSetCompletionRoutine(Irp, IopSignalForwarder, &Done, TRUE, TRUE, TRUE);
    if (IoCallDriver(Device, Irp) == STATUS_PENDING) {
        KeWaitForSingleObject(&Done, Executive, KernelMode, FALSE, NULL);
    }
    return TRUE;
}
