/* Driver objects: loading a driver, and unloading it. */
#include "fakekernel/io/io.h"

typedef struct _IO_DRIVER {
    DRIVER_OBJECT Object;
    DRIVER_EXTENSION Extension;
    WCHAR Name[COUNT_OF(L"\\Driver\\") + TRACER_NAME_LENGTH];
} IO_DRIVER;

/* Each device refers to its driver, so the image stays while a request or a work item holds one. */
static VOID IopDeleteDriver(PVOID Object)
{
    MmUnloadImage(((PDRIVER_OBJECT)Object)->DriverSection);
}

static OBJECT_TYPE IopDriverType = {.Delete = IopDeleteDriver, .DeleteMayWait = TRUE};
POBJECT_TYPE IopDriverTypePointer = &IopDriverType; /* exported as IoDriverObjectType */

static PDRIVER_OBJECT IopDrivers[BOOT_MAX_FILES];

static NTSTATUS NTAPI IopInvalidDeviceRequest(PDEVICE_OBJECT Device, PIRP Irp)
{
    Irp->IoStatus.Status = STATUS_INVALID_DEVICE_REQUEST;
    IoCompleteRequest(Irp, IO_NO_INCREMENT);
    return STATUS_INVALID_DEVICE_REQUEST;
}

/* The service is named after the file, less its extension. */
static UNICODE_STRING IopServiceName(PCUNICODE_STRING File)
{
    UNICODE_STRING Service = *File;

    for (SIZE_T Index = 1; Index < File->Length / sizeof(WCHAR); Index++) {
        if (File->Buffer[Index] == L'.') {
            Service.Length = (USHORT)(Index * sizeof(WCHAR));
        }
    }
    return Service;
}

static PDRIVER_OBJECT IopCreateDriver(MM_IMAGE *Image)
{
    static UNICODE_STRING HardwareDatabase =
        RTL_CONSTANT_STRING(L"\\REGISTRY\\MACHINE\\HARDWARE\\DESCRIPTION\\SYSTEM");
    IO_DRIVER *Driver = ObAllocateObject(&IopDriverType, sizeof(*Driver));

    if (!Driver) {
        return NULL;
    }
    PDRIVER_OBJECT Object = &Driver->Object;
    Driver->Extension.DriverObject = Object;
    Driver->Extension.ServiceKeyName = IopServiceName(&Image->BaseName);

    Object->Type = IO_TYPE_DRIVER;
    Object->Size = sizeof(*Object);
    Object->Flags = DRVO_LEGACY_DRIVER;
    Object->DriverStart = Image->Base;
    Object->DriverSize = Image->Size;
    Object->DriverSection = Image;
    Object->DriverExtension = &Driver->Extension;
    Object->HardwareDatabase = &HardwareDatabase;
    Object->DriverInit = (PDRIVER_INITIALIZE)Image->EntryPoint;
    for (ULONG Major = 0; Major <= IRP_MJ_MAXIMUM_FUNCTION; Major++) {
        Object->MajorFunction[Major] = IopInvalidDeviceRequest;
    }
    RtlInitEmptyUnicodeString(&Object->DriverName, Driver->Name, sizeof(Driver->Name));
    RtlAppendUnicodeToString(&Object->DriverName, L"\\Driver\\");
    RtlAppendUnicodeStringToString(&Object->DriverName, &Driver->Extension.ServiceKeyName);
    return Object;
}

static VOID IopCheckIrqlAfter(const VOID *Routine)
{
    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        KeBugCheckEx(IRQL_UNEXPECTED_VALUE, (ULONG_PTR)KeGetCurrentIrql() << 16, (ULONG_PTR)Routine,
                     0, 0);
    }
}

static NTSTATUS IopCallDriverEntry(PDRIVER_OBJECT Driver)
{
    static const WCHAR Services[] = L"\\REGISTRY\\MACHINE\\SYSTEM\\ControlSet001\\Services\\";
    PCUNICODE_STRING Service = &Driver->DriverExtension->ServiceKeyName;
    const USHORT Size = (USHORT)(sizeof(Services) + Service->Length);

    /* The path is freed afterwards, as on Windows, so a driver that keeps it is caught. */
    PUNICODE_STRING Path = MmAllocateZeroed(sizeof(*Path) + Size, "IoRp");
    if (!Path) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    RtlInitEmptyUnicodeString(Path, (PWCHAR)(Path + 1), Size);
    RtlAppendUnicodeToString(Path, Services);
    RtlAppendUnicodeStringToString(Path, Service);

    const NTSTATUS Status = Driver->DriverInit(Driver, Path);
    IopCheckIrqlAfter((PVOID)Driver->DriverInit);
    ExFreePool(Path);
    return Status;
}

NTSTATUS IoLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name)
{
    MM_IMAGE *Image;
    NTSTATUS Status = MmLoadImage(Bytes, Size, File, Name, &Image);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PDRIVER_OBJECT Driver = IopCreateDriver(Image);
    if (!Driver) {
        MmUnloadImage(Image);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Status = IopCallDriverEntry(Driver);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Driver);
        return Status;
    }
    for (PDEVICE_OBJECT Device = Driver->DeviceObject; Device; Device = Device->NextDevice) {
        Device->Flags &= ~(ULONG)DO_DEVICE_INITIALIZING;
    }
    MmDiscardInitSections(Image);
    IopDrivers[File] = Driver;
    return Status;
}

static BOOLEAN IopIsInUse(const DRIVER_OBJECT *Driver)
{
    for (const DEVICE_OBJECT *Device = Driver->DeviceObject; Device; Device = Device->NextDevice) {
        if (Device->ReferenceCount != 0 ||
            (Device->AttachedDevice && Device->AttachedDevice->DriverObject != Driver)) {
            return TRUE;
        }
    }
    return FALSE;
}

VOID IoUnloadDriver(ULONG File)
{
    PDRIVER_OBJECT Driver = IopDrivers[File];

    if (!Driver || !Driver->DriverUnload || IopIsInUse(Driver)) {
        return;
    }
    IopDrivers[File] = NULL;
    Driver->Flags |= DRVO_UNLOAD_INVOKED;
    Driver->DriverUnload(Driver);
    IopCheckIrqlAfter((PVOID)Driver->DriverUnload);

    /* A DPC or a thread that has just signalled its end may still be in the driver's last lines. */
    KeWaitForQuiet(TIME_UNITS_PER_TICK);
    ObDereferenceObject(Driver);
}

PVOID NTAPI IoAllocateErrorLogEntry(PVOID Object, UCHAR Size)
{
    return Size >= sizeof(IO_ERROR_LOG_PACKET) && Size <= ERROR_LOG_MAXIMUM_SIZE
               ? MmAllocateZeroed(Size, "IoEr")
               : NULL;
}

/* The debug output stands in for the event log. */
VOID NTAPI IoWriteErrorLogEntry(PVOID Entry)
{
    const IO_ERROR_LOG_PACKET *Packet = Entry;

    DbgPrint("nt: error log: code 0x%08lx, status 0x%08lx\n", Packet->ErrorCode,
             Packet->FinalStatus);
    ExFreePool(Entry);
}
