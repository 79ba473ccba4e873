/* File systems, the filters that listen for them, and mounting one on a volume. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/request.h"

typedef struct _IOP_FS_LISTENER {
    LIST_ENTRY Link;
    PDRIVER_OBJECT Driver;
    PDRIVER_FS_NOTIFICATION Routine;
} IOP_FS_LISTENER;

/* It is held across callbacks and mounts. */
static KMUTEX IopFileSystemMutex;
static STATIC_LIST(IopFileSystems); /* the latest first */
static STATIC_LIST(IopFsListeners);

VOID IopInitializeFileSystems(VOID)
{
    KeInitializeMutex(&IopFileSystemMutex, 0);
}

static VOID IopLockFileSystems(VOID)
{
    KeWaitForSingleObject(&IopFileSystemMutex, Executive, KernelMode, FALSE, NULL);
}

static VOID IopAnnounceAndUnlock(PDEVICE_OBJECT FileSystem, BOOLEAN IsActive)
{
    FOR_EACH_ENTRY (IOP_FS_LISTENER, Listener, &IopFsListeners, Link) {
        Listener->Routine(FileSystem, IsActive);
    }
    KeReleaseMutex(&IopFileSystemMutex, FALSE);
}

VOID NTAPI IoRegisterFileSystem(PDEVICE_OBJECT FileSystem)
{
    IopLockFileSystems();
    ObReferenceObject(FileSystem);
    InsertHeadList(&IopFileSystems, &FileSystem->Queue.ListEntry);
    FileSystem->Flags &= ~(ULONG)DO_DEVICE_INITIALIZING;
    IopAnnounceAndUnlock(FileSystem, TRUE);
}

VOID NTAPI IoUnregisterFileSystem(PDEVICE_OBJECT FileSystem)
{
    IopLockFileSystems();
    RemoveEntryList(&FileSystem->Queue.ListEntry);
    IopAnnounceAndUnlock(FileSystem, FALSE);
    ObDereferenceObject(FileSystem);
}

NTSTATUS NTAPI IoRegisterFsRegistrationChange(PDRIVER_OBJECT Driver,
                                              PDRIVER_FS_NOTIFICATION Routine)
{
    IOP_FS_LISTENER *Listener = MmAllocateZeroed(sizeof(*Listener), "IoFs");

    if (!Listener) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Listener = (IOP_FS_LISTENER){.Driver = Driver, Routine};
    ObReferenceObject(Driver);
    IopLockFileSystems();
    InsertTailList(&IopFsListeners, &Listener->Link);
    FOR_EACH_ENTRY (DEVICE_OBJECT, FileSystem, &IopFileSystems, Queue.ListEntry) {
        Routine(FileSystem, TRUE);
    }
    KeReleaseMutex(&IopFileSystemMutex, FALSE);
    return STATUS_SUCCESS;
}

VOID NTAPI IoUnregisterFsRegistrationChange(PDRIVER_OBJECT Driver, PDRIVER_FS_NOTIFICATION Routine)
{
    IopLockFileSystems();
    FOR_EACH_ENTRY (IOP_FS_LISTENER, Listener, &IopFsListeners, Link) {
        if (Listener->Driver == Driver && Listener->Routine == Routine) {
            RemoveEntryList(&Listener->Link);
            ExFreePool(Listener);
            ObDereferenceObject(Driver);
            break;
        }
    }
    KeReleaseMutex(&IopFileSystemMutex, FALSE);
}

NTSTATUS NTAPI IoGetDiskDeviceObject(PDEVICE_OBJECT FileSystem, PDEVICE_OBJECT *Disk)
{
    KIRQL Irql;

    IoAcquireVpbSpinLock(&Irql);
    const VPB *Vpb = IopStateOf(FileSystem)->Vpb;
    const BOOLEAN IsMounted = Vpb && (Vpb->Flags & VPB_MOUNTED);

    if (IsMounted) {
        *Disk = Vpb->RealDevice;
        ObReferenceObject(*Disk);
    }
    IoReleaseVpbSpinLock(Irql);
    if (!Vpb) {
        return STATUS_INVALID_PARAMETER;
    }
    return IsMounted ? STATUS_SUCCESS : STATUS_VOLUME_DISMOUNTED;
}

static NTSTATUS IopAskToMount(PDEVICE_OBJECT FileSystem, PDEVICE_OBJECT Volume)
{
    PDEVICE_OBJECT Top = IoGetAttachedDeviceReference(Volume);
    const IO_STACK_LOCATION Request = {
        .MajorFunction = IRP_MJ_FILE_SYSTEM_CONTROL,
        .MinorFunction = IRP_MN_MOUNT_VOLUME,
        .Parameters.MountVolume = {Volume->Vpb, Top},
    };
    const NTSTATUS Status = IopSendToStack(FileSystem, &Request, NULL);

    if (NT_SUCCESS(Status)) {
        IopStateOf(Volume->Vpb->DeviceObject)->Vpb = Volume->Vpb;
        Volume->Vpb->Flags |= VPB_MOUNTED;
    }
    ObDereferenceObject(Top);
    return Status;
}

NTSTATUS IopMountVolume(PDEVICE_OBJECT Volume)
{
    const DEVICE_TYPE Type = Volume->DeviceType == FILE_DEVICE_CD_ROM
                                 ? FILE_DEVICE_CD_ROM_FILE_SYSTEM
                                 : FILE_DEVICE_DISK_FILE_SYSTEM;

    IopLockFileSystems();

    NTSTATUS Status =
        Volume->Vpb->Flags & VPB_MOUNTED ? STATUS_SUCCESS : STATUS_UNRECOGNIZED_VOLUME;

    FOR_EACH_ENTRY (DEVICE_OBJECT, FileSystem, &IopFileSystems, Queue.ListEntry) {
        if (Status == STATUS_UNRECOGNIZED_VOLUME && FileSystem->DeviceType == Type) {
            Status = IopAskToMount(FileSystem, Volume);
        }
    }
    KeReleaseMutex(&IopFileSystemMutex, FALSE);
    return Status;
}
