/* Building IRPs, with their buffers, for drivers and for the Zw functions. */
#include "fakekernel/io/io.h"

static PIRP IopAllocateRequest(PDEVICE_OBJECT Device, UCHAR Major, PIO_STATUS_BLOCK IoStatus)
{
    PIRP Irp = IoAllocateIrp(Device->StackSize, FALSE);

    if (Irp) {
        Irp->UserIosb = IoStatus;
        Irp->Tail.Overlay.Thread = PsGetCurrentThread();
        IoGetNextIrpStackLocation(Irp)->MajorFunction = Major;
    }
    return Irp;
}

/* A system buffer of `Size` bytes, which starts as `Input` and is copied to `Output` at the end. */
static BOOLEAN IopAttachSystemBuffer(PIRP Irp, ULONG Size, const VOID *Input, ULONG InputSize,
                                     PVOID Output)
{
    if (Size == 0) {
        return TRUE;
    }
    Irp->AssociatedIrp.SystemBuffer = ExAllocatePoolWithTag(NonPagedPoolNx, Size, POOL_TAG("IoSB"));
    if (!Irp->AssociatedIrp.SystemBuffer) {
        return FALSE;
    }
    if (Input) {
        RtlCopyMemory(Irp->AssociatedIrp.SystemBuffer, Input, InputSize);
    }
    Irp->Flags |= IRP_BUFFERED_IO | IRP_DEALLOCATE_BUFFER | (Output ? IRP_INPUT_OPERATION : 0);
    return TRUE;
}

static BOOLEAN IopAttachMdl(PIRP Irp, PVOID Buffer, ULONG Size, LOCK_OPERATION Operation)
{
    if (!Buffer || Size == 0) {
        return TRUE;
    }
    if (!IoAllocateMdl(Buffer, Size, FALSE, FALSE, Irp)) {
        return FALSE;
    }
    __try {
        MmProbeAndLockPages(Irp->MdlAddress, KernelMode, Operation);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        IoFreeMdl(Irp->MdlAddress);
        return FALSE;
    }
    return TRUE;
}

static PIRP IopAbandonRequest(PIRP Irp)
{
    if (Irp->Flags & IRP_DEALLOCATE_BUFFER) {
        ExFreePool(Irp->AssociatedIrp.SystemBuffer);
    }
    IoFreeIrp(Irp);
    return NULL;
}

PIRP NTAPI IoBuildAsynchronousFsdRequest(ULONG Major, PDEVICE_OBJECT Device, PVOID Buffer,
                                         ULONG Length, PLARGE_INTEGER Offset,
                                         PIO_STATUS_BLOCK IoStatus)
{
    PIRP Irp = IopAllocateRequest(Device, (UCHAR)Major, IoStatus);
    const BOOLEAN Reads = Major == IRP_MJ_READ;
    BOOLEAN Attached = TRUE;

    if (!Irp || (!Reads && Major != IRP_MJ_WRITE)) {
        return Irp;
    }
    /* The parameters of a read and of a write have one layout. */
    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);
    Location->Parameters.Read.Length = Length;
    Location->Parameters.Read.ByteOffset.QuadPart = Offset ? Offset->QuadPart : 0;
    Irp->UserBuffer = Buffer;
    if (Device->Flags & DO_BUFFERED_IO) {
        Attached = IopAttachSystemBuffer(Irp, Length, Reads ? NULL : Buffer, Length,
                                         Reads ? Buffer : NULL);
    } else if (Device->Flags & DO_DIRECT_IO) {
        Attached = IopAttachMdl(Irp, Buffer, Length, Reads ? IoWriteAccess : IoReadAccess);
    }
    return Attached ? Irp : IopAbandonRequest(Irp);
}

PIRP NTAPI IoBuildSynchronousFsdRequest(ULONG Major, PDEVICE_OBJECT Device, PVOID Buffer,
                                        ULONG Length, PLARGE_INTEGER Offset, PKEVENT Event,
                                        PIO_STATUS_BLOCK IoStatus)
{
    PIRP Irp = IoBuildAsynchronousFsdRequest(Major, Device, Buffer, Length, Offset, IoStatus);

    if (Irp) {
        Irp->UserEvent = Event;
    }
    return Irp;
}

PIRP NTAPI IoBuildDeviceIoControlRequest(ULONG Code, PDEVICE_OBJECT Device, PVOID Input,
                                         ULONG InputSize, PVOID Output, ULONG OutputSize,
                                         BOOLEAN Internal, PKEVENT Event, PIO_STATUS_BLOCK IoStatus)
{
    const ULONG Method = METHOD_FROM_CTL_CODE(Code);
    PIRP Irp = IopAllocateRequest(
        Device, Internal ? IRP_MJ_INTERNAL_DEVICE_CONTROL : IRP_MJ_DEVICE_CONTROL, IoStatus);
    BOOLEAN Attached = TRUE;

    if (!Irp) {
        return NULL;
    }
    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);
    Location->Parameters.DeviceIoControl.IoControlCode = Code;
    Location->Parameters.DeviceIoControl.InputBufferLength = InputSize;
    Location->Parameters.DeviceIoControl.OutputBufferLength = OutputSize;
    Irp->UserEvent = Event;
    Irp->UserBuffer = Output;

    if (Method == METHOD_NEITHER) {
        Location->Parameters.DeviceIoControl.Type3InputBuffer = Input;
    } else if (Method == METHOD_BUFFERED) {
        Attached = IopAttachSystemBuffer(Irp, max(InputSize, OutputSize), Input, InputSize, Output);
    } else {
        Attached = IopAttachSystemBuffer(Irp, InputSize, Input, InputSize, NULL) &&
                   IopAttachMdl(Irp, Output, OutputSize,
                                Method == METHOD_IN_DIRECT ? IoReadAccess : IoWriteAccess);
    }
    return Attached ? Irp : IopAbandonRequest(Irp);
}

NTSTATUS IopCallAndWait(PDEVICE_OBJECT Device, PIRP Irp, PKEVENT Event,
                        const IO_STATUS_BLOCK *IoStatus)
{
    const NTSTATUS Status = IoCallDriver(Device, Irp);

    if (Status != STATUS_PENDING) {
        return Status;
    }
    KeWaitForSingleObject(Event, Executive, KernelMode, FALSE, NULL);
    return IoStatus->Status;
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
    IopCallAndWait(Device, Irp, &Done, &Irp->IoStatus);
    return TRUE;
}
