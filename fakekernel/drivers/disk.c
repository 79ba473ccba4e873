/* The disk class driver. One thread serves all disks, so a request completes there. */
#include "fakekernel/drivers/disk.h"

#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/device.h"
#include "fakekernel/ps/ps.h"

#include <initguid.h>
#include <ntdddisk.h>

#define DISK_CLASS L"{4d36e967-e325-11ce-bfc1-08002be10318}"

enum {
    DiskHeads = 255,
    DiskSectorsPerTrack = 63,
};

static PDRIVER_OBJECT DiskDriver;
static PDEVICE_OBJECT DiskPdos[ATA_DISK_COUNT];
static DISK DiskArriving;

static KQUEUE DiskQueue;
static KMUTEX DiskHardware;

/* ---- Transfers ---- */

static NTSTATUS DiskPerform(const DISK *Disk, PIRP Irp)
{
    const IO_STACK_LOCATION *Request = IoGetCurrentIrpStackLocation(Irp);
    const ULONG Length = Request->Parameters.Read.Length;

    if (Disk->Function.IsGone) {
        return STATUS_NO_SUCH_DEVICE;
    }
    if (Request->MajorFunction == IRP_MJ_FLUSH_BUFFERS) {
        return AtaTransfer(Disk->Position, ATA_FLUSH, 0, 0, NULL);
    }
    if (Length == 0) {
        return STATUS_SUCCESS;
    }
    PVOID Buffer = MmGetSystemAddressForMdlSafe(Irp->MdlAddress, NormalPagePriority);
    if (!Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = AtaTransfer(
        Disk->Position, Request->MajorFunction == IRP_MJ_READ ? ATA_READ : ATA_WRITE,
        (ULONG)((ULONG64)Request->Parameters.Read.ByteOffset.QuadPart / ATA_SECTOR_SIZE),
        Length / ATA_SECTOR_SIZE, Buffer);

    Irp->IoStatus.Information = NT_SUCCESS(Status) ? Length : 0;
    return Status;
}

static VOID NTAPI DiskThread(PVOID Unused)
{
    for (;;) {
        PIRP Irp = CONTAINING_RECORD(KeRemoveQueue(&DiskQueue, KernelMode, NULL), IRP,
                                     Tail.Overlay.ListEntry);
        PDEVICE_OBJECT Device = IoGetCurrentIrpStackLocation(Irp)->DeviceObject;

        KeWaitForSingleObject(&DiskHardware, Executive, KernelMode, FALSE, NULL);
        const NTSTATUS Status = DiskPerform(Device->DeviceExtension, Irp);
        KeReleaseMutex(&DiskHardware, FALSE);
        IoCompleteWith(Irp, Status);
        ObDereferenceObject(Device);
    }
}

BOOLEAN DiskIsInRange(const IO_STACK_LOCATION *Request, ULONG SectorCount)
{
    const ULONG64 Offset = Request->Parameters.Read.ByteOffset.QuadPart;
    const ULONG Length = Request->Parameters.Read.Length;

    return (Offset | Length) % ATA_SECTOR_SIZE == 0 &&
           range_fits(Offset, Length, (ULONG64)SectorCount * ATA_SECTOR_SIZE);
}

static NTSTATUS NTAPI DiskEnqueue(PDEVICE_OBJECT Device, PIRP Irp)
{
    const IO_STACK_LOCATION *Request = IoGetCurrentIrpStackLocation(Irp);

    Irp->IoStatus.Information = 0;
    if (Request->MajorFunction != IRP_MJ_FLUSH_BUFFERS &&
        !DiskIsInRange(Request, ((DISK *)Device->DeviceExtension)->SectorCount)) {
        return IoCompleteWith(Irp, STATUS_INVALID_PARAMETER);
    }
    ObReferenceObject(Device);
    IoMarkIrpPending(Irp);
    KeInsertQueue(&DiskQueue, &Irp->Tail.Overlay.ListEntry);
    return STATUS_PENDING;
}

/* ---- Other requests ---- */

static NTSTATUS DiskReply(PIRP Irp, const VOID *Answer, ULONG Size)
{
    if (IoGetCurrentIrpStackLocation(Irp)->Parameters.DeviceIoControl.OutputBufferLength < Size) {
        return IoCompleteWith(Irp, STATUS_BUFFER_TOO_SMALL);
    }
    RtlCopyMemory(Irp->AssociatedIrp.SystemBuffer, Answer, Size);
    Irp->IoStatus.Information = Size;
    return IoCompleteWith(Irp, STATUS_SUCCESS);
}

NTSTATUS DiskControl(const DISK *Disk, PIRP Irp, ULONG Partition, ULONG SectorCount)
{
    const DISK_GEOMETRY Geometry = {
        {.QuadPart = Disk->SectorCount / DiskHeads / DiskSectorsPerTrack},
        FixedMedia,
        DiskHeads,
        DiskSectorsPerTrack,
        ATA_SECTOR_SIZE};
    const STORAGE_DEVICE_NUMBER Number = {FILE_DEVICE_DISK, DiskNumberOf(Disk), Partition};
    const ULONG64 Length = (ULONG64)SectorCount * ATA_SECTOR_SIZE;

    Irp->IoStatus.Information = 0;
    switch (IoGetCurrentIrpStackLocation(Irp)->Parameters.DeviceIoControl.IoControlCode) {
    case IOCTL_DISK_GET_DRIVE_GEOMETRY:
        return DiskReply(Irp, &Geometry, sizeof(Geometry));
    case IOCTL_DISK_GET_LENGTH_INFO:
        return DiskReply(Irp, &Length, sizeof(Length));
    case IOCTL_STORAGE_GET_DEVICE_NUMBER:
        return DiskReply(Irp, &Number, sizeof(Number));
    case IOCTL_DISK_IS_WRITABLE:
        return IoCompleteWith(Irp, STATUS_SUCCESS);
    default:
        return IoCompleteWith(Irp, STATUS_INVALID_DEVICE_REQUEST);
    }
}

static NTSTATUS NTAPI DiskDispatch(PDEVICE_OBJECT Device, PIRP Irp)
{
    const DISK *Disk = Device->DeviceExtension;

    return IoGetCurrentIrpStackLocation(Irp)->MajorFunction == IRP_MJ_DEVICE_CONTROL
               ? DiskControl(Disk, Irp, 0, Disk->SectorCount)
               : IoCompleteWith(Irp, STATUS_SUCCESS);
}

/* ---- Coming and going ---- */

NTSTATUS DiskLink(PCWSTR Format, ULONG Value, PUNICODE_STRING Target)
{
    UNICODE_STRING Link;
    NTSTATUS Status = IoFormatString(&Link, Format, Value);

    if (NT_SUCCESS(Status)) {
        Status = Target ? IoCreateSymbolicLink(&Link, Target) : IoDeleteSymbolicLink(&Link);
        RtlFreeUnicodeString(&Link);
    }
    return Status;
}

static VOID DiskOnGone(PDEVICE_OBJECT Device)
{
    const DISK *Disk = Device->DeviceExtension;

    DiskLink(DISK_NUMBER_LINK, DiskNumberOf(Disk), NULL);
    if (Disk->Volume) {
        DiskLink(DISK_LETTER_LINK, Disk->Letter, NULL);
    }
}

static VOID DiskOnRemove(PDEVICE_OBJECT Device)
{
    const DISK *Disk = Device->DeviceExtension;

    if (Disk->Volume) {
        PartitionDelete(Disk->Volume);
    }
    ZwClose(Disk->Folder);
}

static NTSTATUS DiskCreateDevice(DISK *Disk, PDEVICE_OBJECT *Device)
{
    const ULONG Number = DiskNumberOf(Disk);
    UNICODE_STRING Name;
    NTSTATUS Status = IoFormatString(&Name, L"\\Device\\Harddisk%lu\\DR%lu", Number, Number);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    UNICODE_STRING Folder = Name;
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(&Folder, OBJ_KERNEL_HANDLE | OBJ_OPENIF);

    Folder.Length -= IoLastComponent(&Name).Length + sizeof(WCHAR);
    Status = ZwCreateDirectoryObject(&Disk->Folder, DIRECTORY_ALL_ACCESS, &Attributes);
    if (NT_SUCCESS(Status)) {
        Status = IoCreateDevice(DiskDriver, sizeof(DISK), &Name, FILE_DEVICE_DISK,
                                FILE_DEVICE_SECURE_OPEN, FALSE, Device);
        if (NT_SUCCESS(Status)) {
            DiskLink(DISK_NUMBER_LINK, Number, &Name);
        } else {
            ZwClose(Disk->Folder);
        }
    }
    RtlFreeUnicodeString(&Name);
    return Status;
}

static NTSTATUS NTAPI DiskAddDevice(PDRIVER_OBJECT Driver, PDEVICE_OBJECT Pdo)
{
    DISK *Disk = &DiskArriving;
    UCHAR Sector[ATA_SECTOR_SIZE];
    PDEVICE_OBJECT Device;

    KeWaitForSingleObject(&DiskHardware, Executive, KernelMode, FALSE, NULL);
    Disk->SectorCount = AtaCountSectors(Disk->Position);
    NTSTATUS Status = AtaTransfer(Disk->Position, ATA_READ, 0, 1, Sector);
    KeReleaseMutex(&DiskHardware, FALSE);

    if (NT_SUCCESS(Status)) {
        Status = DiskCreateDevice(Disk, &Device);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *(DISK *)Device->DeviceExtension = *Disk;
    Device->Flags |= DO_DIRECT_IO;
    Status = IoAttachFunction(Device, Pdo, &GUID_DEVINTERFACE_DISK);
    return NT_SUCCESS(Status) ? PartitionCreate(Device, Sector) : Status;
}

static NTSTATUS NTAPI DiskDriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    PDRIVER_DISPATCH *Major = Driver->MajorFunction;
    PKTHREAD Thread;

    Major[IRP_MJ_CREATE] = Major[IRP_MJ_CLOSE] = Major[IRP_MJ_DEVICE_CONTROL] = DiskDispatch;
    Major[IRP_MJ_READ] = Major[IRP_MJ_WRITE] = Major[IRP_MJ_FLUSH_BUFFERS] = DiskEnqueue;
    Major[IRP_MJ_PNP] = Major[IRP_MJ_POWER] = Major[IRP_MJ_SYSTEM_CONTROL] = IoDispatchFunction;
    Driver->DriverExtension->AddDevice = DiskAddDevice;
    KeInitializeQueue(&DiskQueue, 1);
    KeInitializeMutex(&DiskHardware, 0);

    const NTSTATUS Status = PsStartThread(DiskThread, NULL, &Thread);

    DiskDriver = NT_SUCCESS(Status) ? Driver : NULL;
    return Status;
}

NTSTATUS DiskPlug(ULONG Position, WCHAR Letter)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Driver\\Disk");
    static const UNICODE_STRING Id = RTL_CONSTANT_STRING(L"GenDisk");
    const NTSTATUS Status = DiskDriver ? STATUS_SUCCESS : IoCreateDriver(&Name, DiskDriverEntry);

    if (!NT_SUCCESS(Status) || DiskPdos[Position]) {
        return NT_SUCCESS(Status) ? STATUS_DEVICE_ALREADY_ATTACHED : Status;
    }
    DiskArriving =
        (DISK){{.Slot = &DiskPdos[Position], .OnGone = DiskOnGone, .OnRemove = DiskOnRemove},
               Position,
               .Letter = Letter};
    return IoPlugDevice(DiskDriver, DISK_CLASS, &Id);
}

NTSTATUS DiskUnplug(ULONG Position, IO_DEVICE_CHANGE Change)
{
    return IoUnplugDevice(&DiskPdos[Position], Change);
}
