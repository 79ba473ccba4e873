/* What every service on a file handle does before and after its own part. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/io/file.h"
#include "fakekernel/io/verifier.h"

VOID IopRequirePassiveLevel(VOID)
{
    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        IOP_VIOLATION(IopFileIoAbovePassive, 0, KeGetCurrentIrql(), 0);
    }
}

NTSTATUS IopProbeInput(const VOID *Buffer, ULONG Length, ULONG Alignment)
{
    if (ExGetPreviousMode() == KernelMode) {
        return STATUS_SUCCESS;
    }
    __try {
        ProbeForRead(Buffer, Length, Alignment);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

static BOOLEAN IopIsAlertable(const FILE_OBJECT *File)
{
    return (File->Flags & FO_ALERTABLE_IO) != 0;
}

static VOID IopDropReferences(const IOP_OPERATION *Operation)
{
    if (Operation->Event) {
        ObDereferenceObject(Operation->Event);
    }
    ObDereferenceObject(Operation->File);
}

/* Takes the event and the lock. An alert, or the end of the thread, gives its own status. */
static NTSTATUS IopPrepareFile(IOP_OPERATION *Operation)
{
    PFILE_OBJECT File = Operation->File;

    if (File->CompletionContext && Operation->ApcRoutine) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Operation->EventHandle) {
        const NTSTATUS Status = ObReferenceForCaller(Operation->EventHandle, EVENT_MODIFY_STATE,
                                                     &ExpEventType, (PVOID)&Operation->Event);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
        KeClearEvent(Operation->Event);
    }
    if (!IopIsSynchronous(File) || KeWaitForSingleObject(&File->Lock, Executive, KernelMode, FALSE,
                                                         &(LARGE_INTEGER){0}) == STATUS_SUCCESS) {
        return STATUS_SUCCESS;
    }
    return KeWaitForSingleObject(&File->Lock, Executive, Operation->Mode, IopIsAlertable(File),
                                 NULL) == STATUS_SUCCESS
               ? STATUS_SUCCESS
               : STATUS_CANCELLED;
}

NTSTATUS IopBeginOperation(IOP_OPERATION *Operation, ACCESS_MASK Access)
{
    OBJECT_HANDLE_INFORMATION Information;

    IopRequirePassiveLevel();
    Operation->Mode = ExGetPreviousMode();

    NTSTATUS Status =
        ExProbeCallerForWrite(Operation->IoStatus, sizeof(IO_STATUS_BLOCK), sizeof(ULONG));
    if (NT_SUCCESS(Status)) {
        Status = ObReferenceObjectByHandle(Operation->Handle, Access, &IopFileType, Operation->Mode,
                                           (PVOID *)&Operation->File, &Information);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = IopPrepareFile(Operation);
    if (!NT_SUCCESS(Status)) {
        IopDropReferences(Operation);
        return Status;
    }
    Operation->Granted = Information.GrantedAccess;
    Operation->Device = IoGetRelatedDeviceObject(Operation->File);
    return STATUS_SUCCESS;
}

static VOID IopUnlockFile(PFILE_OBJECT File)
{
    if (IopIsSynchronous(File)) {
        KeSetEvent(&File->Lock, IO_NO_INCREMENT, FALSE);
    }
}

NTSTATUS IopFailOperation(IOP_OPERATION *Operation, NTSTATUS Status)
{
    if (Operation->Irp) {
        IopAbandonRequest(Operation->Irp);
    }
    IopUnlockFile(Operation->File);
    IopDropReferences(Operation);
    return Status;
}

NTSTATUS IopAnswerOperation(IOP_OPERATION *Operation, IO_STATUS_BLOCK Result)
{
    IopCopy(Operation->IoStatus, &Result, sizeof(Result));
    if (Operation->Event) {
        KeSetEvent(Operation->Event, IO_NO_INCREMENT, FALSE);
    }
    return IopFailOperation(Operation, Result.Status);
}

PIO_STACK_LOCATION IopStartIrp(IOP_OPERATION *Operation, UCHAR Major)
{
    PIRP Irp = IopAllocateFileRequest(Operation->File, Operation->Device, Major, Operation->Mode);

    if (!Irp) {
        return NULL;
    }
    Irp->Flags = IRP_DEFER_IO_COMPLETION | (Operation->AlwaysWaits ? IRP_SYNCHRONOUS_API : 0);
    Irp->UserIosb = Operation->IoStatus;
    Irp->UserEvent = Operation->Event;
    Irp->Overlay.AsynchronousParameters.UserApcRoutine = Operation->ApcRoutine;
    Irp->Overlay.AsynchronousParameters.UserApcContext = Operation->ApcContext;
    Operation->Irp = Irp;
    return IoGetNextIrpStackLocation(Irp);
}

/* The IRP takes over the operation's references. */
NTSTATUS IopSendOperation(IOP_OPERATION *Operation, NTSTATUS Built)
{
    PFILE_OBJECT File = Operation->File;
    PIRP Irp = Operation->Irp;
    NTSTATUS Status;

    if (!NT_SUCCESS(Built)) {
        return IopFailOperation(Operation, Built);
    }
    if (!Operation->AlwaysWaits) {
        KeClearEvent(&File->Event);
    }
    if (Operation->AlwaysWaits || IopIsSynchronous(File)) {
        Status = IopCallAndWait(Operation->Device, Irp, IopIsAlertable(File));
        IopUnlockFile(File);
    } else {
        IopTrackRequest(Irp);
        Status = IoCallDriver(Operation->Device, Irp);
        if (Status == STATUS_PENDING) {
            return Status;
        }
    }
    IopDeliverResult(Irp, File);
    return Status;
}

BOOLEAN IopMayUseFastIo(const IOP_OPERATION *Operation)
{
    return !Operation->ApcRoutine && !Operation->File->CompletionContext;
}

VOID IopCheckFastIoReturn(const VOID *Routine)
{
    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        IOP_VIOLATION(IopFastIoChangedIrql, Routine, PASSIVE_LEVEL, KeGetCurrentIrql());
    }
}
