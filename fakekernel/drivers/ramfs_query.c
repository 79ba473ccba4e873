/* Questions about a file and about the volume. The I/O manager has checked the fixed sizes. */
#include "fakekernel/drivers/volume.h"

#define REPLY(Request, ...) RamFsReply(Request, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static NTSTATUS RamFsReply(const RAMFS_REQUEST *Request, const VOID *Answer, ULONG Size)
{
    /* Both kinds of query have their length in the same place. */
    const ULONG Copied = min(Size, Request->Location->Parameters.QueryFile.Length);

    RtlCopyMemory(Request->Buffer, Answer, Copied);
    Request->Irp->IoStatus.Information = Copied;
    return Copied == Size ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
}

static FILE_BASIC_INFORMATION RamFsBasic(const RAMFS_NODE *Node)
{
    FILE_BASIC_INFORMATION Basic = Node->Basic;

    if (Basic.FileAttributes == 0) {
        Basic.FileAttributes = FILE_ATTRIBUTE_NORMAL;
    }
    return Basic;
}

static FILE_STANDARD_INFORMATION RamFsStandard(const RAMFS_NODE *Node)
{
    return (FILE_STANDARD_INFORMATION){
        .AllocationSize.QuadPart = Node->Data.Allocation,
        .EndOfFile.QuadPart = Node->Data.Size,
        .NumberOfLinks = !Node->DeletePending,
        .DeletePending = Node->DeletePending,
        .Directory = RamFsIsFolder(Node),
    };
}

FILE_NETWORK_OPEN_INFORMATION RamFsDescribe(const RAMFS_NODE *Node)
{
    return (FILE_NETWORK_OPEN_INFORMATION){
        .CreationTime = Node->Basic.CreationTime,
        .LastAccessTime = Node->Basic.LastAccessTime,
        .LastWriteTime = Node->Basic.LastWriteTime,
        .ChangeTime = Node->Basic.ChangeTime,
        .AllocationSize.QuadPart = Node->Data.Allocation,
        .EndOfFile.QuadPart = Node->Data.Size,
        .FileAttributes = RamFsBasic(Node).FileAttributes,
    };
}

/* Ends the answer with the path from the root, or with as much of it as fits. */
static NTSTATUS RamFsReplyWithPath(const RAMFS_REQUEST *Request, PFILE_NAME_INFORMATION Answer)
{
    const ULONG Before = (ULONG)((PUCHAR)Answer->FileName - (PUCHAR)Request->Buffer);
    const ULONG Room = (Request->Location->Parameters.QueryFile.Length - Before) / sizeof(WCHAR);
    const RAMFS_NODE *Node;
    ULONG Count = 0;

    for (Node = Request->Node; Node->Parent; Node = Node->Parent) {
        Count += 1 + Node->Name.Length / sizeof(WCHAR);
    }
    if (!RamFsIsRoot(Node)) {
        return STATUS_FILE_DELETED;
    }
    ULONG Place = Count;
    for (Node = Request->Node; Node->Parent; Node = Node->Parent) {
        for (LONG Index = (LONG)(Node->Name.Length / sizeof(WCHAR)) - 1; Index >= -1; Index--) {
            if (--Place < Room) {
                Answer->FileName[Place] = Index < 0 ? L'\\' : Node->Name.Buffer[Index];
            }
        }
    }
    if (Count == 0) {
        Answer->FileName[Count++] = L'\\';
    }
    Answer->FileNameLength = Count * sizeof(WCHAR);
    Request->Irp->IoStatus.Information = Before + min(Count, Room) * sizeof(WCHAR);
    return Count <= Room ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
}

/* The access, the mode and the alignment are the I/O manager's to fill in. */
static NTSTATUS RamFsQueryAll(const RAMFS_REQUEST *Request)
{
    PFILE_ALL_INFORMATION All = Request->Buffer;

    All->BasicInformation = RamFsBasic(Request->Node);
    All->StandardInformation = RamFsStandard(Request->Node);
    All->InternalInformation.IndexNumber.QuadPart = Request->Node->Id;
    All->EaInformation.EaSize = 0;
    All->PositionInformation.CurrentByteOffset = Request->File->CurrentByteOffset;
    return RamFsReplyWithPath(Request, &All->NameInformation);
}

