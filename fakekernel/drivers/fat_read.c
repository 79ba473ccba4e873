/* From a FAT volume's folders to the tree in RAM. */
#include "fakekernel/drivers/fat.h"

enum {
    FatMostParts = 20,
};

typedef struct _FAT_NAME {
    WCHAR Text[FatMostParts * FAT_PART_LENGTH + 1];
    ULONG NextPart; /* 0 once it is whole */
    BOOLEAN IsSound;
    UCHAR Checksum;
} FAT_NAME;

static VOID FatTakePart(FAT_NAME *Name, struct fat_name_part *Part)
{
    const ULONG Number = Part->number & ~FAT_LAST_PART;

    if (Part->number & FAT_LAST_PART) {
        *Name = (FAT_NAME){
            .NextPart = Number, .IsSound = Number <= FatMostParts, .Checksum = Part->checksum};
    }
    Name->IsSound &= Number != 0 && Number == Name->NextPart && Part->checksum == Name->Checksum;
    if (Name->IsSound) {
        FatCopyNamePart(Part, Name->Text + (SIZE_T)--Name->NextPart * FAT_PART_LENGTH, FALSE);
    }
}

static NTSTATUS FatTakeEntry(RAMFS_NODE *Folder, const struct fat_entry *Entry, FAT_NAME *Long,
                             PBOOLEAN IsTaken)
{
    const BOOLEAN IsLong =
        Long->IsSound && Long->NextPart == 0 && Long->Checksum == FatChecksum(Entry->name);
    const SIZE_T Length = IsLong ? wcslen(Long->Text) : FatExpandShortName(Entry, Long->Text);
    const USHORT Size = (USHORT)(Length * sizeof(WCHAR));
    const ULONG High = Folder->Data.Volume->Fat->Bits == 32 ? Entry->cluster_high : 0;
    RAMFS_PLACE Place = {Folder, {Size, Size, Long->Text}, NULL};
    NTSTATUS Status = RamFsAddNode(
        &Place, Entry->attributes & (RamFsSettableAttributes | FILE_ATTRIBUTE_DIRECTORY));

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RAMFS_NODE *Node = Place.Node;

    Node->Fat.Entry = *Entry;
    Node->Fat.HasLongName = IsLong;
    Node->Basic.CreationTime = FatUnpackTime(Entry->created);
    Node->Basic.LastAccessTime = FatUnpackTime((ULONG)Entry->accessed << 16);
    Node->Basic.LastWriteTime = Node->Basic.ChangeTime = FatUnpackTime(Entry->written);
    Node->Data.Size = Node->Data.Stored = RamFsIsFolder(Node) ? 0 : Entry->size;
    Status = FatAdoptChain(&Node->Data, High << 16 | Entry->cluster_low, IsTaken);
    return Node->Data.Size <= Node->Data.Allocation ? Status : STATUS_DISK_CORRUPT_ERROR;
}

static NTSTATUS FatTakeEntries(RAMFS_NODE *Folder, struct fat_entry *Entries, SIZE_T Count,
                               PBOOLEAN IsTaken)
{
    FAT_NAME Long = {0};
    NTSTATUS Status = STATUS_SUCCESS;

    for (struct fat_entry *Entry = Entries;
         NT_SUCCESS(Status) && Entry < Entries + Count && Entry->name[0] != FAT_NO_MORE_ENTRIES;
         Entry++) {
        const BOOLEAN IsInUse = Entry->name[0] != FAT_DELETED && Entry->name[0] != '.';

        if (Entry->name[0] != FAT_DELETED && Entry->attributes == FAT_LONG_NAME) {
            FatTakePart(&Long, (struct fat_name_part *)Entry);
            continue;
        }
        if (IsInUse && (Entry->attributes & FAT_LABEL)) {
            Folder->Data.Volume->Fat->Label = *Entry;
        } else if (IsInUse) {
            Status = FatTakeEntry(Folder, Entry, &Long, IsTaken);
        }
        Long.IsSound = FALSE;
    }
    return Status;
}

static NTSTATUS FatReadFolder(RAMFS_NODE *Folder, PBOOLEAN IsTaken)
{
    const ULONG Size = FatFolderSize(Folder);

    if (Size == 0 || Size > FAT_MOST_ENTRIES * sizeof(struct fat_entry)) {
        return STATUS_DISK_CORRUPT_ERROR;
    }
    struct fat_entry *Entries = MmAllocateZeroed(Size, "FtDr");
    if (!Entries) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = FatTransferFolder(Folder, IRP_MJ_READ, Size, Entries);

    if (NT_SUCCESS(Status)) {
        Status = FatTakeEntries(Folder, Entries, Size / sizeof(*Entries), IsTaken);
    }
    Folder->Data.Stored = Size;
    ExFreePool(Entries);
    return Status;
}

/* No cluster is taken twice, so this ends. */
NTSTATUS FatReadFolders(RAMFS_VOLUME *Volume)
{
    const FAT_VOLUME *Fat = Volume->Fat;
    PBOOLEAN IsTaken = MmAllocateZeroed(Fat->ClusterEnd, "FtTk");

    if (!IsTaken) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = FatAdoptChain(&Volume->Root.Data,
                                    Fat->Bits == 32 ? Fat->Boot.fat32.root_cluster : 0, IsTaken);

    for (RAMFS_NODE *Node = &Volume->Root; NT_SUCCESS(Status) && Node; Node = RamFsNextNode(Node)) {
        Status = RamFsIsFolder(Node) ? FatReadFolder(Node, IsTaken) : STATUS_SUCCESS;
    }
    ExFreePool(IsTaken);
    return Status;
}
