/* A volume: the part of a disk on which a file system is mounted. */
#include "cores/base/fat.h"
#include "fakekernel/drivers/disk.h"
#include "fakekernel/io/pnp.h"

typedef struct _MASTER_BOOT_RECORD {
    UCHAR Code[446];
    struct {
        UCHAR Unused[4];
        UCHAR Type;
        UCHAR AlsoUnused[3];
        ULONG First;
        ULONG Count;
    } WIRE_FORMAT Partitions[4];
    USHORT Signature;
} WIRE_FORMAT MASTER_BOOT_RECORD;
_Static_assert(sizeof(MASTER_BOOT_RECORD) == ATA_SECTOR_SIZE, "master boot record");

typedef struct _PARTITION {
    PDEVICE_OBJECT Disk;
    ULONG First;
    ULONG Count;
} PARTITION;

static PDRIVER_OBJECT PartitionDriver;

/* It goes by the top of the disk's stack as that is now, so a filter may come at any time. */
static NTSTATUS NTAPI PartitionForward(PDEVICE_OBJECT Volume, PIRP Irp)
{
    const PARTITION *Partition = Volume->DeviceExtension;
    const IO_STACK_LOCATION *Request = IoGetCurrentIrpStackLocation(Irp);
    const BOOLEAN IsTransfer = Request->MajorFunction != IRP_MJ_FLUSH_BUFFERS;

    if (IsTransfer && !DiskIsInRange(Request, Partition->Count)) {
        return IoCompleteWith(Irp, STATUS_INVALID_PARAMETER);
    }
    IoCopyCurrentIrpStackLocationToNext(Irp);
    IoGetNextIrpStackLocation(Irp)->Parameters.Read.ByteOffset.QuadPart +=
        IsTransfer ? (LONG64)Partition->First * ATA_SECTOR_SIZE : 0;

    PDEVICE_OBJECT Top = IoGetAttachedDeviceReference(Partition->Disk);
    const NTSTATUS Status = IoCallDriver(Top, Irp);

    ObDereferenceObject(Top);
    return Status;
}

/* A path comes here only if no file system knows the volume. */
static NTSTATUS NTAPI PartitionDispatch(PDEVICE_OBJECT Volume, PIRP Irp)
{
    const PARTITION *Partition = Volume->DeviceExtension;
    const IO_STACK_LOCATION *Request = IoGetCurrentIrpStackLocation(Irp);

    if (Request->MajorFunction == IRP_MJ_DEVICE_CONTROL) {
        return DiskControl(Partition->Disk->DeviceExtension, Irp, 1, Partition->Count);
    }
    const BOOLEAN HasPath =
        Request->MajorFunction == IRP_MJ_CREATE && Request->FileObject->FileName.Length != 0;

    return IoCompleteWith(Irp, HasPath ? STATUS_UNRECOGNIZED_VOLUME : STATUS_SUCCESS);
}

static NTSTATUS NTAPI PartitionDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    PDRIVER_DISPATCH *Major = Driver->MajorFunction;

    Major[IRP_MJ_CREATE] = Major[IRP_MJ_CLOSE] = Major[IRP_MJ_DEVICE_CONTROL] = PartitionDispatch;
    Major[IRP_MJ_READ] = Major[IRP_MJ_WRITE] = Major[IRP_MJ_FLUSH_BUFFERS] = PartitionForward;
    PartitionDriver = Driver;
    return STATUS_SUCCESS;
}

static PARTITION PartitionFind(PDEVICE_OBJECT Device, const MASTER_BOOT_RECORD *Record)
{
    const ULONG SectorCount = ((const DISK *)Device->DeviceExtension)->SectorCount;
    const BOOLEAN HasTable =
        Record->Signature == FAT_BOOT_SIGNATURE && !fat_is_boot_sector((const VOID *)Record);

    for (SIZE_T Index = 0; HasTable && Index < COUNT_OF(Record->Partitions); Index++) {
        const PARTITION Found = {Device, Record->Partitions[Index].First,
                                 Record->Partitions[Index].Count};

        if (Record->Partitions[Index].Type != 0 && Found.Count != 0 &&
            range_fits(Found.First, Found.Count, SectorCount)) {
            return Found;
        }
    }
    return (PARTITION){Device, 0, SectorCount};
}

NTSTATUS PartitionCreate(PDEVICE_OBJECT Device, const UCHAR Sector[ATA_SECTOR_SIZE])
{
    static UNICODE_STRING DriverName = RTL_CONSTANT_STRING(L"\\Driver\\Partition");
    DISK *Disk = Device->DeviceExtension;
    UNICODE_STRING Name = {0};
    NTSTATUS Status =
        PartitionDriver ? STATUS_SUCCESS : IoCreateDriver(&DriverName, PartitionDriverEntry);

    if (NT_SUCCESS(Status)) {
        Status = IoFormatString(&Name, L"\\Device\\HarddiskVolume%lu", DiskNumberOf(Disk) + 1);
    }
    if (NT_SUCCESS(Status)) {
        Status = IoCreateDevice(PartitionDriver, sizeof(PARTITION), &Name, FILE_DEVICE_DISK, 0,
                                FALSE, &Disk->Volume);
    }
    if (NT_SUCCESS(Status)) {
        *(PARTITION *)Disk->Volume->DeviceExtension = PartitionFind(Device, (const VOID *)Sector);
        IopStateOf(Disk->Volume)->PartOf = Device;
        Disk->Volume->StackSize = 2 * PnpMostDrivers;
        Disk->Volume->Flags = (Disk->Volume->Flags | DO_DIRECT_IO) & ~(ULONG)DO_DEVICE_INITIALIZING;
        Status = DiskLink(DISK_LETTER_LINK, Disk->Letter, &Name);
    }
    RtlFreeUnicodeString(&Name);
    return Status;
}

/* No file is open, since each of those counts as one on the disk. */
VOID PartitionDelete(PDEVICE_OBJECT Volume)
{
    if (Volume->Vpb->Flags & VPB_MOUNTED) {
        IopSendToStack(Volume->Vpb->DeviceObject, PNP_REQUEST(IRP_MN_REMOVE_DEVICE), NULL);
    }
    IoDeleteDevice(Volume);
}
