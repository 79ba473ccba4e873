/* Building requests, for drivers and for the I/O manager itself, and sending them. */
#include "fakekernel/io/request.h"

#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

PIRP IopAllocateFileRequest(PFILE_OBJECT File, const DEVICE_OBJECT *Device, UCHAR Major,
                            KPROCESSOR_MODE Mode)
{
    PIRP Irp = IopAllocateRequest(Device, Major, Mode);

    if (Irp) {
        Irp->Tail.Overlay.OriginalFileObject = File;
        IoGetNextIrpStackLocation(Irp)->FileObject = File;
    }
    return Irp;
}

VOID IopAbandonRequest(PIRP Irp)
{
    IopFreeBuffers(Irp);
    IoFreeIrp(Irp);
}

NTSTATUS IopCallAndWait(PDEVICE_OBJECT Device, PIRP Irp, BOOLEAN Alertable)
{
    const KPROCESSOR_MODE Mode = Irp->RequestorMode;
    KEVENT Done;

    KeInitializeEvent(&Done, NotificationEvent, FALSE);
    IopRequestOf(Irp)->Sender = &Done;
    IopTrackRequest(Irp);

    const NTSTATUS Status = IoCallDriver(Device, Irp);
    if (Status != STATUS_PENDING && KeReadStateEvent(&Done)) {
        return Status;
    }
    /* An alert, or the end of the thread, cancels the request. */
    if (KeWaitForSingleObject(&Done, Executive, Mode, Alertable, NULL) != STATUS_SUCCESS) {
        IoCancelIrp(Irp);
        KeWaitForSingleObject(&Done, Executive, KernelMode, FALSE, NULL);
    }
    return Irp->IoStatus.Status;
}

NTSTATUS IopSendRequest(PDEVICE_OBJECT Device, PIRP Irp, PULONG_PTR Information)
{
    const NTSTATUS Status = IopCallAndWait(Device, Irp, FALSE);

    if (Information) {
        *Information = Irp->IoStatus.Information;
    }
    IopDeliverResult(Irp, NULL);
    return Status;
}

NTSTATUS IopSendToStack(PDEVICE_OBJECT Device, const IO_STACK_LOCATION *Template,
                        PULONG_PTR Information)
{
    PDEVICE_OBJECT Top = IoGetAttachedDeviceReference(Device);
    PIRP Irp = IopAllocateRequest(Top, Template->MajorFunction, KernelMode);
    NTSTATUS Status = STATUS_INSUFFICIENT_RESOURCES;

    if (Irp) {
        *IoGetNextIrpStackLocation(Irp) = *Template;
        Irp->IoStatus.Status = STATUS_NOT_SUPPORTED;
        Status = IopSendRequest(Top, Irp, Information);
    }
    ObDereferenceObject(Top);
    return Status;
}

static PIRP IopStartBuilding(const DEVICE_OBJECT *Device, UCHAR Major, PIO_STATUS_BLOCK IoStatus,
                             const VOID *Caller)
{
    PIRP Irp = MmShouldFailRequest(Caller) ? NULL : IopAllocateRequest(Device, Major, KernelMode);

    if (Irp) {
        Irp->UserIosb = IoStatus;
    }
    return Irp;
}

static PIRP IopFinishBuilding(PIRP Irp, NTSTATUS Status, IOP_VIOLATION Violation,
                              PDEVICE_OBJECT Device, ULONG Code)
{
    if (NT_SUCCESS(Status)) {
        return Irp;
    }
    if (Status != STATUS_INSUFFICIENT_RESOURCES) {
        IOP_VIOLATION(Violation, Device, Code, (ULONG)Status);
    }
    IopAbandonRequest(Irp);
    return NULL;
}

static PIRP IopTieToThread(PIRP Irp, PKEVENT Event)
{
    if (Irp) {
        Irp->UserEvent = Event;
        IopTrackRequest(Irp);
    }
    return Irp;
}

static PIRP IopBuildFsdRequest(ULONG Major, PDEVICE_OBJECT Device, PVOID Buffer, ULONG Length,
                               const LARGE_INTEGER *Offset, PIO_STATUS_BLOCK IoStatus,
                               const VOID *Caller)
{
    PIRP Irp = IopStartBuilding(Device, (UCHAR)Major, IoStatus, Caller);

    if (!Irp || (Major != IRP_MJ_READ && Major != IRP_MJ_WRITE)) {
        return Irp;
    }
    return IopFinishBuilding(
        Irp, IopAttachTransfer(Irp, Device, Buffer, Length, Offset ? Offset->QuadPart : 0),
        IopBadTransferBuffer, Device, Major);
}

PIRP NTAPI IoBuildAsynchronousFsdRequest(ULONG Major, PDEVICE_OBJECT Device, PVOID Buffer,
                                         ULONG Length, PLARGE_INTEGER Offset,
                                         PIO_STATUS_BLOCK IoStatus)
{
    return IopBuildFsdRequest(Major, Device, Buffer, Length, Offset, IoStatus, CALLER);
}

PIRP NTAPI IoBuildSynchronousFsdRequest(ULONG Major, PDEVICE_OBJECT Device, PVOID Buffer,
                                        ULONG Length, PLARGE_INTEGER Offset, PKEVENT Event,
                                        PIO_STATUS_BLOCK IoStatus)
{
    return IopTieToThread(
        IopBuildFsdRequest(Major, Device, Buffer, Length, Offset, IoStatus, CALLER), Event);
}

PIRP NTAPI IoBuildDeviceIoControlRequest(ULONG Code, PDEVICE_OBJECT Device, PVOID Input,
                                         ULONG InputSize, PVOID Output, ULONG OutputSize,
                                         BOOLEAN Internal, PKEVENT Event, PIO_STATUS_BLOCK IoStatus)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, IopRuleIrqlIoPassive1, Device);

    const IOP_CONTROL Control = {Code, Input, InputSize, Output, OutputSize};
    PIRP Irp =
        IopStartBuilding(Device, Internal ? IRP_MJ_INTERNAL_DEVICE_CONTROL : IRP_MJ_DEVICE_CONTROL,
                         IoStatus, CALLER);

    if (!Irp) {
        return NULL;
    }
    return IopTieToThread(
        IopFinishBuilding(Irp, IopAttachControl(Irp, &Control), IopBadControlBuffer, Device, Code),
        Event);
}
