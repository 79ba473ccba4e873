#include "fakekernel/drivers/function.h"

static VOID IopEndFunction(PDEVICE_OBJECT Device)
{
    IO_FUNCTION *Function = Device->DeviceExtension;

    if (atomic_exchange(&Function->IsGone, TRUE)) {
        return;
    }
    if (Function->Interface.Buffer) {
        IoSetDeviceInterfaceState(&Function->Interface, FALSE);
    }
    Function->OnGone(Device);
}

static VOID IopRemoveFunction(PDEVICE_OBJECT Device)
{
    IO_FUNCTION *Function = Device->DeviceExtension;

    if (Function->OnRemove) {
        Function->OnRemove(Device);
    }
    if (Function->Lower) {
        IoDetachDevice(Function->Lower);
    }
    *Function->Slot = NULL;
    RtlFreeUnicodeString(&Function->Interface);
    IoDeleteDevice(Device);
}

NTSTATUS IoAttachFunction(PDEVICE_OBJECT Device, PDEVICE_OBJECT Pdo, const GUID *Interface)
{
    IO_FUNCTION *Function = Device->DeviceExtension;
    NTSTATUS Status = IoRegisterDeviceInterface(Pdo, Interface, NULL, &Function->Interface);

    if (NT_SUCCESS(Status)) {
        Status = IoAttachDeviceToDeviceStackSafe(Device, Pdo, &Function->Lower);
    }
    if (!NT_SUCCESS(Status)) {
        IopEndFunction(Device);
        IopRemoveFunction(Device);
        return Status;
    }
    *Function->Slot = Pdo;
    Device->Flags = (Device->Flags | DO_POWER_PAGABLE) & ~(ULONG)DO_DEVICE_INITIALIZING;
    return Status;
}

/* Power requests for a device with a paging file may come when nothing can be paged in. */
static VOID IopCountPagingFile(PDEVICE_OBJECT Device, BOOLEAN IsAdded)
{
    IO_FUNCTION *Function = Device->DeviceExtension;

    Function->PagingFiles += IsAdded ? 1 : -(Function->PagingFiles != 0);
    Device->Flags &= ~(ULONG)DO_POWER_PAGABLE;
    Device->Flags |= Function->PagingFiles == 0 ? DO_POWER_PAGABLE : 0;
}

static NTSTATUS IopDispatchFunctionPnp(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION Request = *IoGetCurrentIrpStackLocation(Irp);
    const UCHAR Minor = Request.MinorFunction;
    IO_FUNCTION *Function = Device->DeviceExtension;

    if ((Minor == IRP_MN_QUERY_REMOVE_DEVICE || Minor == IRP_MN_QUERY_STOP_DEVICE) &&
        Function->PagingFiles != 0) {
        return IoCompleteWith(Irp, STATUS_DEVICE_BUSY);
    }
    if (Minor == IRP_MN_SURPRISE_REMOVAL || Minor == IRP_MN_REMOVE_DEVICE) {
        IopEndFunction(Device);
    }
    IoForwardIrpSynchronously(Function->Lower, Irp);

    const NTSTATUS Status = Irp->IoStatus.Status;

    if (Minor == IRP_MN_START_DEVICE && NT_SUCCESS(Status)) {
        IoSetDeviceInterfaceState(&Function->Interface, TRUE);
    } else if (Minor == IRP_MN_DEVICE_USAGE_NOTIFICATION && NT_SUCCESS(Status) &&
               Request.Parameters.UsageNotification.Type == DeviceUsageTypePaging) {
        IopCountPagingFile(Device, Request.Parameters.UsageNotification.InPath);
    }
    IoCompleteWith(Irp, Status);
    if (Minor == IRP_MN_REMOVE_DEVICE) {
        IopRemoveFunction(Device);
    }
    return Status;
}

NTSTATUS NTAPI IoDispatchFunction(PDEVICE_OBJECT Device, PIRP Irp)
{
    if (IoGetCurrentIrpStackLocation(Irp)->MajorFunction == IRP_MJ_PNP) {
        return IopDispatchFunctionPnp(Device, Irp);
    }
    IoSkipCurrentIrpStackLocation(Irp);
    return IoCallDriver(((IO_FUNCTION *)Device->DeviceExtension)->Lower, Irp);
}
