/* The last stage of a request: results go to the caller's memory, on the caller's thread. */
#include "fakekernel/io/io.h"

static VOID IopReleaseBuffers(PIRP Irp)
{
    if (Irp->Flags & IRP_BUFFERED_IO) {
        if ((Irp->Flags & IRP_INPUT_OPERATION) && !NT_ERROR(Irp->IoStatus.Status)) {
            RtlCopyMemory(Irp->UserBuffer, Irp->AssociatedIrp.SystemBuffer,
                          Irp->IoStatus.Information);
        }
        if (Irp->Flags & IRP_DEALLOCATE_BUFFER) {
            ExFreePool(Irp->AssociatedIrp.SystemBuffer);
        }
    }
    while (Irp->MdlAddress) {
        PMDL Mdl = Irp->MdlAddress;

        Irp->MdlAddress = Mdl->Next;
        if (Mdl->MdlFlags & MDL_PAGES_LOCKED) {
            MmUnlockPages(Mdl);
        }
        IoFreeMdl(Mdl);
    }
}

/* `File` is set, and referenced along with any event, for a request made through a handle. */
static VOID IopDeliverResult(PIRP Irp, PFILE_OBJECT File)
{
    PKEVENT Event = Irp->UserEvent;

    IopReleaseBuffers(Irp);
    if (Irp->UserIosb) {
        *Irp->UserIosb = Irp->IoStatus;
    }
    if (File) {
        File->FinalStatus = Irp->IoStatus.Status;
    }
    IoFreeIrp(Irp);
    if (Event) {
        KeSetEvent(Event, IO_NO_INCREMENT, FALSE);
    }
    if (File) {
        if (Event) {
            ObDereferenceObject(Event);
        }
        KeSetEvent(&File->Event, IO_NO_INCREMENT, FALSE);
        ObDereferenceObject(File);
    }
}

static VOID NTAPI IopCompleteRequest(PKAPC Apc, PKNORMAL_ROUTINE *NormalRoutine,
                                     PVOID *NormalContext, PVOID *File, PVOID *Unused)
{
    IopDeliverResult(CONTAINING_RECORD(Apc, IRP, Tail.Apc), *File);
}

VOID IopFinishRequest(PIRP Irp)
{
    /* The APC overlays these. */
    PKTHREAD Thread = (PKTHREAD)Irp->Tail.Overlay.Thread;
    PFILE_OBJECT File = Irp->Tail.Overlay.OriginalFileObject;

    if (Thread && (Thread != KeGetCurrentThread() || KeGetCurrentIrql() >= DISPATCH_LEVEL)) {
        KeInitializeApc(&Irp->Tail.Apc, Thread, 0, IopCompleteRequest, NULL, NULL, KernelMode,
                        NULL);
        if (KeInsertQueueApc(&Irp->Tail.Apc, File, NULL, IO_NO_INCREMENT)) {
            return;
        }
    }
    IopDeliverResult(Irp, File);
}
