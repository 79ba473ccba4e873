/*
 * The classes of information about files and volumes: their least sizes, and the rights they need.
 */
#include "fakekernel/io/file.h"

typedef struct _IOP_CLASS {
    UCHAR Major;
    UCHAR Class;
    USHORT Size;
    ACCESS_MASK Access;
} IOP_CLASS;

#define QUERY(Class, Type, Access)  {IRP_MJ_QUERY_INFORMATION, Class, sizeof(Type), Access}
#define CHANGE(Class, Type, Access) {IRP_MJ_SET_INFORMATION, Class, sizeof(Type), Access}
#define VOLUME(Class, Type)         {IRP_MJ_QUERY_VOLUME_INFORMATION, Class, sizeof(Type), 0}

static const IOP_CLASS IopClasses[] = {
    QUERY(FileBasicInformation, FILE_BASIC_INFORMATION, FILE_READ_ATTRIBUTES),
    QUERY(FileStandardInformation, FILE_STANDARD_INFORMATION, 0),
    QUERY(FileInternalInformation, FILE_INTERNAL_INFORMATION, 0),
    QUERY(FileEaInformation, FILE_EA_INFORMATION, 0),
    QUERY(FileAccessInformation, FILE_ACCESS_INFORMATION, 0),
    QUERY(FileNameInformation, FILE_NAME_INFORMATION, 0),
    QUERY(FilePositionInformation, FILE_POSITION_INFORMATION, 0),
    QUERY(FileModeInformation, FILE_MODE_INFORMATION, 0),
    QUERY(FileAlignmentInformation, FILE_ALIGNMENT_INFORMATION, 0),
    QUERY(FileAllInformation, FILE_ALL_INFORMATION, FILE_READ_ATTRIBUTES),
    QUERY(FileAlternateNameInformation, FILE_NAME_INFORMATION, 0),
    QUERY(FileStreamInformation, FILE_STREAM_INFORMATION, 0),
    QUERY(FileCompressionInformation, FILE_COMPRESSION_INFORMATION, 0),
    QUERY(FileNetworkOpenInformation, FILE_NETWORK_OPEN_INFORMATION, FILE_READ_ATTRIBUTES),
    QUERY(FileAttributeTagInformation, FILE_ATTRIBUTE_TAG_INFORMATION, FILE_READ_ATTRIBUTES),
    QUERY(FileNormalizedNameInformation, FILE_NAME_INFORMATION, 0),

    CHANGE(FileBasicInformation, FILE_BASIC_INFORMATION, FILE_WRITE_ATTRIBUTES),
    CHANGE(FileRenameInformation, FILE_RENAME_INFORMATION, DELETE),
    CHANGE(FileLinkInformation, FILE_LINK_INFORMATION, 0),
    CHANGE(FileDispositionInformation, FILE_DISPOSITION_INFORMATION, DELETE),
    CHANGE(FilePositionInformation, FILE_POSITION_INFORMATION, 0),
    CHANGE(FileModeInformation, FILE_MODE_INFORMATION, 0),
    CHANGE(FileAllocationInformation, FILE_ALLOCATION_INFORMATION, FILE_WRITE_DATA),
    CHANGE(FileEndOfFileInformation, FILE_END_OF_FILE_INFORMATION, FILE_WRITE_DATA),
    CHANGE(FileCompletionInformation, FILE_COMPLETION_INFORMATION, 0),
    CHANGE(FileValidDataLengthInformation, FILE_VALID_DATA_LENGTH_INFORMATION, FILE_WRITE_DATA),
    CHANGE(FileIoCompletionNotificationInformation, ULONG, 0),

    VOLUME(FileFsVolumeInformation, FILE_FS_VOLUME_INFORMATION),
    VOLUME(FileFsSizeInformation, FILE_FS_SIZE_INFORMATION),
    VOLUME(FileFsDeviceInformation, FILE_FS_DEVICE_INFORMATION),
    VOLUME(FileFsAttributeInformation, FILE_FS_ATTRIBUTE_INFORMATION),
    VOLUME(FileFsFullSizeInformation, FILE_FS_FULL_SIZE_INFORMATION),
    VOLUME(FileFsObjectIdInformation, FILE_FS_OBJECTID_INFORMATION),
};

NTSTATUS IopBeginWithClass(IOP_OPERATION *Operation, UCHAR Major, ULONG Class, PVOID Buffer,
                           ULONG Length)
{
    for (const IOP_CLASS *Entry = IopClasses; Entry < IopClasses + COUNT_OF(IopClasses); Entry++) {
        if (Entry->Major != Major || Entry->Class != Class) {
            continue;
        }
        if (Length < Entry->Size) {
            return STATUS_INFO_LENGTH_MISMATCH;
        }
        const NTSTATUS Status = Major == IRP_MJ_SET_INFORMATION
                                    ? IopProbeInput(Buffer, Length, 1)
                                    : ExProbeCallerForWrite(Buffer, Length, sizeof(ULONG));
        return NT_SUCCESS(Status) ? IopBeginOperation(Operation, Entry->Access) : Status;
    }
    return STATUS_INVALID_INFO_CLASS;
}
