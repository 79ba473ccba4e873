/* The last stage of a request: results go to the caller's memory, on the caller's thread. */
#include "fakekernel/io/request.h"

static VOID IopCopyOutput(PIRP Irp)
{
    const NTSTATUS Outcome = Irp->IoStatus.Status;

    if ((Irp->Flags & IRP_BUFFERED_IO) && (Irp->Flags & IRP_INPUT_OPERATION) &&
        !NT_ERROR(Outcome) && Outcome != STATUS_VERIFY_REQUIRED) {
        const NTSTATUS Status =
            IopCopy(Irp->UserBuffer, Irp->AssociatedIrp.SystemBuffer, Irp->IoStatus.Information);

        if (!NT_SUCCESS(Status)) {
            Irp->IoStatus.Status = Status;
        }
    }
}

/*
 * The status goes last, since a caller may be watching it. A block that has gone is its own loss.
 */
static VOID IopReportStatus(const IRP *Irp, PFILE_OBJECT File)
{
    if (Irp->UserIosb) {
        IopCopy(&Irp->UserIosb->Information, &Irp->IoStatus.Information, sizeof(ULONG_PTR));
        IopCopy(&Irp->UserIosb->Status, &Irp->IoStatus.Status, sizeof(NTSTATUS));
    }
    if (Irp->UserEvent) {
        KeSetEvent(Irp->UserEvent, IO_NO_INCREMENT, FALSE);
    }
    if (File && ((File->Flags & FO_SYNCHRONOUS_IO) ||
                 (!Irp->UserEvent && !(Irp->Flags & IRP_SYNCHRONOUS_API) &&
                  !(File->Flags & FO_SKIP_SET_EVENT)))) {
        File->FinalStatus = Irp->IoStatus.Status;
        KeSetEvent(&File->Event, IO_NO_INCREMENT, FALSE);
    }
}

static VOID NTAPI IopDiscardCallerApc(PKAPC Apc)
{
    IoFreeIrp(CONTAINING_RECORD(Apc, IRP, Tail.Apc));
}

static VOID NTAPI IopStartCallerApc(PKAPC Apc, PKNORMAL_ROUTINE *NormalRoutine,
                                    PVOID *NormalContext, PVOID *IoStatus, PVOID *Reserved)
{
    IopDiscardCallerApc(Apc);
}

/* Returns whether the IRP has gone on as an APC or as a port's packet. */
static BOOLEAN IopNotifyCaller(PIRP Irp, const FILE_OBJECT *File)
{
    const PIO_APC_ROUTINE Routine = Irp->Overlay.AsynchronousParameters.UserApcRoutine;
    PVOID Context = Irp->Overlay.AsynchronousParameters.UserApcContext;
    IOP_REQUEST *Request = IopRequestOf(Irp);

    if (!Request || !File) {
        return FALSE;
    }
    if (Routine) {
        KeInitializeApc(&Irp->Tail.Apc, Request->Thread, OriginalApcEnvironment, IopStartCallerApc,
                        IopDiscardCallerApc, (PKNORMAL_ROUTINE)(PVOID)Routine, Irp->RequestorMode,
                        Context);
        return KeInsertQueueApc(&Irp->Tail.Apc, Irp->UserIosb, NULL, IO_NO_INCREMENT);
    }
    const IO_COMPLETION_CONTEXT *Binding = File->CompletionContext;
    if (!Binding || !Context ||
        ((File->Flags & FO_SKIP_COMPLETION_PORT) && !Irp->PendingReturned &&
         NT_SUCCESS(Irp->IoStatus.Status))) {
        return FALSE;
    }
    Request->Packet = (IOP_PACKET){
        .Key = Binding->Key, .Context = Context, .IoStatus = Irp->IoStatus, .Block = Irp};
    IopPostPacket(Binding->Port, &Request->Packet);
    return TRUE;
}

VOID IopDeliverResult(PIRP Irp, PFILE_OBJECT File)
{
    /* An error that the sender got at once is reported in no other way. */
    const BOOLEAN Reports = !NT_ERROR(Irp->IoStatus.Status) || Irp->PendingReturned;

    IopCopyOutput(Irp);
    IopFreeBuffers(Irp);
    IopUntrackRequest(Irp);
    if (Reports) {
        IopReportStatus(Irp, File);
    }
    if (File && Irp->UserEvent && !(Irp->Flags & IRP_SYNCHRONOUS_API)) {
        ObDereferenceObject(Irp->UserEvent);
    }
    if (!Reports || !IopNotifyCaller(Irp, File)) {
        IoFreeIrp(Irp);
    }
    if (File) {
        ObDereferenceObject(File);
    }
}

static VOID NTAPI IopCompleteRequest(PKAPC Apc, PKNORMAL_ROUTINE *NormalRoutine,
                                     PVOID *NormalContext, PVOID *File, PVOID *Unused)
{
    IopDeliverResult(CONTAINING_RECORD(Apc, IRP, Tail.Apc), *File);
}

static VOID IopFinishAssociatedIrp(PIRP Irp)
{
    PIRP Master = Irp->AssociatedIrp.MasterIrp;

    IoFreeMdlChain(Irp->MdlAddress);
    IoFreeIrp(Irp);
    if (InterlockedDecrement(&Master->AssociatedIrp.IrpCount) == 0) {
        IoCompleteRequest(Master, IO_NO_INCREMENT);
    }
}

VOID IopFinishRequest(PIRP Irp)
{
    const IOP_REQUEST *Request = IopRequestOf(Irp);

    if (Irp->Flags & IRP_ASSOCIATED_IRP) {
        IopFinishAssociatedIrp(Irp);
        return;
    }
    if (Request && Request->Sender) {
        KeSetEvent(Request->Sender, IO_NO_INCREMENT, FALSE);
        return;
    }
    if (Request && (Irp->Flags & IRP_DEFER_IO_COMPLETION) && !Irp->PendingReturned) {
        return; /* The sender is about to be told, and goes on from here. */
    }
    /* The APC overlays these. */
    PKTHREAD Thread = (PKTHREAD)Irp->Tail.Overlay.Thread;
    PFILE_OBJECT File = Irp->Tail.Overlay.OriginalFileObject;

    if (Thread && (Thread != KeGetCurrentThread() || KeGetCurrentIrql() >= DISPATCH_LEVEL ||
                   Irp->RequestorMode != KernelMode)) {
        KeInitializeApc(&Irp->Tail.Apc, Thread, Irp->ApcEnvironment, IopCompleteRequest, NULL, NULL,
                        KernelMode, NULL);
        if (KeInsertQueueApc(&Irp->Tail.Apc, File, NULL, IO_NO_INCREMENT)) {
            return;
        }
    }
    IopDeliverResult(Irp, File);
}
