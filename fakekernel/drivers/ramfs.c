/* The file system in RAM as a driver: its device, its dispatch routine, and the boot files. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/drivers/volume.h"
#include "fakekernel/io/device.h"

static KMUTEX RamFsMutex;
static PDEVICE_OBJECT RamFsDevice;

/* A run that uses no file does not pay for this. */
static VOID RamFsFormat(VOID)
{
    static const UNICODE_STRING Folders[] = {
        RTL_CONSTANT_STRING(L"Temp"),
        RTL_CONSTANT_STRING(L"Windows\\Temp"),
        RTL_CONSTANT_STRING(L"Windows\\System32\\drivers"),
    };

    RamFsInitializeNode(&RamFsRoot, FILE_ATTRIBUTE_DIRECTORY);
    for (SIZE_T Index = 0; Index < COUNT_OF(Folders); Index++) {
        RAMFS_PLACE Place;

        if (NT_SUCCESS(RamFsWalk(&RamFsRoot, Folders[Index], TRUE, &Place))) {
            RamFsCreateNode(&Place, FILE_ATTRIBUTE_DIRECTORY);
        }
    }
}

VOID RamFsLock(VOID)
{
    KeWaitForSingleObject(&RamFsMutex, Executive, KernelMode, FALSE, NULL);
    if (!RamFsIsFolder(&RamFsRoot)) {
        RamFsFormat();
    }
}

VOID RamFsUnlock(VOID)
{
    KeReleaseMutex(&RamFsMutex, FALSE);
}

/* Memory is all that there is to write to. */
static NTSTATUS RamFsFlush(const RAMFS_REQUEST *Request)
{
    return STATUS_SUCCESS;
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
    if (!File || (!File->FsContext && Location->MajorFunction != IRP_MJ_CREATE)) {
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
    RAMFS_REQUEST Request = {Irp, Location, File, File->FsContext, File->FsContext2, NULL};
    NTSTATUS Status = RamFsFindBuffer(&Request);

    if (NT_SUCCESS(Status)) {
        RamFsLock();
        Status = RamFsHandlers[Location->MajorFunction](&Request);
        RamFsUnlock();
    }
    return IoCompleteWith(Irp, Status);
}

NTSTATUS NTAPI RamFsDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    static FAST_IO_DISPATCH FastIo = {
        .SizeOfFastIoDispatch = sizeof(FastIo),
        .FastIoRead = RamFsFastRead,
        .FastIoWrite = RamFsFastWrite,
    };
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Device\\HarddiskVolume1");
    static UNICODE_STRING Drive = RTL_CONSTANT_STRING(L"\\GLOBAL??\\C:");
    static UNICODE_STRING SystemRoot = RTL_CONSTANT_STRING(L"\\SystemRoot");
    static UNICODE_STRING Windows = RTL_CONSTANT_STRING(L"\\Device\\HarddiskVolume1\\Windows");

    KeInitializeMutex(&RamFsMutex, 0);
    Driver->FastIoDispatch = &FastIo;
    for (ULONG Major = 0; Major <= IRP_MJ_MAXIMUM_FUNCTION; Major++) {
        if (RamFsHandlers[Major]) {
            Driver->MajorFunction[Major] = RamFsDispatch;
        }
    }
    NTSTATUS Status = IoCreateDevice(Driver, 0, &Name, FILE_DEVICE_DISK_FILE_SYSTEM,
                                     FILE_DEVICE_IS_MOUNTED, FALSE, &RamFsDevice);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    /* The one device is both the volume and the file system that is mounted on it. */
    PVPB Vpb = &IopStateOf(RamFsDevice)->OwnVpb;
    Vpb->Flags = VPB_MOUNTED;
    Vpb->DeviceObject = RamFsDevice;
    Vpb->SerialNumber = POOL_TAG("RmFs");
    RamFsDevice->Vpb = Vpb;

    Status = IoCreateSymbolicLink(&Drive, &Name);
    return NT_SUCCESS(Status) ? IoCreateSymbolicLink(&SystemRoot, &Windows) : Status;
}

NTSTATUS RamFsAddBootFile(PCUNICODE_STRING Path, const RAMFS_BOOT_FILE *Contents)
{
    const BOOLEAN Rooted = Path->Length != 0 && Path->Buffer[0] == L'\\';
    RAMFS_PLACE Place;

    RamFsLock();
    NTSTATUS Status = RamFsWalk(&RamFsRoot, IoSkipCharacters(Path, Rooted), TRUE, &Place);
    if (NT_SUCCESS(Status)) {
        Status = Place.Node ? STATUS_OBJECT_NAME_COLLISION
                            : RamFsCreateNode(&Place, FILE_ATTRIBUTE_ARCHIVE);
    }
    if (NT_SUCCESS(Status)) {
        RamFsAdoptBootFile(&Place.Node->Data, Contents);
    }
    RamFsUnlock();
    return Status;
}

BOOLEAN RamFsQueryBootFile(const FILE_OBJECT *File, RAMFS_BOOT_FILE *Contents)
{
    const RAMFS_NODE *Node = File->FsContext;

    if (File->DeviceObject != RamFsDevice || !Node) {
        return FALSE;
    }
    RamFsLock();
    const BOOLEAN Original = Node->Data.Boot.Bytes && !Node->Data.Changed;
    *Contents = Node->Data.Boot;
    RamFsUnlock();
    return Original;
}
