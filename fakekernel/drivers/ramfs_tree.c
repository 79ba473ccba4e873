/* The tree of files and folders. Names keep their case, and match without it. */
#include "fakekernel/drivers/fat.h"

static VOID RamFsInitializeNode(RAMFS_NODE *Node, RAMFS_VOLUME *Volume, ULONG Attributes)
{
    Node->Header.NodeByteSize = sizeof(*Node);
    Node->Data.Volume = Volume;
    Node->Id = ++Volume->LastId;
    InitializeListHead(&Node->Children);
    KeQuerySystemTimePrecise(&Node->Basic.CreationTime);
    Node->Basic.LastAccessTime = Node->Basic.LastWriteTime = Node->Basic.ChangeTime =
        Node->Basic.CreationTime;
    Node->Basic.FileAttributes = Attributes;
}

VOID RamFsInitializeVolume(RAMFS_VOLUME *Volume, PVPB Vpb)
{
    KeInitializeMutex(&Volume->Mutex, 0);
    Volume->Vpb = Vpb;
    RamFsInitializeNode(&Volume->Root, Volume, FILE_ATTRIBUTE_DIRECTORY);
}

RAMFS_NODE *RamFsNextNode(const RAMFS_NODE *Node)
{
    if (!IsListEmpty(&Node->Children)) {
        return CONTAINING_RECORD(Node->Children.Flink, RAMFS_NODE, Link);
    }
    while (Node->Parent && Node->Link.Flink == &Node->Parent->Children) {
        Node = Node->Parent;
    }
    return Node->Parent ? CONTAINING_RECORD(Node->Link.Flink, RAMFS_NODE, Link) : NULL;
}

VOID RamFsNoteChange(RAMFS_NODE *Node)
{
    if (Node->Data.Volume->Fat) {
        FatNoteChange(Node);
    }
}

VOID RamFsNoteWrite(RAMFS_NODE *Node)
{
    KeQuerySystemTimePrecise(&Node->Basic.LastWriteTime);
    Node->Basic.ChangeTime = Node->Basic.LastWriteTime;
    RamFsNoteChange(Node);
}

BOOLEAN RamFsIsValidName(PCUNICODE_STRING Name, BOOLEAN AllowWildcards)
{
    const SIZE_T Count = Name->Length / sizeof(WCHAR);
    SIZE_T Dots = 0;

    for (SIZE_T Index = 0; Index < Count; Index++) {
        const WCHAR Character = Name->Buffer[Index];

        if (Character < L' ' || Character == L'\\' || Character == L'/' || Character == L':' ||
            Character == L'|') {
            return FALSE;
        }
        Dots += Character == L'.';
    }
    if (Count == 0 || Count > RamFsLongestName) {
        return FALSE;
    }
    const BOOLEAN IsRelative = Dots == Count && Count <= 2;
    return AllowWildcards || (!IsRelative && !FsRtlDoesNameContainWildCards((PVOID)Name));
}

RAMFS_NODE *RamFsFindChild(const RAMFS_NODE *Folder, PCUNICODE_STRING Name)
{
    FOR_EACH_ENTRY (RAMFS_NODE, Child, &Folder->Children, Link) {
        if (RtlEqualUnicodeString(&Child->Name, Name, TRUE)) {
            return Child;
        }
    }
    return NULL;
}

NTSTATUS RamFsWalk(RAMFS_NODE *Start, UNICODE_STRING Path, BOOLEAN MakeFolders, RAMFS_PLACE *Place)
{
    *Place = (RAMFS_PLACE){Start->Parent, Start->Name, Start};
    while (Path.Length != 0) {
        if (!Place->Node && MakeFolders) {
            const NTSTATUS Status = RamFsCreateNode(Place, FILE_ATTRIBUTE_DIRECTORY);
            if (!NT_SUCCESS(Status)) {
                return Status;
            }
        }
        if (!Place->Node || !RamFsIsFolder(Place->Node)) {
            return STATUS_OBJECT_PATH_NOT_FOUND;
        }
        if (Place->Node->DeletePending) {
            return STATUS_DELETE_PENDING;
        }
        if (Path.Buffer[0] == L'\\') {
            return STATUS_OBJECT_NAME_INVALID;
        }
        FsRtlDissectName(Path, &Place->Name, &Path);
        if (!RamFsIsValidName(&Place->Name, FALSE)) {
            return STATUS_OBJECT_NAME_INVALID;
        }
        Place->Folder = Place->Node;
        Place->Node = RamFsFindChild(Place->Folder, &Place->Name);
    }
    return STATUS_SUCCESS;
}

