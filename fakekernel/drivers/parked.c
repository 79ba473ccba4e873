#include "fakekernel/drivers/parked.h"

static VOID NTAPI IopCancelParkedRequest(PDEVICE_OBJECT Device, PIRP Irp)
{
    RemoveEntryList(&Irp->Tail.Overlay.ListEntry);
    IoReleaseCancelSpinLock(Irp->CancelIrql);
    IoCompleteWith(Irp, STATUS_CANCELLED);
}

NTSTATUS IoParkRequest(PLIST_ENTRY List, PIRP Irp, KIRQL Irql)
{
    const BOOLEAN IsCancelled = Irp->Cancel;

    Irp->IoStatus.Information = 0;
    if (!IsCancelled) {
        IoMarkIrpPending(Irp);
        IoSetCancelRoutine(Irp, IopCancelParkedRequest);
        InsertTailList(List, &Irp->Tail.Overlay.ListEntry);
    }
    IoReleaseCancelSpinLock(Irql);
    return IsCancelled ? IoCompleteWith(Irp, STATUS_CANCELLED) : STATUS_PENDING;
}

PIRP IoTakeParkedRequest(PLIST_ENTRY List, const FILE_OBJECT *File)
{
    FOR_EACH_ENTRY (IRP, Irp, List, Tail.Overlay.ListEntry) {
        if (!File || IoGetCurrentIrpStackLocation(Irp)->FileObject == File) {
            IoSetCancelRoutine(Irp, NULL);
            RemoveEntryList(&Irp->Tail.Overlay.ListEntry);
            return Irp;
        }
    }
    return NULL;
}

VOID IoFailParkedRequests(PLIST_ENTRY List, const FILE_OBJECT *File, NTSTATUS Status)
{
    for (;;) {
        KIRQL Irql;

        IoAcquireCancelSpinLock(&Irql);
        PIRP Irp = IoTakeParkedRequest(List, File);
        IoReleaseCancelSpinLock(Irql);
        if (!Irp) {
            return;
        }
        IoCompleteWith(Irp, Status);
    }
}
