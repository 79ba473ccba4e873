/* From the tree in RAM to a FAT volume's folders. */
#include "fakekernel/drivers/fat.h"

enum {
    FatOwnEntries = 2 /* "." and "..", or the label */
};

static ULONG FatPartsFor(ULONG NameLength)
{
    return (NameLength + FAT_PART_LENGTH - 1) / FAT_PART_LENGTH;
}

static ULONG FatCountEntries(const RAMFS_NODE *Folder)
{
    ULONG Count = Folder->Parent ? FatOwnEntries : Folder->Data.Volume->Fat->Label.name[0] != 0;

    FOR_EACH_ENTRY (RAMFS_NODE, Child, &Folder->Children, Link) {
        Count += 1 + (Child->Fat.HasLongName ? FatPartsFor(Child->Name.Length / sizeof(WCHAR)) : 0);
    }
    return Count;
}

NTSTATUS FatMakeRoom(RAMFS_NODE *Folder, ULONG NameLength)
{
    const ULONG Count = FatCountEntries(Folder) + 1 + FatPartsFor(NameLength);
    const ULONG Size = Count * sizeof(struct fat_entry);

    if (Size <= FatFolderSize(Folder)) {
        return STATUS_SUCCESS;
    }
    if (FatIsFixedRoot(Folder) || Count > FAT_MOST_ENTRIES) {
        return STATUS_CANNOT_MAKE;
    }
    const NTSTATUS Status = RamFsSetAllocation(&Folder->Data, Size);

    Folder->Data.Stored = Folder->Data.Allocation; /* New clusters hold anything. */
    return Status;
}

static VOID FatNoteFolder(RAMFS_NODE *Folder)
{
    if (Folder && RamFsIsFolder(Folder) && !Folder->Fat.ChangeLink.Flink) {
        InsertTailList(&Folder->Data.Volume->Fat->ChangedFolders, &Folder->Fat.ChangeLink);
    }
}

VOID FatNoteChange(RAMFS_NODE *Node)
{
    FatNoteFolder(Node);
    FatNoteFolder(Node->Parent);
}

/* The root's cluster is written as 0. With `Dots`, that is the name. */
static struct fat_entry FatEntryOf(const RAMFS_NODE *Node, PCSTR Dots)
{
    const ULONG Cluster = Node->Parent ? Node->Data.Chain.First : 0;
    struct fat_entry Entry = Node->Fat.Entry;

    if (Dots) {
        Entry = (struct fat_entry){0};
        RtlCopyMemory(Entry.name, Dots, sizeof(Entry.name));
    }
    Entry.attributes = (UCHAR)Node->Basic.FileAttributes;
    Entry.created = FatPackTime(Node->Basic.CreationTime);
    Entry.accessed = (USHORT)(FatPackTime(Node->Basic.LastAccessTime) >> 16);
    Entry.written = FatPackTime(Node->Basic.LastWriteTime);
    Entry.cluster_high = (USHORT)(Cluster >> 16);
    Entry.cluster_low = (USHORT)Cluster;
    Entry.size = Node->Data.Size;
    return Entry;
}

/* A NUL ends a name that leaves room for it, and the rest is filled. */
static struct fat_entry *FatPutLongName(struct fat_entry *Next, const RAMFS_NODE *Node)
{
    const ULONG Length = Node->Name.Length / sizeof(WCHAR);

    for (ULONG Number = FatPartsFor(Length); Number != 0; Number--) {
        struct fat_name_part *Part = (struct fat_name_part *)Next++;
        WCHAR Text[FAT_PART_LENGTH];

        for (ULONG Index = 0, Place = (Number - 1) * FAT_PART_LENGTH; Index < FAT_PART_LENGTH;
             Index++, Place++) {
            /* One terminator follows the name, and then all bits are set. */
            const WCHAR Padding = Place == Length ? UNICODE_NULL : MAXUSHORT;

            Text[Index] = Place < Length ? Node->Name.Buffer[Place] : Padding;
        }
        Part->number = (UCHAR)(Number | (Number == FatPartsFor(Length) ? FAT_LAST_PART : 0));
        Part->attributes = FAT_LONG_NAME;
        Part->checksum = FatChecksum(Node->Fat.Entry.name);
        FatCopyNamePart(Part, Text, TRUE);
    }
    return Next;
}

/* Past `Stored`, the disk has only zeros already. */
static NTSTATUS FatWriteFolder(RAMFS_NODE *Folder)
{
    const FAT_VOLUME *Fat = Folder->Data.Volume->Fat;
    const ULONG Used =
        (ULONG)align_up(FatCountEntries(Folder) * sizeof(struct fat_entry), FAT_SECTOR_SIZE);
    const ULONG Size = max(max(Used, Folder->Data.Stored), FAT_SECTOR_SIZE);
    struct fat_entry *Entries = MmAllocateZeroed(Size, "FtDr");
    struct fat_entry *Next = Entries;

    if (!Entries) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (Folder->Parent) {
        *Next++ = FatEntryOf(Folder, ".          ");
        *Next++ = FatEntryOf(Folder->Parent, "..         ");
    } else if (Fat->Label.name[0] != 0) {
        *Next++ = Fat->Label;
    }
    FOR_EACH_ENTRY (RAMFS_NODE, Child, &Folder->Children, Link) {
        Next = Child->Fat.HasLongName ? FatPutLongName(Next, Child) : Next;
        *Next++ = FatEntryOf(Child, NULL);
    }
    const NTSTATUS Status = FatTransferFolder(Folder, IRP_MJ_WRITE, Size, Entries);

    Folder->Data.Stored = NT_SUCCESS(Status) ? Used : Size;
    ExFreePool(Entries);
    return Status;
}

NTSTATUS FatWriteChanges(RAMFS_VOLUME *Volume)
{
    PLIST_ENTRY Changed = &Volume->Fat->ChangedFolders;
    NTSTATUS Status = FatWriteTable(Volume);

    while (NT_SUCCESS(Status) && !IsListEmpty(Changed)) {
        RAMFS_NODE *Folder = CONTAINING_RECORD(RemoveHeadList(Changed), RAMFS_NODE, Fat.ChangeLink);

        Folder->Fat.ChangeLink.Flink = NULL;
        Status = Folder->Parent || RamFsIsRoot(Folder) ? FatWriteFolder(Folder) : STATUS_SUCCESS;
    }
    return Status;
}