static VOID RamFsCountInFolders(const RAMFS_NODE *Node, LONG Change)
{
    for (RAMFS_NODE *Folder = Node->Parent; Folder; Folder = Folder->Parent) {
        Folder->HandlesBelow += Change;
    }
}

VOID RamFsCountHandles(RAMFS_NODE *Node, LONG Change)
{
    Node->Handles += Change;
    RamFsCountInFolders(Node, Change);
}

static VOID RamFsLink(RAMFS_NODE *Node, RAMFS_NODE *Folder)
{
    PLIST_ENTRY Next = &Folder->Children;

    FOR_EACH_ENTRY (RAMFS_NODE, Child, &Folder->Children, Link) {
        if (RtlCompareUnicodeString(&Child->Name, &Node->Name, TRUE) > 0) {
            Next = &Child->Link;
            break;
        }
    }
    InsertTailList(Next, &Node->Link);
    Node->Parent = Folder;
    RamFsCountInFolders(Node, (LONG)Node->Handles);
}

static NTSTATUS RamFsMakeRoom(RAMFS_NODE *Folder, USHORT NameSize)
{
    return Folder->Data.Volume->Fat ? FatMakeRoom(Folder, NameSize / sizeof(WCHAR))
                                    : STATUS_SUCCESS;
}

static VOID RamFsNoteNewName(RAMFS_NODE *Node)
{
    RamFsNoteWrite(Node->Parent);
    RamFsNoteChange(Node);
    if (Node->Data.Volume->Fat) {
        FatChooseShortName(Node);
    }
}

static VOID RamFsUnlink(RAMFS_NODE *Node)
{
    RamFsNoteWrite(Node->Parent);
    RamFsCountInFolders(Node, -(LONG)Node->Handles);
    RemoveEntryList(&Node->Link);
    RtlFreeUnicodeString(&Node->Name);
    Node->Parent = NULL;
}

NTSTATUS RamFsAddNode(RAMFS_PLACE *Place, ULONG Attributes)
{
    RAMFS_NODE *Node = MmAllocateZeroed(sizeof(*Node), "RfNd");

    if (!Node) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = ObJoinNames(&Node->Name, &Place->Name, NULL);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Node);
        return Status;
    }
    RamFsInitializeNode(Node, Place->Folder->Data.Volume, Attributes);
    RamFsLink(Node, Place->Folder);
    Place->Node = Node;
    return STATUS_SUCCESS;
}

NTSTATUS RamFsCreateNode(RAMFS_PLACE *Place, ULONG Attributes)
{
    NTSTATUS Status = RamFsMakeRoom(Place->Folder, Place->Name.Length);

    if (NT_SUCCESS(Status)) {
        Status = RamFsAddNode(Place, Attributes);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RamFsNoteNewName(Place->Node);
    Status = RamFsIsFolder(Place->Node) ? RamFsMakeRoom(Place->Node, 0) : STATUS_SUCCESS;
    if (!NT_SUCCESS(Status)) {
        RamFsDeleteNode(Place->Node);
        Place->Node = NULL;
    }
    return Status;
}

NTSTATUS RamFsMoveNode(RAMFS_NODE *Node, const RAMFS_PLACE *Place)
{
    UNICODE_STRING Name;
    NTSTATUS Status = RamFsMakeRoom(Place->Folder, Place->Name.Length);

    if (NT_SUCCESS(Status)) {
        Status = ObJoinNames(&Name, &Place->Name, NULL);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Place->Node && Place->Node != Node) {
        RamFsDeleteNode(Place->Node);
    }
    RamFsUnlink(Node);
    Node->Name = Name;
    RamFsLink(Node, Place->Folder);
    RamFsNoteNewName(Node);
    return STATUS_SUCCESS;
}

VOID RamFsDeleteNode(RAMFS_NODE *Node)
{
    Node->DeletePending = TRUE;
    RamFsUnlink(Node);
    RamFsFreeIfUnused(Node);
}

VOID RamFsFreeIfUnused(RAMFS_NODE *Node)
{
    if (Node->Files == 0 && !Node->Parent && !RamFsIsRoot(Node)) {
        RamFsSetAllocation(&Node->Data, 0);
        if (Node->Fat.ChangeLink.Flink) {
            RemoveEntryList(&Node->Fat.ChangeLink);
        }
        ExFreePool(Node);
    }
}
