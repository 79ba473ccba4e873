/* Opening, creating and closing files and folders. */
#include "fakekernel/drivers/volume.h"

typedef struct _RAMFS_CREATE {
    RAMFS_VOLUME *Volume;
    PFILE_OBJECT File;
    ACCESS_MASK Access;
    ULONG Sharing;
    ULONG Disposition;
    ULONG Options;
    ULONG Attributes;
    ULONG64 Allocation;
    BOOLEAN EndsInSeparator;
    RAMFS_PLACE Place;
    ULONG Outcome; /* FILE_OPENED and its like */
} RAMFS_CREATE;

static BOOLEAN RamFsReplaces(const RAMFS_CREATE *Create)
{
    return Create->Disposition == FILE_SUPERSEDE || Create->Disposition == FILE_OVERWRITE ||
           Create->Disposition == FILE_OVERWRITE_IF;
}

static NTSTATUS RamFsFindPlace(RAMFS_CREATE *Create)
{
    const FILE_OBJECT *Related = Create->File->RelatedFileObject;
    UNICODE_STRING Path = Create->File->FileName;

    if (Related && !Related->FsContext) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!Related && Path.Length != 0) {
        Path = IoSkipCharacters(&Path, Path.Buffer[0] == L'\\');
    }
    Create->EndsInSeparator =
        Path.Length != 0 && Path.Buffer[Path.Length / sizeof(WCHAR) - 1] == L'\\';
    return RamFsWalk(Related ? Related->FsContext : &Create->Volume->Root, Path, FALSE,
                     &Create->Place);
}

static NTSTATUS RamFsCheckKind(const RAMFS_CREATE *Create, const RAMFS_NODE *Node)
{
    if (!RamFsIsFolder(Node)) {
        if (Create->Options & FILE_DIRECTORY_FILE) {
            return STATUS_NOT_A_DIRECTORY;
        }
        return Create->EndsInSeparator ? STATUS_OBJECT_NAME_INVALID : STATUS_SUCCESS;
    }
    if ((Create->Options & FILE_NON_DIRECTORY_FILE) && !(Create->File->Flags & FO_VOLUME_OPEN)) {
        return STATUS_FILE_IS_A_DIRECTORY;
    }
    return RamFsReplaces(Create) ? STATUS_OBJECT_NAME_COLLISION : STATUS_SUCCESS;
}

static NTSTATUS RamFsCheckAccess(const RAMFS_CREATE *Create, RAMFS_NODE *Node)
{
    const ULONG Guarded = FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_SYSTEM;
    ACCESS_MASK Needed = Create->Access;

    if (RamFsReplaces(Create)) {
        Needed |= Create->Disposition == FILE_SUPERSEDE ? DELETE : FILE_WRITE_DATA;
        if (Node->Basic.FileAttributes & Guarded & ~Create->Attributes) {
            return STATUS_ACCESS_DENIED;
        }
    }
    const BOOLEAN Writes =
        !RamFsIsFolder(Node) &&
        ((Needed & (FILE_WRITE_DATA | FILE_APPEND_DATA)) || RamFsReplaces(Create));
    if (Writes && RamFsIsReadOnly(Node)) {
        return STATUS_ACCESS_DENIED;
    }
    if (Writes && Node->Sections.ImageSectionObject) {
        return STATUS_SHARING_VIOLATION;
    }
    if ((Create->Options & FILE_DELETE_ON_CLOSE) &&
        (RamFsIsReadOnly(Node) || RamFsIsRoot(Node) || Node->Sections.ImageSectionObject)) {
        return STATUS_CANNOT_DELETE;
    }
    return IoCheckShareAccess(Needed, Create->Sharing, Create->File, &Node->Sharing, FALSE);
}

static NTSTATUS RamFsEmptyFile(RAMFS_CREATE *Create, RAMFS_NODE *Node)
{
    const BOOLEAN Supersedes = Create->Disposition == FILE_SUPERSEDE;

    if (RamFsIsMapped(Node)) {
        return STATUS_USER_MAPPED_FILE;
    }
    if (Create->Allocation > RamFsFreeSpace(Node) + Node->Data.Allocation) {
        return STATUS_DISK_FULL;
    }
    RamFsSetSize(&Node->Data, 0);
    RamFsNoteWrite(Node);
    Node->Basic.FileAttributes =
        Create->Attributes | FILE_ATTRIBUTE_ARCHIVE | (Supersedes ? 0 : Node->Basic.FileAttributes);
    Create->Outcome = Supersedes ? FILE_SUPERSEDED : FILE_OVERWRITTEN;
    return RamFsSetAllocation(&Node->Data, Create->Allocation);
}

