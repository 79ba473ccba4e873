/* The root bus, whose devices exist because the run or a driver says so. They use no hardware. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/pnp.h"

/* The extension of a physical device object. */
typedef struct _ROOT_DEVICE {
    UNICODE_STRING Path; /* ROOT\SERVICE\0000 */
    UNICODE_STRING HardwareId;
} ROOT_DEVICE;

static PDRIVER_OBJECT RootBusDriver;

/* Two NULs end it, so that it also serves as a list of one. */
static NTSTATUS RootBusReturnText(PIRP Irp, UNICODE_STRING Text)
{
    PVOID Copy = MmAllocateZeroed(Text.Length + 2 * sizeof(WCHAR), "RbId");

    if (!Copy) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    RtlCopyMemory(Copy, Text.Buffer, Text.Length);
    Irp->IoStatus.Information = (ULONG_PTR)Copy;
    return STATUS_SUCCESS;
}

static UNICODE_STRING RootBusDeviceId(const ROOT_DEVICE *Device)
{
    UNICODE_STRING Id = Device->Path;

    Id.Length -= IoLastComponent(&Id).Length + sizeof(WCHAR);
    return Id;
}

static NTSTATUS RootBusQueryId(const ROOT_DEVICE *Device, PIRP Irp, BUS_QUERY_ID_TYPE Type)
{
    switch (Type) {
    case BusQueryDeviceID:
        return RootBusReturnText(Irp, RootBusDeviceId(Device));
    case BusQueryInstanceID:
        return RootBusReturnText(Irp, IoLastComponent(&Device->Path));
    case BusQueryHardwareIDs:
        return RootBusReturnText(Irp, Device->HardwareId);
    default:
        return Irp->IoStatus.Status;
    }
}

static NTSTATUS RootBusQueryCapabilities(PDEVICE_CAPABILITIES Capabilities)
{
    Capabilities->UniqueID = TRUE;
    for (ULONG State = PowerSystemWorking; State < PowerSystemMaximum; State++) {
        Capabilities->DeviceState[State] =
            State == PowerSystemWorking ? PowerDeviceD0 : PowerDeviceD3;
    }
    return STATUS_SUCCESS;
}

static NTSTATUS RootBusReturnSelf(PDEVICE_OBJECT Pdo, PIRP Irp)
{
    PDEVICE_RELATIONS Relations = MmAllocateZeroed(sizeof(*Relations), "RbRl");

    if (!Relations) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    ObReferenceObject(Pdo);
    *Relations = (DEVICE_RELATIONS){1, {Pdo}};
    Irp->IoStatus.Information = (ULONG_PTR)Relations;
    return STATUS_SUCCESS;
}

static NTSTATUS RootBusAnswer(PDEVICE_OBJECT Pdo, PIRP Irp, const IO_STACK_LOCATION *Location)
{
    const ROOT_DEVICE *Device = Pdo->DeviceExtension;
    const UNICODE_STRING Id = RootBusDeviceId(Device);

    switch (Location->MinorFunction) {
    case IRP_MN_START_DEVICE:
    case IRP_MN_QUERY_STOP_DEVICE:
    case IRP_MN_CANCEL_STOP_DEVICE:
    case IRP_MN_STOP_DEVICE:
    case IRP_MN_QUERY_REMOVE_DEVICE:
    case IRP_MN_CANCEL_REMOVE_DEVICE:
    case IRP_MN_SURPRISE_REMOVAL:
    case IRP_MN_REMOVE_DEVICE:
    case IRP_MN_QUERY_RESOURCES:
    case IRP_MN_QUERY_RESOURCE_REQUIREMENTS:
    case IRP_MN_DEVICE_USAGE_NOTIFICATION:
        return STATUS_SUCCESS;
    case IRP_MN_QUERY_ID:
        return RootBusQueryId(Device, Irp, Location->Parameters.QueryId.IdType);
    case IRP_MN_QUERY_CAPABILITIES:
        return RootBusQueryCapabilities(Location->Parameters.DeviceCapabilities.Capabilities);
    case IRP_MN_QUERY_DEVICE_TEXT:
        return Location->Parameters.QueryDeviceText.DeviceTextType == DeviceTextDescription
                   ? RootBusReturnText(Irp, IoLastComponent(&Id))
                   : Irp->IoStatus.Status;
    case IRP_MN_QUERY_DEVICE_RELATIONS:
        return Location->Parameters.QueryDeviceRelations.Type == TargetDeviceRelation
                   ? RootBusReturnSelf(Pdo, Irp)
                   : Irp->IoStatus.Status;
    default:
        return Irp->IoStatus.Status;
    }
}

