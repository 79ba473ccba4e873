/*
 * FAT12, FAT16 and FAT32 behind a volume in RAM. The table and every folder are read at the mount,
 * and what has changed is written back whole. Files' bytes are read as they are needed.
 */
#pragma once

#include "fakekernel/drivers/volume.h"

typedef struct _FAT_VOLUME {
    PDEVICE_OBJECT Target;
    struct fat_boot_sector Boot;
    ULONG Bits; /* in an entry of the table */
    ULONG TableSectors;
    ULONG RootSector; /* unless the root is a chain, as in FAT32 */
    ULONG DataSector;
    ULONG ClusterEnd;
    ULONG NextFree; /* No cluster before it is. */
    PUCHAR Table;
    PBOOLEAN IsSectorChanged; /* for each of the table's */
    BOOLEAN IsTableChanged;
    struct fat_entry Label; /* or zeros */
    LIST_ENTRY ChangedFolders;
} FAT_VOLUME;

static inline BOOLEAN FatIsFixedRoot(const RAMFS_NODE *Node)
{
    return RamFsIsRoot(Node) && Node->Data.Volume->Fat->Bits != 32;
}

static inline ULONG FatFolderSize(const RAMFS_NODE *Folder)
{
    const FAT_VOLUME *Fat = Folder->Data.Volume->Fat;

    return FatIsFixedRoot(Folder) ? (Fat->DataSector - Fat->RootSector) * FAT_SECTOR_SIZE
                                  : Folder->Data.Allocation;
}

/* fat_table.c */
/* Leaves something for FatFreeVolume even if it fails. */
NTSTATUS FatReadVolume(RAMFS_VOLUME *Volume, PDEVICE_OBJECT Target);
VOID FatFreeVolume(FAT_VOLUME *Fat);
NTSTATUS FatTransferSectors(const FAT_VOLUME *Fat, UCHAR Major, ULONG First, ULONG Count,
                            PVOID Buffer);
/* Of whole sectors within the allocation. */
NTSTATUS FatTransfer(RAMFS_DATA *Data, UCHAR Major, ULONG Offset, ULONG Length, PUCHAR Buffer);
NTSTATUS FatTransferFolder(RAMFS_NODE *Folder, UCHAR Major, ULONG Length, PVOID Buffer);
/* Takes over a chain from the disk. `IsTaken` has a flag per cluster, to find any used twice. */
NTSTATUS FatAdoptChain(RAMFS_DATA *Data, ULONG First, PBOOLEAN IsTaken);
/* The volume has room. It leaves `Data->Allocation` to the caller. */
VOID FatResizeChain(RAMFS_DATA *Data, ULONG Allocation);
NTSTATUS FatWriteTable(const RAMFS_VOLUME *Volume);

/* fat_names.c */
UCHAR FatChecksum(const UCHAR Short[FAT_SHORT_NAME_SIZE]);
/* Returns its length. */
ULONG FatExpandShortName(const struct fat_entry *Entry, WCHAR Name[FAT_SHORT_NAME_SIZE + 1]);
/* For a node that is in its folder. */
VOID FatChooseShortName(RAMFS_NODE *Node);
VOID FatCopyNamePart(struct fat_name_part *Part, WCHAR Text[FAT_PART_LENGTH], BOOLEAN IsToPart);

/* fat_time.c. The date is a packed time's upper half. */
LARGE_INTEGER FatUnpackTime(ULONG Packed);
ULONG FatPackTime(LARGE_INTEGER Time);

/* fat_read.c */
NTSTATUS FatReadFolders(RAMFS_VOLUME *Volume);

/* fat_write.c */
/* Grows a folder, if it cannot hold one more name of this length. */
NTSTATUS FatMakeRoom(RAMFS_NODE *Folder, ULONG NameLength);
VOID FatNoteChange(RAMFS_NODE *Node);
NTSTATUS FatWriteChanges(RAMFS_VOLUME *Volume);
