/* Driver objects, and starting a driver. */
#include "fakekernel/io/keys.h"
#include "fakekernel/io/pnp.h"
#include "fakekernel/trace/trace.h"

STATIC_LIST(IopLoadedDrivers);
static const UNICODE_STRING IopDriverFolder = RTL_CONSTANT_STRING(L"\\Driver\\");

/* Each device refers to its driver, so the image stays while a request or a work item holds one. */
static VOID IopFreeDriver(PVOID Object)
{
    IOP_DRIVER *Driver = Object;

    IopFreeClientExtensions(Driver);
    RtlFreeUnicodeString(&Driver->Object.DriverName);
    if (Driver->Image) {
        MmUnloadImage(Driver->Image);
    }
}

OBJECT_TYPE IopDriverType = {
    .Self = &IopDriverType,
    .Name = L"Driver",
    .Mapping = IOP_FILE_MAPPING,
    .ValidAccess = FILE_ALL_ACCESS,
    .DeleteMayWait = TRUE,
    .Delete = IopFreeDriver,
};
POBJECT_TYPE IopDriverTypePointer = &IopDriverType; /* exported as IoDriverObjectType */

static NTSTATUS NTAPI IopInvalidDeviceRequest(PDEVICE_OBJECT Device, PIRP Irp)
{
    return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
}

/* A built-in driver gives its name up, so that anyone may call a driver null.sys. */
static NTSTATUS IopNameDriver(PDRIVER_OBJECT Driver, BOOLEAN FromFile)
{
    NTSTATUS Status = ObInsertName(Driver, &Driver->DriverName);
    PDRIVER_OBJECT Other;

    if (Status != STATUS_OBJECT_NAME_COLLISION || !FromFile) {
        return Status;
    }
    Status = STATUS_IMAGE_ALREADY_LOADED;
    if (NT_SUCCESS(ObReferenceObjectByName(&Driver->DriverName, 0, NULL, 0, &IopDriverType,
                                           KernelMode, NULL, (PVOID *)&Other))) {
        if (Other->DriverStart == MmKernelImage()->Base) {
            ObRemoveName(Other);
            Status = ObInsertName(Driver, &Driver->DriverName);
        }
        ObDereferenceObject(Other);
    }
    return Status;
}

static NTSTATUS IopCreateDriver(PCUNICODE_STRING Folder, PCUNICODE_STRING Name, IOP_DRIVER **Result)
{
    static UNICODE_STRING HardwareDatabase =
        RTL_CONSTANT_STRING(L"\\REGISTRY\\MACHINE\\HARDWARE\\DESCRIPTION\\SYSTEM");
    IOP_DRIVER *Driver = ObAllocateObject(&IopDriverType, sizeof(*Driver));

    if (!Driver) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    PDRIVER_OBJECT Object = &Driver->Object;
    Object->Type = IO_TYPE_DRIVER;
    Object->Size = sizeof(*Object);
    Object->DriverExtension = &Driver->Extension;
    Object->HardwareDatabase = &HardwareDatabase;
    Driver->Extension.DriverObject = Object;
    InitializeListHead(&Driver->Link);
    for (ULONG Major = 0; Major <= IRP_MJ_MAXIMUM_FUNCTION; Major++) {
        Object->MajorFunction[Major] = IopInvalidDeviceRequest;
    }
    NTSTATUS Status = ObJoinNames(&Object->DriverName, Folder, Name);
    if (NT_SUCCESS(Status)) {
        Driver->Extension.ServiceKeyName =
            IoSkipCharacters(&Object->DriverName, Folder->Length / sizeof(WCHAR));
        if (Folder->Length != 0) {
            /* The host's file names may hold anything. */
            IoFlattenName(Driver->Extension.ServiceKeyName);
        }
        Status = IopNameDriver(Object, Folder->Length != 0);
    }
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Driver);
        return Status;
    }
    *Result = Driver;
    return STATUS_SUCCESS;
}

VOID NTAPI IoDeleteDriver(PDRIVER_OBJECT Driver)
{
    ObRemoveName(Driver);
    ObDereferenceObject(Driver);
}

/* IoCreateDriver runs in its caller's thread, which may be in a critical region of its own. */
VOID IopCheckThreadAfter(const IOP_DRIVER *Driver, const VOID *Routine)
{
    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        KeBugCheckEx(IRQL_UNEXPECTED_VALUE, (ULONG_PTR)KeGetCurrentIrql() << 16, (ULONG_PTR)Routine,
                     0, 0);
    }
    if (Driver->Image) {
        KiCheckServiceReturn(Routine);
    }
}

static NTSTATUS IopStartDriver(IOP_DRIVER *Driver, const MM_IMAGE *Image,
                               PDRIVER_INITIALIZE Initialize, PUNICODE_STRING RegistryPath)
{
    PDRIVER_OBJECT Object = &Driver->Object;

    Object->DriverStart = Image ? Image->Base : NULL;
    Object->DriverSize = Image ? Image->Size : 0;
    Object->DriverInit = Initialize;

    const NTSTATUS Status = Initialize(Object, RegistryPath);
    IopCheckThreadAfter(Driver, (PVOID)Initialize);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Object->Flags |= DRVO_INITIALIZED | (Driver->Extension.AddDevice ? 0 : DRVO_LEGACY_DRIVER);
    for (PDEVICE_OBJECT Device = Object->DeviceObject; Device; Device = Device->NextDevice) {
        Device->Flags &= ~(ULONG)DO_DEVICE_INITIALIZING;
    }
    while (Driver->Reinitialize) {
        const PDRIVER_REINITIALIZE Routine = Driver->Reinitialize;

        Driver->Reinitialize = NULL;
        Routine(Object, Driver->ReinitializeContext, ++Driver->Extension.Count);
        IopCheckThreadAfter(Driver, (PVOID)Routine);
    }
    Driver->Stage = IopDriverRunning;
    if (Driver->ReportsRootDevice) {
        PnpReportRootDevice(Driver);
    }
    return Status;
}

