/* A FAT volume's sectors, and its chains of clusters. */
#include "fakekernel/drivers/fat.h"
#include "fakekernel/io/request.h"

enum {
    FatLargestTable = 16 << 20,
    FatEntryMask = 0x0fffffff,
    FatEndMarks = 8, /* The highest values all end a chain. */
};

NTSTATUS FatTransferSectors(const FAT_VOLUME *Fat, UCHAR Major, ULONG First, ULONG Count,
                            PVOID Buffer)
{
    PIRP Irp = IopAllocateRequest(Fat->Target, Major, KernelMode);

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status =
        Count == 0 ? STATUS_SUCCESS
                   : IopAttachTransfer(Irp, Fat->Target, Buffer, Count * FAT_SECTOR_SIZE,
                                       (LONG64)First * FAT_SECTOR_SIZE);
    if (!NT_SUCCESS(Status)) {
        IopAbandonRequest(Irp);
        return Status;
    }
    return IopSendRequest(Fat->Target, Irp, NULL);
}

/* ---- The table ---- */

static ULONG FatHighestEntry(const FAT_VOLUME *Fat)
{
    return Fat->Bits == 32 ? FatEntryMask : (1U << Fat->Bits) - 1;
}

static ULONG FatGet(const FAT_VOLUME *Fat, ULONG Cluster)
{
    const ULONG Bit = Cluster * Fat->Bits;

    return load32(Fat->Table + Bit / 8) >> Bit % 8 & FatHighestEntry(Fat);
}

static VOID FatSet(FAT_VOLUME *Fat, ULONG Cluster, ULONG Value)
{
    const ULONG Bit = Cluster * Fat->Bits;
    PUCHAR Place = Fat->Table + Bit / 8;

    store32(Place, (load32(Place) & ~(FatHighestEntry(Fat) << Bit % 8)) | Value << Bit % 8);
    Fat->IsSectorChanged[Bit / 8 / FAT_SECTOR_SIZE] = TRUE;
    Fat->IsSectorChanged[(Bit + Fat->Bits - 1) / 8 / FAT_SECTOR_SIZE] = TRUE;
    Fat->IsTableChanged = TRUE;
    Fat->NextFree = Value == 0 ? min(Fat->NextFree, Cluster) : Fat->NextFree;
}

static NTSTATUS FatWriteHints(const RAMFS_VOLUME *Volume)
{
    const FAT_VOLUME *Fat = Volume->Fat;
    const ULONG Sector = Fat->Boot.fat32.hints_sector;
    struct fat_hints Hints;

    if (Fat->Bits != 32 || Sector == 0 || Sector >= Fat->Boot.reserved_sectors) {
        return STATUS_SUCCESS;
    }
    const NTSTATUS Status = FatTransferSectors(Fat, IRP_MJ_READ, Sector, 1, &Hints);

    Hints.free_clusters = (ULONG)((Volume->Capacity - Volume->Used) / Volume->ClusterSize);
    return NT_SUCCESS(Status) ? FatTransferSectors(Fat, IRP_MJ_WRITE, Sector, 1, &Hints) : Status;
}

NTSTATUS FatWriteTable(const RAMFS_VOLUME *Volume)
{
    FAT_VOLUME *Fat = Volume->Fat;
    NTSTATUS Status = STATUS_SUCCESS;

    if (!Fat->IsTableChanged) {
        return Status;
    }
    for (ULONG Sector = 0; NT_SUCCESS(Status) && Sector < Fat->TableSectors; Sector++) {
        for (ULONG Copy = 0;
             NT_SUCCESS(Status) && Fat->IsSectorChanged[Sector] && Copy < Fat->Boot.table_count;
             Copy++) {
            Status = FatTransferSectors(
                Fat, IRP_MJ_WRITE, Fat->Boot.reserved_sectors + Copy * Fat->TableSectors + Sector,
                1, Fat->Table + (SIZE_T)Sector * FAT_SECTOR_SIZE);
        }
        Fat->IsSectorChanged[Sector] &= !NT_SUCCESS(Status);
    }
    Fat->IsTableChanged = !NT_SUCCESS(Status);
    return NT_SUCCESS(Status) ? FatWriteHints(Volume) : Status;
}