static NTSTATUS RamFsOpenExisting(RAMFS_CREATE *Create, RAMFS_NODE *Node)
{
    if (Node->DeletePending) {
        return STATUS_DELETE_PENDING;
    }
    if (Create->Disposition == FILE_CREATE) {
        Create->Outcome = FILE_EXISTS;
        return STATUS_OBJECT_NAME_COLLISION;
    }
    NTSTATUS Status = RamFsCheckKind(Create, Node);
    if (NT_SUCCESS(Status)) {
        Status = RamFsCheckAccess(Create, Node);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Create->Outcome = FILE_OPENED;
    return RamFsReplaces(Create) ? RamFsEmptyFile(Create, Node) : STATUS_SUCCESS;
}

static NTSTATUS RamFsOpenNew(RAMFS_CREATE *Create)
{
    const BOOLEAN Folder = (Create->Options & FILE_DIRECTORY_FILE) != 0;

    if (Create->Disposition == FILE_OPEN || Create->Disposition == FILE_OVERWRITE) {
        Create->Outcome = FILE_DOES_NOT_EXIST;
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    if (Create->EndsInSeparator && !Folder) {
        return STATUS_OBJECT_NAME_INVALID;
    }
    if ((Create->Options & FILE_DELETE_ON_CLOSE) &&
        (Create->Attributes & FILE_ATTRIBUTE_READONLY)) {
        return STATUS_CANNOT_DELETE;
    }
    if (!Folder && Create->Allocation > RamFsFreeSpace(Create->Place.Folder)) {
        return STATUS_DISK_FULL;
    }
    const NTSTATUS Status =
        RamFsCreateNode(&Create->Place, Create->Attributes | (Folder ? FILE_ATTRIBUTE_DIRECTORY
                                                                     : FILE_ATTRIBUTE_ARCHIVE));
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Create->Outcome = FILE_CREATED;
    return Folder ? Status : RamFsSetAllocation(&Create->Place.Node->Data, Create->Allocation);
}

/* The first half of a rename: opens the folder that the new name will be in. */
static NTSTATUS RamFsOpenTargetFolder(RAMFS_CREATE *Create)
{
    Create->Outcome = Create->Place.Node ? FILE_EXISTS : FILE_DOES_NOT_EXIST;
    Create->Place.Node = Create->Place.Folder;
    return Create->Place.Folder ? RamFsCheckAccess(Create, Create->Place.Folder)
                                : STATUS_OBJECT_NAME_INVALID;
}

static NTSTATUS RamFsOpen(RAMFS_CREATE *Create, UCHAR Flags)
{
    const NTSTATUS Status = RamFsFindPlace(Create);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Flags & SL_OPEN_TARGET_DIRECTORY) {
        return RamFsOpenTargetFolder(Create);
    }
    return Create->Place.Node ? RamFsOpenExisting(Create, Create->Place.Node)
                              : RamFsOpenNew(Create);
}

NTSTATUS RamFsCreate(const RAMFS_REQUEST *Request)
{
    const IO_STACK_LOCATION *Location = Request->Location;
    PFILE_OBJECT File = Request->File;
    RAMFS_CREATE Create = {
        .Volume = Location->DeviceObject->DeviceExtension,
        .File = File,
        .Access = Location->Parameters.Create.SecurityContext->DesiredAccess,
        .Sharing = Location->Parameters.Create.ShareAccess,
        .Disposition = Location->Parameters.Create.Options >> IoDispositionShift,
        .Options = Location->Parameters.Create.Options & FILE_VALID_OPTION_FLAGS,
        .Attributes = Location->Parameters.Create.FileAttributes & RamFsSettableAttributes,
        .Allocation = Request->Irp->Overlay.AllocationSize.QuadPart,
    };

    if (Location->Parameters.Create.EaLength != 0) {
        return STATUS_EAS_NOT_SUPPORTED;
    }
    if (Create.Options & FILE_OPEN_BY_FILE_ID) {
        return STATUS_INVALID_PARAMETER;
    }
    RAMFS_OPEN *Open = MmAllocateZeroed(sizeof(*Open), "RfOp");
    if (!Open) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    if (File->FileName.Length == 0 && !File->RelatedFileObject) {
        File->Flags |= FO_VOLUME_OPEN;
    }
    const NTSTATUS Status = RamFsOpen(&Create, Location->Flags);
    Request->Irp->IoStatus.Information = Create.Outcome;
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Open);
        return Status;
    }
    RAMFS_NODE *Node = Create.Place.Node;
    IoCheckShareAccess(Create.Access, Create.Sharing, File, &Node->Sharing, TRUE);
    Node->Files++;
    RamFsCountHandles(Node, 1);
    Open->DeleteOnClose = (Create.Options & FILE_DELETE_ON_CLOSE) != 0;
    File->FsContext = Node;
    File->FsContext2 = Open;
    File->SectionObjectPointer = RamFsIsFolder(Node) ? NULL : &Node->Sections;
    return STATUS_SUCCESS;
}

NTSTATUS RamFsCleanUp(const RAMFS_REQUEST *Request)
{
    RAMFS_NODE *Node = Request->Node;

    if (Request->File->Flags & FO_CLEANUP_COMPLETE) {
        return STATUS_SUCCESS;
    }
    Request->File->Flags |= FO_CLEANUP_COMPLETE;
    Request->File->PrivateCacheMap = NULL;
    IoRemoveShareAccess(Request->File, &Node->Sharing);
    RamFsCountHandles(Node, -1);
    if (Request->Open->DeleteOnClose && IsListEmpty(&Node->Children)) {
        Node->DeletePending = TRUE;
    }
    if (Node->Handles == 0 && Node->DeletePending) {
        RamFsDeleteNode(Node);
    }
    if (Node->Handles == 0 && Node->Data.Volume->Fat && !RamFsIsFolder(Node)) {
        RamFsSetAllocation(&Node->Data, Node->Data.Size);
    }
    RamFsWriteBack(Node);
    return STATUS_SUCCESS;
}

/* A view may have written since the cleanup. The cache lasts as long as the file is open. */
NTSTATUS RamFsClose(const RAMFS_REQUEST *Request)
{
    RAMFS_NODE *Node = Request->Node;
    RAMFS_VOLUME *Volume = Node->Data.Volume;

    RamFsCleanUp(Request); /* in case a filter kept that request from us */
    RtlFreeUnicodeString(&Request->Open->Pattern);
    RtlFreeUnicodeString(&Request->Open->Last);
    ExFreePool(Request->Open);
    if (--Node->Files == 0 && Volume->Fat && NT_SUCCESS(RamFsWriteBack(Node))) {
        RamFsDropCache(&Node->Data);
    }
    RamFsFreeIfUnused(Node);
    RamFsWriteBack(&Volume->Root);
    return STATUS_SUCCESS;
}
