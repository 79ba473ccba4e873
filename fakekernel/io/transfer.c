/* Reading, writing and flushing through a handle. */
#include "fakekernel/io/file.h"

typedef struct _IOP_TRANSFER {
    UCHAR Major;
    PVOID Buffer;
    ULONG Length;
    LARGE_INTEGER Offset;
    ULONG Key;
} IOP_TRANSFER;

static const ACCESS_MASK IopWriteRights = FILE_WRITE_DATA | FILE_APPEND_DATA;

static NTSTATUS IopCaptureTransfer(IOP_TRANSFER *Transfer, const LARGE_INTEGER *Offset,
                                   const ULONG *Key)
{
    NTSTATUS Status = Transfer->Major == IRP_MJ_READ
                          ? ExProbeCallerForWrite(Transfer->Buffer, Transfer->Length, 1)
                          : IopProbeInput(Transfer->Buffer, Transfer->Length, 1);

    Transfer->Offset.QuadPart = IoCurrentOffset;
    if (NT_SUCCESS(Status) && Offset) {
        Status = ExCopyFromCaller(&Transfer->Offset, Offset, sizeof(*Offset));
    }
    if (NT_SUCCESS(Status) && Key) {
        Status = ExCopyFromCaller(&Transfer->Key, Key, sizeof(*Key));
    }
    return Status;
}

static BOOLEAN IopIsAligned(const IOP_TRANSFER *Transfer, const DEVICE_OBJECT *Device)
{
    const ULONG Offset = Transfer->Offset.QuadPart < 0 ? 0 : Transfer->Offset.LowPart;

    return !((ULONG_PTR)Transfer->Buffer & Device->AlignmentRequirement) &&
           (Device->SectorSize == 0 ||
            (Transfer->Length % Device->SectorSize == 0 && Offset % Device->SectorSize == 0));
}

/* Settles the offset. As on Windows, even the kernel needs a handle that allows writing. */
static NTSTATUS IopPlaceTransfer(const IOP_OPERATION *Operation, IOP_TRANSFER *Transfer)
{
    const FILE_OBJECT *File = Operation->File;
    const BOOLEAN Writes = Transfer->Major == IRP_MJ_WRITE;
    PLONGLONG Offset = &Transfer->Offset.QuadPart;

    if (Writes && !(Operation->Granted & IopWriteRights)) {
        return STATUS_ACCESS_DENIED;
    }
    if (*Offset == IoCurrentOffset && IopIsSynchronous(File)) {
        *Offset = File->CurrentByteOffset.QuadPart;
    } else if (*Offset == IoCurrentOffset && (File->Flags & (FO_NAMED_PIPE | FO_MAILSLOT))) {
        *Offset = 0;
    }
    if (*Offset < (Writes ? IoEndOfFileOffset : 0)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Writes && (Operation->Granted & IopWriteRights) == FILE_APPEND_DATA) {
        *Offset = IoEndOfFileOffset;
    }
    if (Operation->Mode != KernelMode && (File->Flags & FO_NO_INTERMEDIATE_BUFFERING) &&
        !IopIsAligned(Transfer, Operation->Device)) {
        return STATUS_INVALID_PARAMETER;
    }
    return STATUS_SUCCESS;
}

/* Only for a synchronous file that is cached. After most errors, an IRP has another try. */
static BOOLEAN IopTryFastTransfer(const IOP_OPERATION *Operation, IOP_TRANSFER *Transfer,
                                  PIO_STATUS_BLOCK Result)
{
    PFILE_OBJECT File = Operation->File;
    PDEVICE_OBJECT Device = Operation->Device;
    const PFAST_IO_READ Read = IOP_FAST_IO(Device, FastIoRead);
    const PFAST_IO_READ Routine =
        Transfer->Major == IRP_MJ_READ ? Read : IOP_FAST_IO(Device, FastIoWrite);

    if (!Routine || !File->PrivateCacheMap || !IopIsSynchronous(File) ||
        !IopMayUseFastIo(Operation)) {
        return FALSE;
    }
    const BOOLEAN Done = Routine(File, &Transfer->Offset, Transfer->Length, TRUE, Transfer->Key,
                                 Transfer->Buffer, Result, Device);
    IopCheckFastIoReturn((PVOID)Routine);
    return Done && (!NT_ERROR(Result->Status) || Result->Status == STATUS_END_OF_FILE);
}