NTSTATUS RamFsQueryInformation(const RAMFS_REQUEST *Request)
{
    const RAMFS_NODE *Node = Request->Node;

    switch (Request->Location->Parameters.QueryFile.FileInformationClass) {
    case FileBasicInformation:
        return REPLY(Request, (FILE_BASIC_INFORMATION[]){RamFsBasic(Node)});
    case FileStandardInformation:
        return REPLY(Request, (FILE_STANDARD_INFORMATION[]){RamFsStandard(Node)});
    case FileNetworkOpenInformation:
        return REPLY(Request, (FILE_NETWORK_OPEN_INFORMATION[]){RamFsDescribe(Node)});
    case FileInternalInformation:
        return REPLY(Request, (FILE_INTERNAL_INFORMATION){.IndexNumber.QuadPart = Node->Id});
    case FileEaInformation:
        return REPLY(Request, (FILE_EA_INFORMATION){0});
    case FilePositionInformation:
        return REPLY(Request, Request->File->CurrentByteOffset);
    case FileAttributeTagInformation:
        return REPLY(Request, (FILE_ATTRIBUTE_TAG_INFORMATION){RamFsBasic(Node).FileAttributes, 0});
    case FileNameInformation:
    case FileNormalizedNameInformation:
        return RamFsReplyWithPath(Request, Request->Buffer);
    case FileAllInformation:
        return RamFsQueryAll(Request);
    default:
        return STATUS_INVALID_PARAMETER;
    }
}

static NTSTATUS RamFsQueryVolumeAttributes(const RAMFS_REQUEST *Request)
{
    const PCWSTR Name = Request->Node->Data.Volume->Fat ? L"FAT" : L"RAMFS";
    const ULONG NameSize = (ULONG)(wcslen(Name) * sizeof(WCHAR));
    const ULONG Fixed = offsetof(FILE_FS_ATTRIBUTE_INFORMATION, FileSystemName);
    union {
        FILE_FS_ATTRIBUTE_INFORMATION Attributes;
        UCHAR Bytes[sizeof(FILE_FS_ATTRIBUTE_INFORMATION) + sizeof(L"RAMFS")];
    } Answer = {
        {FILE_CASE_PRESERVED_NAMES | FILE_UNICODE_ON_DISK, RamFsLongestName, NameSize, {0}}};

    RtlCopyMemory(Answer.Bytes + Fixed, Name, NameSize);
    return RamFsReply(Request, &Answer, Fixed + NameSize);
}

NTSTATUS RamFsQueryVolume(const RAMFS_REQUEST *Request)
{
    const DEVICE_OBJECT *Device = Request->Location->DeviceObject;
    const RAMFS_VOLUME *Volume = Device->DeviceExtension;
    const LARGE_INTEGER Total = {.QuadPart = (LONG64)(Volume->Capacity / Volume->ClusterSize)};
    const LARGE_INTEGER Free = {.QuadPart =
                                    (LONG64)(RamFsFreeSpace(Request->Node) / Volume->ClusterSize)};
    const ULONG Sectors = Volume->ClusterSize / RamFsSectorSize;

    switch (Request->Location->Parameters.QueryVolume.FsInformationClass) {
    case FileFsVolumeInformation:
        return RamFsReply(Request,
                          &(FILE_FS_VOLUME_INFORMATION){
                              .VolumeCreationTime = Volume->Root.Basic.CreationTime,
                              .VolumeSerialNumber = Volume->Vpb->SerialNumber,
                          },
                          offsetof(FILE_FS_VOLUME_INFORMATION, VolumeLabel));
    case FileFsSizeInformation:
        return REPLY(Request, (FILE_FS_SIZE_INFORMATION){Total, Free, Sectors, RamFsSectorSize});
    case FileFsFullSizeInformation:
        return REPLY(Request,
                     (FILE_FS_FULL_SIZE_INFORMATION){Total, Free, Free, Sectors, RamFsSectorSize});
    case FileFsDeviceInformation:
        return REPLY(Request,
                     (FILE_FS_DEVICE_INFORMATION){FILE_DEVICE_DISK, Device->Characteristics});
    case FileFsAttributeInformation:
        return RamFsQueryVolumeAttributes(Request);
    default:
        return STATUS_INVALID_PARAMETER;
    }
}
