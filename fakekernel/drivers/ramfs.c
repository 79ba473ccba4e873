/* The file system as a driver: its devices, its dispatch routine, drive C and the boot files. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/drivers/volume.h"
#include "fakekernel/io/device.h"

enum {
    RamFsClusterSize = 4096,
    RamFsCapacity = 32 << 20, /* besides the boot files */
};

static PDEVICE_OBJECT RamFsDriveC;

/* A run that uses no file does not pay for this. */
static VOID RamFsFormat(RAMFS_VOLUME *Volume)
{
    static const UNICODE_STRING Folders[] = {
        RTL_CONSTANT_STRING(L"Temp"),
        RTL_CONSTANT_STRING(L"Windows\\Temp"),
        RTL_CONSTANT_STRING(L"Windows\\System32\\drivers"),
    };

    Volume->ClusterSize = RamFsClusterSize;
    Volume->Capacity = RamFsCapacity;
    for (SIZE_T Index = 0; Index < COUNT_OF(Folders); Index++) {
        RAMFS_PLACE Place;

        if (NT_SUCCESS(RamFsWalk(&Volume->Root, Folders[Index], TRUE, &Place))) {
            RamFsCreateNode(&Place, FILE_ATTRIBUTE_DIRECTORY);
        }
    }
}

VOID RamFsLock(RAMFS_VOLUME *Volume)
{
    KeWaitForSingleObject(&Volume->Mutex, Executive, KernelMode, FALSE, NULL);
    if (Volume->ClusterSize == 0) {
        RamFsFormat(Volume);
    }
}

VOID RamFsUnlock(RAMFS_VOLUME *Volume)
{
    KeReleaseMutex(&Volume->Mutex, FALSE);
}

static RAMFS_HANDLER *const RamFsHandlers[IRP_MJ_MAXIMUM_FUNCTION + 1] = {
    [IRP_MJ_CREATE] = RamFsCreate,
    [IRP_MJ_CLOSE] = RamFsClose,
    [IRP_MJ_READ] = RamFsTransfer,
    [IRP_MJ_WRITE] = RamFsTransfer,
    [IRP_MJ_QUERY_INFORMATION] = RamFsQueryInformation,
    [IRP_MJ_SET_INFORMATION] = RamFsSetInformation,
    [IRP_MJ_FLUSH_BUFFERS] = RamFsFlush,
    [IRP_MJ_QUERY_VOLUME_INFORMATION] = RamFsQueryVolume,
    [IRP_MJ_DIRECTORY_CONTROL] = RamFsListFolder,
    [IRP_MJ_CLEANUP] = RamFsCleanUp,
};

/* As Windows' file systems do, the device uses neither buffered nor direct I/O. */
static NTSTATUS RamFsFindBuffer(RAMFS_REQUEST *Request)
{
    const UCHAR Major = Request->Location->MajorFunction;
    PIRP Irp = Request->Irp;

    if (Major != IRP_MJ_READ && Major != IRP_MJ_WRITE && Major != IRP_MJ_DIRECTORY_CONTROL) {
        Request->Buffer = Irp->AssociatedIrp.SystemBuffer;
        return STATUS_SUCCESS;
    }
    /* All three have their length in the same place. */
    return IoMapBuffer(Irp->UserBuffer, Request->Location->Parameters.Read.Length,
                       Irp->RequestorMode, Major == IRP_MJ_WRITE ? IoReadAccess : IoWriteAccess,
                       &Irp->MdlAddress, &Request->Buffer);
}

static NTSTATUS NTAPI RamFsDispatch(PDEVICE_OBJECT Device, PIRP Irp)
{
    PIO_STACK_LOCATION Location = IoGetCurrentIrpStackLocation(Irp);
    PFILE_OBJECT File = Location->FileObject;

    Irp->IoStatus.Information = 0;
    if (!File || !Device->DeviceExtension ||
        (!File->FsContext && Location->MajorFunction != IRP_MJ_CREATE)) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    RAMFS_REQUEST Request = {Irp, Location, File, File->FsContext, File->FsContext2, NULL};
    NTSTATUS Status = RamFsFindBuffer(&Request);

    if (NT_SUCCESS(Status)) {
        RamFsLock(Device->DeviceExtension);
        Status = RamFsHandlers[Location->MajorFunction](&Request);
        RamFsUnlock(Device->DeviceExtension);
    }
    return IoCompleteWith(Irp, Status);
}

static NTSTATUS NTAPI RamFsControl(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Location = IoGetCurrentIrpStackLocation(Irp);

    if (Location->MinorFunction != IRP_MN_MOUNT_VOLUME || Device->DeviceExtension) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    return IoCompleteWith(Irp,
                          RamFsMount(Device->DriverObject, Location->Parameters.MountVolume.Vpb,
                                     Location->Parameters.MountVolume.DeviceObject));
}

