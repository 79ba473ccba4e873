/* Reading, writing and controlling a device through a handle. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/io/io.h"

typedef struct _IO_TRANSFER {
    PFILE_OBJECT File;
    PDEVICE_OBJECT Device;
    PKEVENT Event;
} IO_TRANSFER;

static BOOLEAN IopIsSynchronous(const FILE_OBJECT *File)
{
    return (File->Flags & FO_SYNCHRONOUS_IO) != 0;
}

static NTSTATUS IopBeginTransfer(IO_TRANSFER *Transfer, HANDLE Handle, HANDLE Event,
                                 PIO_APC_ROUTINE ApcRoutine)
{
    *Transfer = (IO_TRANSFER){0};
    if (ApcRoutine) {
        return STATUS_INVALID_PARAMETER; /* reserved, for drivers */
    }
    NTSTATUS Status = ObReferenceObjectByHandle(Handle, 0, &IopFileType, KernelMode,
                                                (PVOID *)&Transfer->File, NULL);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Event) {
        Status = ObReferenceObjectByHandle(Event, EVENT_MODIFY_STATE, &ExpEventType, KernelMode,
                                           (PVOID *)&Transfer->Event, NULL);
        if (!NT_SUCCESS(Status)) {
            ObDereferenceObject(Transfer->File);
            return Status;
        }
        KeClearEvent(Transfer->Event);
    }
    if (IopIsSynchronous(Transfer->File)) {
        KeWaitForSingleObject(&Transfer->File->Lock, Executive, KernelMode, FALSE, NULL);
    }
    KeClearEvent(&Transfer->File->Event);
    Transfer->Device = IoGetRelatedDeviceObject(Transfer->File);
    return STATUS_SUCCESS;
}

/* `Irp` is NULL if it could not be built. */
static NTSTATUS IopEndTransfer(const IO_TRANSFER *Transfer, PIRP Irp, PIO_STATUS_BLOCK IoStatus)
{
    PFILE_OBJECT File = Transfer->File;
    NTSTATUS Status = STATUS_INSUFFICIENT_RESOURCES;

    if (Irp) {
        /* IopDeliverResult drops this reference, and the one to the event. */
        ObReferenceObject(File);
        Irp->Tail.Overlay.OriginalFileObject = File;
        IoGetNextIrpStackLocation(Irp)->FileObject = File;
        Status = IopIsSynchronous(File)
                     ? IopCallAndWait(Transfer->Device, Irp, &File->Event, IoStatus)
                     : IoCallDriver(Transfer->Device, Irp);
    } else if (Transfer->Event) {
        ObDereferenceObject(Transfer->Event);
    }
    if (IopIsSynchronous(File)) {
        KeSetEvent(&File->Lock, IO_NO_INCREMENT, FALSE);
    }
    ObDereferenceObject(File);
    return Status;
}

static NTSTATUS IopReadOrWrite(ULONG Major, HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                               PIO_STATUS_BLOCK IoStatus, PVOID Buffer, ULONG Length,
                               PLARGE_INTEGER Offset)
{
    IO_TRANSFER Transfer;
    const NTSTATUS Status = IopBeginTransfer(&Transfer, Handle, Event, ApcRoutine);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (!Offset || (Offset->HighPart == -1 && Offset->LowPart == FILE_USE_FILE_POINTER_POSITION)) {
        Offset = &Transfer.File->CurrentByteOffset;
    }
    return IopEndTransfer(&Transfer,
                          IoBuildSynchronousFsdRequest(Major, Transfer.Device, Buffer, Length,
                                                       Offset, Transfer.Event, IoStatus),
                          IoStatus);
}

NTSTATUS NTAPI NtReadFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine, PVOID ApcContext,
                          PIO_STATUS_BLOCK IoStatus, PVOID Buffer, ULONG Length,
                          PLARGE_INTEGER Offset, PULONG Key)
{
    return IopReadOrWrite(IRP_MJ_READ, Handle, Event, ApcRoutine, IoStatus, Buffer, Length, Offset);
}

NTSTATUS NTAPI NtWriteFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                           PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, PVOID Buffer, ULONG Length,
                           PLARGE_INTEGER Offset, PULONG Key)
{
    return IopReadOrWrite(IRP_MJ_WRITE, Handle, Event, ApcRoutine, IoStatus, Buffer, Length,
                          Offset);
}

NTSTATUS NTAPI NtDeviceIoControlFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                                     PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, ULONG Code,
                                     PVOID Input, ULONG InputSize, PVOID Output, ULONG OutputSize)
{
    IO_TRANSFER Transfer;
    const NTSTATUS Status = IopBeginTransfer(&Transfer, Handle, Event, ApcRoutine);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    return IopEndTransfer(&Transfer,
                          IoBuildDeviceIoControlRequest(Code, Transfer.Device, Input, InputSize,
                                                        Output, OutputSize, FALSE, Transfer.Event,
                                                        IoStatus),
                          IoStatus);
}
