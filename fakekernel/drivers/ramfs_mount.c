/* Volumes on disks: mounting, writing back, and removal. */
#include "fakekernel/drivers/fat.h"

static VOID RamFsDeleteVolume(PDEVICE_OBJECT Device)
{
    RAMFS_VOLUME *Volume = Device->DeviceExtension;
    RAMFS_NODE *Node = &Volume->Root;

    while (Node != &Volume->Root || !IsListEmpty(&Node->Children)) {
        RAMFS_NODE *Leaf = Node;

        if (!IsListEmpty(&Node->Children)) {
            Node = CONTAINING_RECORD(Node->Children.Flink, RAMFS_NODE, Link);
            continue;
        }
        Node = Leaf->Parent;
        RemoveEntryList(&Leaf->Link);
        RamFsDropCache(&Leaf->Data);
        RtlFreeUnicodeString(&Leaf->Name);
        ExFreePool(Leaf);
    }
    if (Volume->Fat) {
        FatFreeVolume(Volume->Fat);
    }
    IoDeleteDevice(Device);
}

NTSTATUS RamFsMount(PDRIVER_OBJECT Driver, PVPB Vpb, PDEVICE_OBJECT Target)
{
    PDEVICE_OBJECT Device;
    NTSTATUS Status = IoCreateDevice(Driver, sizeof(RAMFS_VOLUME), NULL,
                                     FILE_DEVICE_DISK_FILE_SYSTEM, 0, FALSE, &Device);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RAMFS_VOLUME *Volume = Device->DeviceExtension;

    RamFsInitializeVolume(Volume, Vpb);
    Status = FatReadVolume(Volume, Target);
    if (!NT_SUCCESS(Status)) {
        RamFsDeleteVolume(Device);
        return Status;
    }
    const struct fat_boot_sector *Boot = &Volume->Fat->Boot;

    Vpb->SerialNumber =
        (Volume->Fat->Bits == 32 ? Boot->fat32.identity : Boot->identity).serial_number;
    Vpb->DeviceObject = Device;
    Device->Flags &= ~(ULONG)DO_DEVICE_INITIALIZING;
    return Status;
}

VOID RamFsDismount(PDEVICE_OBJECT Device)
{
    PVPB Vpb = ((RAMFS_VOLUME *)Device->DeviceExtension)->Vpb;
    KIRQL Irql;

    IoAcquireVpbSpinLock(&Irql);
    Vpb->Flags &= (USHORT)~VPB_MOUNTED;
    Vpb->DeviceObject = NULL;
    IoReleaseVpbSpinLock(Irql);
    RamFsDeleteVolume(Device);
}

NTSTATUS RamFsWriteBack(RAMFS_NODE *Node)
{
    RAMFS_VOLUME *Volume = Node->Data.Volume;

    if (!Volume->Fat) {
        return STATUS_SUCCESS;
    }
    const NTSTATUS Status =
        Node->Parent && !RamFsIsFolder(Node) ? RamFsStoreData(&Node->Data) : STATUS_SUCCESS;

    return NT_SUCCESS(Status) ? FatWriteChanges(Volume) : Status;
}

NTSTATUS RamFsFlush(const RAMFS_REQUEST *Request)
{
    const FAT_VOLUME *Fat = Request->Node->Data.Volume->Fat;
    const NTSTATUS Status = RamFsWriteBack(Request->Node);

    return Fat && NT_SUCCESS(Status) ? FatTransferSectors(Fat, IRP_MJ_FLUSH_BUFFERS, 0, 0, NULL)
                                     : Status;
}