static NTSTATUS IopBuildTransfer(IOP_OPERATION *Operation, const IOP_TRANSFER *Transfer)
{
    const ULONG Flags = Operation->File->Flags;
    const BOOLEAN Reads = Transfer->Major == IRP_MJ_READ;
    PIO_STACK_LOCATION Location = IopStartIrp(Operation, Transfer->Major);

    if (!Location) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Location->Parameters.Read.Key = Transfer->Key;
    Location->Flags = !Reads && (Flags & FO_WRITE_THROUGH) ? SL_WRITE_THROUGH : 0;
    Operation->Irp->Flags |= (Reads ? IRP_READ_OPERATION : IRP_WRITE_OPERATION) |
                             (Flags & FO_NO_INTERMEDIATE_BUFFERING ? IRP_NOCACHE : 0);
    return IopAttachTransfer(Operation->Irp, Operation->Device, Transfer->Buffer, Transfer->Length,
                             Transfer->Offset.QuadPart);
}

static NTSTATUS IopReadOrWrite(IOP_OPERATION *Operation, IOP_TRANSFER *Transfer,
                               const LARGE_INTEGER *Offset, const ULONG *Key)
{
    NTSTATUS Status =
        IopBeginOperation(Operation, Transfer->Major == IRP_MJ_READ ? FILE_READ_DATA : 0);
    IO_STATUS_BLOCK Result = {0};

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = IopCaptureTransfer(Transfer, Offset, Key);
    if (NT_SUCCESS(Status)) {
        Status = IopPlaceTransfer(Operation, Transfer);
    }
    if (!NT_SUCCESS(Status)) {
        return IopFailOperation(Operation, Status);
    }
    return IopTryFastTransfer(Operation, Transfer, &Result)
               ? IopAnswerOperation(Operation, Result)
               : IopSendOperation(Operation, IopBuildTransfer(Operation, Transfer));
}

NTSTATUS NTAPI NtReadFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine, PVOID ApcContext,
                          PIO_STATUS_BLOCK IoStatus, PVOID Buffer, ULONG Length,
                          PLARGE_INTEGER Offset, PULONG Key)
{
    return IopReadOrWrite(&IOP_OVERLAPPED(Handle, Event, ApcRoutine, ApcContext, IoStatus),
                          &(IOP_TRANSFER){.Major = IRP_MJ_READ, Buffer, Length}, Offset, Key);
}

NTSTATUS NTAPI NtWriteFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                           PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, PVOID Buffer, ULONG Length,
                           PLARGE_INTEGER Offset, PULONG Key)
{
    return IopReadOrWrite(&IOP_OVERLAPPED(Handle, Event, ApcRoutine, ApcContext, IoStatus),
                          &(IOP_TRANSFER){.Major = IRP_MJ_WRITE, Buffer, Length}, Offset, Key);
}

NTSTATUS NTAPI NtFlushBuffersFile(HANDLE Handle, PIO_STATUS_BLOCK IoStatus)
{
    IOP_OPERATION Operation = IOP_WAITING(Handle, IoStatus);
    NTSTATUS Status = IopBeginOperation(&Operation, 0);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (!(Operation.Granted & IopWriteRights)) {
        Status = STATUS_ACCESS_DENIED;
    } else if (!IopStartIrp(&Operation, IRP_MJ_FLUSH_BUFFERS)) {
        Status = STATUS_INSUFFICIENT_RESOURCES;
    }
    return IopSendOperation(&Operation, Status);
}