/* ---- Chains ---- */

static ULONG FatClusterAt(RAMFS_DATA *Data, ULONG Index)
{
    if (Data->Chain.Latest == 0 || Data->Chain.LatestIndex > Index) {
        Data->Chain.Latest = Data->Chain.First;
        Data->Chain.LatestIndex = 0;
    }
    for (; Data->Chain.LatestIndex < Index; Data->Chain.LatestIndex++) {
        Data->Chain.Latest = FatGet(Data->Volume->Fat, Data->Chain.Latest);
    }
    return Data->Chain.Latest;
}

NTSTATUS FatTransfer(RAMFS_DATA *Data, UCHAR Major, ULONG Offset, ULONG Length, PUCHAR Buffer)
{
    const FAT_VOLUME *Fat = Data->Volume->Fat;
    const ULONG ClusterSize = Data->Volume->ClusterSize;
    NTSTATUS Status = STATUS_SUCCESS;

    for (ULONG Done = 0, Part; NT_SUCCESS(Status) && Done < Length; Done += Part) {
        const ULONG Skipped = (Offset + Done) % ClusterSize;
        const ULONG First = FatClusterAt(Data, (Offset + Done) / ClusterSize);

        Part = ClusterSize - Skipped;
        for (ULONG Last = First; Part < Length - Done && FatGet(Fat, Last) == Last + 1; Last++) {
            Part += ClusterSize;
        }
        Part = min(Part, Length - Done);
        Status = FatTransferSectors(Fat, Major,
                                    Fat->DataSector + Skipped / FAT_SECTOR_SIZE +
                                        (First - FAT_FIRST_CLUSTER) * Fat->Boot.cluster_sectors,
                                    Part / FAT_SECTOR_SIZE, Buffer + Done);
    }
    return Status;
}

NTSTATUS FatTransferFolder(RAMFS_NODE *Folder, UCHAR Major, ULONG Length, PVOID Buffer)
{
    const FAT_VOLUME *Fat = Folder->Data.Volume->Fat;

    return FatIsFixedRoot(Folder)
               ? FatTransferSectors(Fat, Major, Fat->RootSector, Length / FAT_SECTOR_SIZE, Buffer)
               : FatTransfer(&Folder->Data, Major, 0, Length, Buffer);
}

NTSTATUS FatAdoptChain(RAMFS_DATA *Data, ULONG First, PBOOLEAN IsTaken)
{
    const FAT_VOLUME *Fat = Data->Volume->Fat;

    Data->Chain.First = First;
    for (ULONG Cluster = First; First != 0 && Cluster <= FatHighestEntry(Fat) - FatEndMarks;
         Cluster = FatGet(Fat, Cluster)) {
        if (Cluster < FAT_FIRST_CLUSTER || Cluster >= Fat->ClusterEnd || IsTaken[Cluster] ||
            Data->Allocation >= RamFsLargestFile) {
            return STATUS_DISK_CORRUPT_ERROR;
        }
        IsTaken[Cluster] = TRUE;
        Data->Allocation += Data->Volume->ClusterSize;
    }
    return STATUS_SUCCESS;
}

VOID FatResizeChain(RAMFS_DATA *Data, ULONG Allocation)
{
    FAT_VOLUME *Fat = Data->Volume->Fat;
    const ULONG Had = Data->Allocation / Data->Volume->ClusterSize;
    const ULONG Wanted = Allocation / Data->Volume->ClusterSize;
    ULONG Last = min(Had, Wanted) != 0 ? FatClusterAt(Data, min(Had, Wanted) - 1) : 0;
    ULONG Next = Last != 0 ? FatGet(Fat, Last) : Data->Chain.First;

    for (ULONG Count = Had; Count > Wanted; Count--) {
        const ULONG Freed = Next;

        Next = FatGet(Fat, Freed);
        FatSet(Fat, Freed, 0);
    }
    for (ULONG Count = Had; Count < Wanted; Count++) {
        while (FatGet(Fat, Fat->NextFree) != 0) {
            Fat->NextFree++;
        }
        if (Last != 0) {
            FatSet(Fat, Last, Fat->NextFree);
        } else {
            Data->Chain.First = Fat->NextFree;
        }
        Last = Fat->NextFree++;
    }
    if (Wanted == 0) {
        Data->Chain = (FAT_CHAIN){0};
    } else if (Wanted != Had) {
        FatSet(Fat, Last, FatHighestEntry(Fat));
    }
}