/* A volume's removal comes when no file is open. */
static NTSTATUS NTAPI RamFsPnp(PDEVICE_OBJECT Device, PIRP Irp)
{
    const RAMFS_VOLUME *Volume = Device->DeviceExtension;

    if (IoGetCurrentIrpStackLocation(Irp)->MinorFunction != IRP_MN_REMOVE_DEVICE || !Volume ||
        !Volume->Fat) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    IoCompleteWith(Irp, STATUS_SUCCESS);
    RamFsDismount(Device);
    return STATUS_SUCCESS;
}

/* Its one device is both the volume and the file system that is mounted on it. */
static NTSTATUS RamFsCreateDriveC(PDRIVER_OBJECT Driver)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Device\\HarddiskVolume1");
    static UNICODE_STRING Drive = RTL_CONSTANT_STRING(L"\\GLOBAL??\\C:");
    static UNICODE_STRING SystemRoot = RTL_CONSTANT_STRING(L"\\SystemRoot");
    static UNICODE_STRING Windows = RTL_CONSTANT_STRING(L"\\Device\\HarddiskVolume1\\Windows");
    NTSTATUS Status =
        IoCreateDevice(Driver, sizeof(RAMFS_VOLUME), &Name, FILE_DEVICE_DISK_FILE_SYSTEM,
                       FILE_DEVICE_IS_MOUNTED, FALSE, &RamFsDriveC);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PVPB Vpb = &IopStateOf(RamFsDriveC)->OwnVpb;

    Vpb->Flags = VPB_MOUNTED;
    Vpb->DeviceObject = RamFsDriveC;
    Vpb->SerialNumber = POOL_TAG("RmFs");
    RamFsDriveC->Vpb = IopStateOf(RamFsDriveC)->Vpb = Vpb;
    RamFsInitializeVolume(RamFsDriveC->DeviceExtension, Vpb);
    Status = IoCreateSymbolicLink(&Drive, &Name);
    return NT_SUCCESS(Status) ? IoCreateSymbolicLink(&SystemRoot, &Windows) : Status;
}

NTSTATUS NTAPI RamFsDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static FAST_IO_DISPATCH FastIo = {
        .SizeOfFastIoDispatch = sizeof(FastIo),
        .FastIoRead = RamFsFastRead,
        .FastIoWrite = RamFsFastWrite,
    };
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Fat");
    PDEVICE_OBJECT Control;

    Driver->FastIoDispatch = &FastIo;
    for (ULONG Major = 0; Major <= IRP_MJ_MAXIMUM_FUNCTION; Major++) {
        if (RamFsHandlers[Major]) {
            Driver->MajorFunction[Major] = RamFsDispatch;
        }
    }
    Driver->MajorFunction[IRP_MJ_FILE_SYSTEM_CONTROL] = RamFsControl;
    Driver->MajorFunction[IRP_MJ_PNP] = RamFsPnp;

    const NTSTATUS Status =
        IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_DISK_FILE_SYSTEM, 0, FALSE, &Control);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    IoRegisterFileSystem(Control);
    return RamFsCreateDriveC(Driver);
}

NTSTATUS RamFsAddBootFile(PCUNICODE_STRING Path, const RAMFS_BOOT_FILE *Contents)
{
    const BOOLEAN Rooted = Path->Length != 0 && Path->Buffer[0] == L'\\';
    RAMFS_VOLUME *Volume = RamFsDriveC->DeviceExtension;
    RAMFS_PLACE Place;

    RamFsLock(Volume);
    NTSTATUS Status = RamFsWalk(&Volume->Root, IoSkipCharacters(Path, Rooted), TRUE, &Place);
    if (NT_SUCCESS(Status)) {
        Status = Place.Node ? STATUS_OBJECT_NAME_COLLISION
                            : RamFsCreateNode(&Place, FILE_ATTRIBUTE_ARCHIVE);
    }
    if (NT_SUCCESS(Status)) {
        RamFsAdoptBootFile(&Place.Node->Data, Contents);
    }
    RamFsUnlock(Volume);
    return Status;
}

BOOLEAN RamFsQueryBootFile(const FILE_OBJECT *File, RAMFS_BOOT_FILE *Contents)
{
    const RAMFS_NODE *Node = File->FsContext;

    if (File->DeviceObject != RamFsDriveC || !Node) {
        return FALSE;
    }
    RamFsLock(Node->Data.Volume);
    const BOOLEAN Original = Node->Data.Boot.Bytes && !Node->Data.Changed;
    *Contents = Node->Data.Boot;
    RamFsUnlock(Node->Data.Volume);
    return Original;
}
