/* IRPs: sending them down, completing them and cancelling them. */
#include "fakekernel/io/io.h"

static KSPIN_LOCK IopCancelLock;

VOID NTAPI IoInitializeIrp(PIRP Irp, USHORT Size, CCHAR StackSize)
{
    RtlZeroMemory(Irp, Size);
    Irp->Type = IO_TYPE_IRP;
    Irp->Size = Size;
    Irp->StackCount = StackSize;
    Irp->CurrentLocation = (CHAR)(StackSize + 1);
    Irp->Tail.Overlay.CurrentStackLocation = (PIO_STACK_LOCATION)(Irp + 1) + StackSize;
    InitializeListHead(&Irp->ThreadListEntry);
}

PIRP NTAPI IoAllocateIrp(CCHAR StackSize, BOOLEAN ChargeQuota)
{
    /* Drivers that have no location of their own do touch the one past the last. Windows has room.
     */
    PIRP Irp = MmAllocateZeroed(IoSizeOfIrp(StackSize + 1), "Irp ");

    if (Irp) {
        IoInitializeIrp(Irp, IoSizeOfIrp(StackSize), StackSize);
    }
    return Irp;
}

VOID NTAPI IoReuseIrp(PIRP Irp, NTSTATUS Status)
{
    IoInitializeIrp(Irp, Irp->Size, Irp->StackCount);
    Irp->IoStatus.Status = Status;
}

static VOID IopRequireLiveIrp(PIRP Irp)
{
    if (!MmIsAddressValid(Irp) || Irp->Type != IO_TYPE_IRP ||
        Irp->CurrentLocation > Irp->StackCount + 1) {
        KeBugCheckEx(MULTIPLE_IRP_COMPLETE_REQUESTS, (ULONG_PTR)Irp, 0, 0, 0);
    }
}

VOID NTAPI IoFreeIrp(PIRP Irp)
{
    Irp->Type = 0;
    ExFreePool(Irp);
}

NTSTATUS FASTCALL IofCallDriver(PDEVICE_OBJECT Device, PIRP Irp)
{
    if (Irp->CurrentLocation <= 1) {
        KeBugCheckEx(NO_MORE_IRP_STACK_LOCATIONS, (ULONG_PTR)Irp, 0, 0, 0);
    }
    IoSetNextIrpStackLocation(Irp);

    PIO_STACK_LOCATION Location = IoGetCurrentIrpStackLocation(Irp);
    Location->DeviceObject = Device;
    return Device->DriverObject->MajorFunction[Location->MajorFunction](Device, Irp);
}

static BOOLEAN IopWantsCompletionCall(const IRP *Irp, UCHAR Control)
{
    return (Control &
            (NT_SUCCESS(Irp->IoStatus.Status) ? SL_INVOKE_ON_SUCCESS : SL_INVOKE_ON_ERROR)) ||
           (Irp->Cancel && (Control & SL_INVOKE_ON_CANCEL));
}

VOID FASTCALL IofCompleteRequest(PIRP Irp, CCHAR PriorityBoost)
{
    IopRequireLiveIrp(Irp);
    if (Irp->CancelRoutine) {
        KeBugCheckEx(CANCEL_STATE_IN_COMPLETED_IRP, (ULONG_PTR)Irp, (ULONG_PTR)Irp->CancelRoutine,
                     0, 0);
    }
    while (Irp->CurrentLocation <= Irp->StackCount) {
        PIO_STACK_LOCATION Finished = IoGetCurrentIrpStackLocation(Irp);
        const UCHAR Control = Finished->Control;

        Finished->Control = 0;
        IoSkipCurrentIrpStackLocation(Irp);
        Irp->PendingReturned = (Control & SL_PENDING_RETURNED) != 0;

        const BOOLEAN HasOwner = Irp->CurrentLocation <= Irp->StackCount;
        if (IopWantsCompletionCall(Irp, Control)) {
            PDEVICE_OBJECT Owner =
                HasOwner ? IoGetCurrentIrpStackLocation(Irp)->DeviceObject : NULL;

            if (Finished->CompletionRoutine(Owner, Irp, Finished->Context) ==
                STATUS_MORE_PROCESSING_REQUIRED) {
                return;
            }
        } else if (Irp->PendingReturned && HasOwner) {
            IoMarkIrpPending(Irp);
        }
    }
    Irp->CurrentLocation++; /* marks it as completed */
    IopFinishRequest(Irp);
}

VOID NTAPI IoAcquireCancelSpinLock(PKIRQL Irql)
{
    KeAcquireSpinLock(&IopCancelLock, Irql);
}

VOID NTAPI IoReleaseCancelSpinLock(KIRQL Irql)
{
    KeReleaseSpinLock(&IopCancelLock, Irql);
}

BOOLEAN NTAPI IoCancelIrp(PIRP Irp)
{
    KIRQL Irql;

    IoAcquireCancelSpinLock(&Irql);
    Irp->Cancel = TRUE;

    const PDRIVER_CANCEL Routine = IoSetCancelRoutine(Irp, NULL);
    if (!Routine) {
        IoReleaseCancelSpinLock(Irql);
        return FALSE;
    }
    Irp->CancelIrql = Irql;
    Routine(IoGetCurrentIrpStackLocation(Irp)->DeviceObject, Irp); /* releases the lock */
    return TRUE;
}