/* ---- The volume ---- */

/* FAT32 is told by its boot sector, since mkfs.fat makes ones with too few clusters. */
static BOOLEAN FatTakeGeometry(FAT_VOLUME *Fat)
{
    const struct fat_boot_sector *Boot = &Fat->Boot;
    const ULONG Sectors = Boot->sectors_16 ?: Boot->sectors_32;

    Fat->TableSectors = Boot->table_sectors_16 ?: Boot->fat32.table_sectors;
    if (!fat_is_boot_sector(Boot) || Fat->TableSectors > FatLargestTable / FAT_SECTOR_SIZE) {
        return FALSE;
    }
    Fat->RootSector = Boot->reserved_sectors + Boot->table_count * Fat->TableSectors;
    Fat->DataSector =
        Fat->RootSector +
        (ULONG)align_up(Boot->root_entries * sizeof(struct fat_entry), FAT_SECTOR_SIZE) /
            FAT_SECTOR_SIZE;

    const ULONG Clusters = (Sectors - Fat->DataSector) / Boot->cluster_sectors;
    const UCHAR SmallBits = Clusters < FAT_FEWEST_CLUSTERS_16 ? 12 : 16;

    Fat->Bits = Boot->table_sectors_16 == 0 ? 32 : SmallBits;
    Fat->ClusterEnd = FAT_FIRST_CLUSTER + Clusters;
    Fat->NextFree = FAT_FIRST_CLUSTER;
    return Fat->DataSector < Sectors && Clusters < FatHighestEntry(Fat) - FatEndMarks &&
           (Fat->Bits == 32) == (Boot->root_entries == 0) &&
           Fat->ClusterEnd <= Fat->TableSectors * FAT_SECTOR_SIZE * 8 / Fat->Bits;
}

NTSTATUS FatReadVolume(RAMFS_VOLUME *Volume, PDEVICE_OBJECT Target)
{
    FAT_VOLUME *Fat = Volume->Fat = MmAllocateZeroed(sizeof(*Fat), "FtVl");

    if (!Fat) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Fat->Target = Target;
    ObReferenceObject(Target);
    InitializeListHead(&Fat->ChangedFolders);
    if (!NT_SUCCESS(FatTransferSectors(Fat, IRP_MJ_READ, 0, 1, &Fat->Boot)) ||
        !FatTakeGeometry(Fat)) {
        return STATUS_UNRECOGNIZED_VOLUME;
    }
    const SIZE_T TableSize = (SIZE_T)Fat->TableSectors * FAT_SECTOR_SIZE + sizeof(ULONG);

    Fat->Table = MmAllocateZeroed(TableSize + Fat->TableSectors, "FtTb");
    if (!Fat->Table) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Fat->IsSectorChanged = Fat->Table + TableSize;

    const NTSTATUS Status = FatTransferSectors(Fat, IRP_MJ_READ, Fat->Boot.reserved_sectors,
                                               Fat->TableSectors, Fat->Table);

    Volume->ClusterSize = Fat->Boot.cluster_sectors * FAT_SECTOR_SIZE;
    for (ULONG Cluster = FAT_FIRST_CLUSTER; Cluster < Fat->ClusterEnd; Cluster++) {
        Volume->Capacity += Volume->ClusterSize;
        Volume->Used += FatGet(Fat, Cluster) != 0 ? Volume->ClusterSize : 0;
    }
    return NT_SUCCESS(Status) ? FatReadFolders(Volume) : Status;
}

VOID FatFreeVolume(FAT_VOLUME *Fat)
{
    if (Fat->Table) {
        ExFreePool(Fat->Table);
    }
    ObDereferenceObject(Fat->Target);
    ExFreePool(Fat);
}