VOID NTAPI IoRegisterDriverReinitialization(PDRIVER_OBJECT Object, PDRIVER_REINITIALIZE Routine,
                                            PVOID Context)
{
    IOP_DRIVER *Driver = (IOP_DRIVER *)Object;

    Driver->Reinitialize = Routine;
    Driver->ReinitializeContext = Context;
}

NTSTATUS NTAPI IoCreateDriver(PUNICODE_STRING Name, PDRIVER_INITIALIZE Initialize)
{
    static _Atomic ULONG LastNumber;
    UNICODE_STRING Numbered = {0};
    IOP_DRIVER *Driver;
    NTSTATUS Status =
        Name ? STATUS_SUCCESS : IoFormatString(&Numbered, L"\\Driver\\%08lx", ++LastNumber);

    if (NT_SUCCESS(Status)) {
        Status = IopCreateDriver(&(UNICODE_STRING){0}, Name ? Name : &Numbered, &Driver);
    }
    RtlFreeUnicodeString(&Numbered);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Driver->Object.Flags = DRVO_BUILTIN_DRIVER;
    Status = IopStartDriver(Driver, MmFindImage((PVOID)Initialize), Initialize, NULL);
    if (!NT_SUCCESS(Status)) {
        IoDeleteDriver(&Driver->Object);
    }
    return Status;
}

/* The path is freed afterwards, as on Windows, so a driver that keeps it is caught. */
static NTSTATUS IopCallDriverEntry(IOP_DRIVER *Driver)
{
    PUNICODE_STRING Path = MmAllocateZeroed(sizeof(*Path), "IoRp");

    if (!Path) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status =
        IopRegisterService(&Driver->Extension.ServiceKeyName, &Driver->Image->FullName, Path);
    if (NT_SUCCESS(Status)) {
        Status = IopStartDriver(Driver, Driver->Image,
                                (PDRIVER_INITIALIZE)Driver->Image->EntryPoint, Path);
    }
    RtlFreeUnicodeString(Path);
    ExFreePool(Path);
    return Status;
}

NTSTATUS IopLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING FileName,
                       PCUNICODE_STRING Service)
{
    IOP_DRIVER *Driver;
    NTSTATUS Status = IopCreateDriver(&IopDriverFolder, Service, &Driver);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = MmLoadImage(Bytes, Size, File, FileName, &Driver->Image);
    if (NT_SUCCESS(Status)) {
        Driver->Object.DriverSection = Driver->Image;
        KiInitDynamicTraceSupport(Driver->Image);
        Status = IopCallDriverEntry(Driver);
    }
    if (!NT_SUCCESS(Status)) {
        IoDeleteDriver(&Driver->Object);
        return Status;
    }
    MmDiscardInitSections(Driver->Image);
    Driver->File = File;

    const KIRQL Irql = KiLock(&IopDeviceLock);
    InsertTailList(&IopLoadedDrivers, &Driver->Link);
    KiUnlock(&IopDeviceLock, Irql);
    return Status;
}

/* The service is named after the file, less its extension. */
NTSTATUS IoLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name)
{
    UNICODE_STRING Service = *Name;

    for (SIZE_T Index = 1; Index < Name->Length / sizeof(WCHAR); Index++) {
        if (Name->Buffer[Index] == L'.') {
            Service.Length = (USHORT)(Index * sizeof(WCHAR));
        }
    }
    return IopLoadDriver(Bytes, Size, File, Name, &Service);
}

IOP_DRIVER *IopFindDriver(ULONG File)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    IOP_DRIVER *Found = NULL;

    FOR_EACH_ENTRY (IOP_DRIVER, Driver, &IopLoadedDrivers, Link) {
        if (Driver->File == File) {
            ObReferenceObject(Driver);
            Found = Driver;
            break;
        }
    }
    KiUnlock(&IopDeviceLock, Irql);
    return Found;
}

NTSTATUS IopFindService(PCUNICODE_STRING Service, IOP_DRIVER **Driver)
{
    UNICODE_STRING Name;
    NTSTATUS Status = ObJoinNames(&Name, &IopDriverFolder, Service);

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceObjectByName(&Name, 0, NULL, 0, &IopDriverType, KernelMode, NULL,
                                         (PVOID *)Driver);
        RtlFreeUnicodeString(&Name);
    }
    return Status;
}

NTSTATUS NTAPI IoQueryFullDriverPath(PDRIVER_OBJECT Driver, PUNICODE_STRING Path)
{
    const MM_IMAGE *Image = ((IOP_DRIVER *)Driver)->Image;

    return Image ? ObJoinNames(Path, &Image->FullName, NULL) : STATUS_NOT_FOUND;
}