/* At the bottom of a stack, what is not understood is completed with the status that it has. */
static NTSTATUS NTAPI RootBusDispatch(PDEVICE_OBJECT Pdo, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);
    const UCHAR Minor = Location->MinorFunction;

    if (IopStateOf(Pdo)->Deleted) {
        return IoCompleteWith(Irp, STATUS_NO_SUCH_DEVICE);
    }
    if (Location->MajorFunction == IRP_MJ_PNP) {
        return IoCompleteWith(Irp, RootBusAnswer(Pdo, Irp, Location));
    }
    const BOOLEAN IsPowerChange = Location->MajorFunction == IRP_MJ_POWER &&
                                  (Minor == IRP_MN_SET_POWER || Minor == IRP_MN_QUERY_POWER);
    return IoCompleteWith(Irp, IsPowerChange ? STATUS_SUCCESS : Irp->IoStatus.Status);
}

static NTSTATUS NTAPI RootBusDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    Driver->MajorFunction[IRP_MJ_PNP] = RootBusDispatch;
    Driver->MajorFunction[IRP_MJ_POWER] = RootBusDispatch;
    Driver->MajorFunction[IRP_MJ_SYSTEM_CONTROL] = RootBusDispatch;
    RootBusDriver = Driver;
    return STATUS_SUCCESS;
}

/* The lowest free number, so that a device that is added again finds its old registry key. */
static NTSTATUS RootBusNameDevice(ROOT_DEVICE *Device, PCUNICODE_STRING Service,
                                  PCUNICODE_STRING HardwareId)
{
    NTSTATUS Status;
    ULONG Number = 0;

    do {
        RtlFreeUnicodeString(&Device->Path);
        Status = IoFormatString(&Device->Path, L"ROOT\\%wZ\\%04lu", Service, Number++);
    } while (NT_SUCCESS(Status) && PnpFindNode(&Device->Path));
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RtlUpcaseUnicodeString(&Device->Path, &Device->Path, FALSE);
    return HardwareId ? ObJoinNames(&Device->HardwareId, HardwareId, NULL)
                      : IoFormatString(&Device->HardwareId, L"ROOT\\%wZ", Service);
}

NTSTATUS RootBusCreateDevice(PCUNICODE_STRING Service, PCUNICODE_STRING HardwareId,
                             PDEVICE_OBJECT *Pdo)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Driver\\PnpManager");
    NTSTATUS Status = RootBusDriver ? STATUS_SUCCESS : IoCreateDriver(&Name, RootBusDriverEntry);

    if (NT_SUCCESS(Status)) {
        Status = IoCreateDevice(RootBusDriver, sizeof(ROOT_DEVICE), NULL, FILE_DEVICE_CONTROLLER,
                                FILE_AUTOGENERATED_DEVICE_NAME, FALSE, Pdo);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    (*Pdo)->Flags = ((*Pdo)->Flags & ~(ULONG)DO_DEVICE_INITIALIZING) | DO_POWER_PAGABLE;
    Status = RootBusNameDevice((*Pdo)->DeviceExtension, Service, HardwareId);
    if (!NT_SUCCESS(Status)) {
        RootBusDeleteDevice(*Pdo);
    }
    return Status;
}

VOID RootBusDeleteDevice(PDEVICE_OBJECT Pdo)
{
    ROOT_DEVICE Device = *(ROOT_DEVICE *)Pdo->DeviceExtension;

    IoDeleteDevice(Pdo);
    RtlFreeUnicodeString(&Device.Path);
    RtlFreeUnicodeString(&Device.HardwareId);
}
