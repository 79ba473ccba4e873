/* Changes to a file's times, attributes, size and name, and its deletion. */
#include "fakekernel/drivers/volume.h"

/* Zero leaves a time alone. So do the negative values, which say whether I/O may change it. */
static VOID RamFsSetTime(PLARGE_INTEGER Time, LARGE_INTEGER Value)
{
    if (Value.QuadPart > 0) {
        *Time = Value;
    }
}

static NTSTATUS RamFsSetBasic(const RAMFS_REQUEST *Request)
{
    const LONG64 ResumeUpdates = -2;
    const FILE_BASIC_INFORMATION *New = Request->Buffer;
    FILE_BASIC_INFORMATION *Basic = &Request->Node->Basic;
    const ULONG Kind = Basic->FileAttributes & FILE_ATTRIBUTE_DIRECTORY;

    if (New->FileAttributes & (Kind ? FILE_ATTRIBUTE_TEMPORARY : FILE_ATTRIBUTE_DIRECTORY)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (New->FileAttributes != 0) {
        Basic->FileAttributes = Kind | (New->FileAttributes & RamFsSettableAttributes);
    }
    if (New->LastWriteTime.QuadPart != 0) {
        Request->Open->KeepsWriteTime = New->LastWriteTime.QuadPart != ResumeUpdates;
    }
    KeQuerySystemTimePrecise(&Basic->ChangeTime);
    RamFsSetTime(&Basic->CreationTime, New->CreationTime);
    RamFsSetTime(&Basic->LastAccessTime, New->LastAccessTime);
    RamFsSetTime(&Basic->LastWriteTime, New->LastWriteTime);
    RamFsSetTime(&Basic->ChangeTime, New->ChangeTime);
    return STATUS_SUCCESS;
}

static NTSTATUS RamFsResize(const RAMFS_REQUEST *Request, NTSTATUS (*Set)(RAMFS_DATA *, ULONG64))
{
    const LONG64 Size = ((const LARGE_INTEGER *)Request->Buffer)->QuadPart;
    RAMFS_NODE *Node = Request->Node;

    if (RamFsIsFolder(Node) || Size < 0) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Size < Node->Data.Size && RamFsIsMapped(Node)) {
        return STATUS_USER_MAPPED_FILE;
    }
    const NTSTATUS Status = Set(&Node->Data, Size);
    if (NT_SUCCESS(Status) && !Request->Open->KeepsWriteTime) {
        RamFsNoteWrite(Node);
    }
    return Status;
}

static NTSTATUS RamFsSetDisposition(const RAMFS_REQUEST *Request)
{
    const BOOLEAN Delete = ((const FILE_DISPOSITION_INFORMATION *)Request->Buffer)->DeleteFile != 0;
    RAMFS_NODE *Node = Request->Node;

    if (Delete && (RamFsIsRoot(Node) || RamFsIsReadOnly(Node) || RamFsIsMapped(Node))) {
        return STATUS_CANNOT_DELETE;
    }
    if (Delete && !IsListEmpty(&Node->Children)) {
        return STATUS_DIRECTORY_NOT_EMPTY;
    }
    Node->DeletePending = Request->File->DeletePending = Delete;
    return STATUS_SUCCESS;
}

static BOOLEAN RamFsIsWithin(const RAMFS_NODE *Node, const RAMFS_NODE *Folder)
{
    while (Node && Node != Folder) {
        Node = Node->Parent;
    }
    return Node != NULL;
}

static NTSTATUS RamFsRename(const RAMFS_REQUEST *Request)
{
    PFILE_RENAME_INFORMATION Rename = Request->Buffer;
    const USHORT Size = (USHORT)Rename->FileNameLength;
    const FILE_OBJECT *Target = Request->Location->Parameters.SetFile.FileObject;
    RAMFS_NODE *Node = Request->Node;
    RAMFS_PLACE Place = {
        .Folder = Target ? Target->FsContext : Node->Parent,
        .Name = IoLastComponent(&(UNICODE_STRING){Size, Size, Rename->FileName}),
    };

    if (!Node->Parent || RamFsIsWithin(Place.Folder, Node)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!RamFsIsValidName(&Place.Name, FALSE)) {
        return STATUS_OBJECT_NAME_INVALID;
    }
    if (Node->DeletePending || Place.Folder->DeletePending) {
        return STATUS_DELETE_PENDING;
    }
    if (Node->HandlesBelow != 0) {
        return STATUS_ACCESS_DENIED;
    }
    Place.Node = RamFsFindChild(Place.Folder, &Place.Name);
    if (Place.Node && Place.Node != Node) {
        if (!Request->Location->Parameters.SetFile.ReplaceIfExists) {
            return STATUS_OBJECT_NAME_COLLISION;
        }
        if (RamFsIsFolder(Place.Node) || RamFsIsReadOnly(Place.Node) || RamFsIsMapped(Place.Node) ||
            Place.Node->Handles != 0) {
            return STATUS_ACCESS_DENIED;
        }
    }
    return RamFsMoveNode(Node, &Place);
}

NTSTATUS RamFsSetInformation(const RAMFS_REQUEST *Request)
{
    const FILE_INFORMATION_CLASS Class = Request->Location->Parameters.SetFile.FileInformationClass;

    if ((Request->File->Flags & FO_CLEANUP_COMPLETE) && Class != FileEndOfFileInformation) {
        return STATUS_FILE_CLOSED;
    }
    if (Class != FilePositionInformation) {
        RamFsNoteChange(Request->Node);
    }
    switch (Class) {
    case FileBasicInformation:
        return RamFsSetBasic(Request);
    case FileEndOfFileInformation:
        return RamFsResize(Request, RamFsSetSize);
    case FileAllocationInformation:
        return RamFsResize(Request, RamFsSetAllocation);
    case FileDispositionInformation:
        return RamFsSetDisposition(Request);
    case FileRenameInformation:
        return RamFsRename(Request);
    case FilePositionInformation:
        Request->File->CurrentByteOffset = *(const LARGE_INTEGER *)Request->Buffer;
        return STATUS_SUCCESS;
    default:
        return STATUS_INVALID_PARAMETER;
    }
}
