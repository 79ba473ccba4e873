/* Sending a control code to a device or a file system through a handle. */
#include "fakekernel/io/file.h"

static ACCESS_MASK IopRightsOfCode(ULONG Code)
{
    const ULONG AccessShift = 14;

    return (Code >> AccessShift & FILE_READ_ACCESS ? FILE_READ_DATA : 0) |
           (Code >> AccessShift & FILE_WRITE_ACCESS ? FILE_WRITE_DATA : 0);
}

/* A direct buffer is probed as it is locked, and the driver probes those of METHOD_NEITHER. */
static NTSTATUS IopProbeControl(IOP_CONTROL *Control)
{
    const ULONG Method = METHOD_FROM_CTL_CODE(Control->Code);

    if (Method == METHOD_NEITHER) {
        return STATUS_SUCCESS;
    }
    if (!Control->Input) {
        Control->InputSize = 0;
    }
    const NTSTATUS Status = IopProbeInput(Control->Input, Control->InputSize, 1);
    if (!NT_SUCCESS(Status) || Method != METHOD_BUFFERED) {
        return Status;
    }
    if (!Control->Output) {
        Control->OutputSize = 0;
    }
    return ExProbeCallerForWrite(Control->Output, Control->OutputSize, 1);
}

static BOOLEAN IopTryFastControl(const IOP_OPERATION *Operation, const IOP_CONTROL *Control,
                                 PIO_STATUS_BLOCK Result)
{
    const PFAST_IO_DEVICE_CONTROL Routine = IOP_FAST_IO(Operation->Device, FastIoDeviceControl);

    if (!Routine || !IopMayUseFastIo(Operation)) {
        return FALSE;
    }
    const BOOLEAN Done =
        Routine(Operation->File, TRUE, Control->Input, Control->InputSize, Control->Output,
                Control->OutputSize, Control->Code, Result, Operation->Device);
    IopCheckFastIoReturn((PVOID)Routine);
    return Done;
}

static NTSTATUS IopControlFile(IOP_OPERATION *Operation, UCHAR Major, IOP_CONTROL *Control)
{
    NTSTATUS Status = IopProbeControl(Control);
    IO_STATUS_BLOCK Result = {0};

    if (NT_SUCCESS(Status)) {
        Status = IopBeginOperation(Operation, IopRightsOfCode(Control->Code));
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Major == IRP_MJ_DEVICE_CONTROL && IopTryFastControl(Operation, Control, &Result)) {
        return IopAnswerOperation(Operation, Result);
    }
    PIO_STACK_LOCATION Location = IopStartIrp(Operation, Major);
    if (!Location) {
        return IopFailOperation(Operation, STATUS_INSUFFICIENT_RESOURCES);
    }
    Location->Flags = (UCHAR)(Operation->Granted & (FILE_READ_DATA | FILE_WRITE_DATA));
    return IopSendOperation(Operation, IopAttachControl(Operation->Irp, Control));
}

NTSTATUS NTAPI NtDeviceIoControlFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                                     PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, ULONG Code,
                                     PVOID Input, ULONG InputSize, PVOID Output, ULONG OutputSize)
{
    return IopControlFile(&IOP_OVERLAPPED(Handle, Event, ApcRoutine, ApcContext, IoStatus),
                          IRP_MJ_DEVICE_CONTROL,
                          &(IOP_CONTROL){Code, Input, InputSize, Output, OutputSize});
}

NTSTATUS NTAPI NtFsControlFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                               PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, ULONG Code, PVOID Input,
                               ULONG InputSize, PVOID Output, ULONG OutputSize)
{
    return IopControlFile(&IOP_OVERLAPPED(Handle, Event, ApcRoutine, ApcContext, IoStatus),
                          IRP_MJ_FILE_SYSTEM_CONTROL,
                          &(IOP_CONTROL){Code, Input, InputSize, Output, OutputSize});
}

/* A control request's location has the handle's rights to data in its flags. */
NTSTATUS NTAPI IoValidateDeviceIoControlAccess(PIRP Irp, ULONG Required)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);

    if (Required == 0 || (Required & ~(ULONG)(FILE_READ_ACCESS | FILE_WRITE_ACCESS)) ||
        (Location->MajorFunction != IRP_MJ_DEVICE_CONTROL &&
         Location->MajorFunction != IRP_MJ_FILE_SYSTEM_CONTROL)) {
        return STATUS_INVALID_PARAMETER;
    }
    return Irp->RequestorMode == KernelMode || (Location->Flags & Required) == Required
               ? STATUS_SUCCESS
               : STATUS_ACCESS_DENIED;
}
