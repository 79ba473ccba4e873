/* Questions about a file, a volume or a folder, through a handle. */
#include "fakekernel/io/file.h"

#define LAYOUT(Class, Type, Id) {Class, sizeof(Type), offsetof(Type, FileName), Id}

static NTSTATUS IopAnswerWith(IOP_OPERATION *Operation, PVOID Buffer, const VOID *Answer,
                              ULONG Size)
{
    const NTSTATUS Status = IopCopy(Buffer, Answer, Size);

    return NT_SUCCESS(Status)
               ? IopAnswerOperation(Operation, (IO_STATUS_BLOCK){.Information = Size})
               : IopFailOperation(Operation, Status);
}

static NTSTATUS IopBuildQuery(IOP_OPERATION *Operation, UCHAR Major, ULONG Class, PVOID Buffer,
                              ULONG Length)
{
    PIO_STACK_LOCATION Location = IopStartIrp(Operation, Major);

    if (!Location) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    IopSetClass(Location, Class, Length);

    const NTSTATUS Status = IopAttachSystemBuffer(Operation->Irp, NULL, 0, Buffer, Length);
    if (NT_SUCCESS(Status)) {
        RtlZeroMemory(Operation->Irp->AssociatedIrp.SystemBuffer, Length);
    }
    return Status;
}

static BOOLEAN IopTryFastQuery(const IOP_OPERATION *Operation, FILE_INFORMATION_CLASS Class,
                               PVOID Buffer, PIO_STATUS_BLOCK Result)
{
    PDEVICE_OBJECT Device = Operation->Device;
    const PFAST_IO_QUERY_BASIC_INFO Basic = IOP_FAST_IO(Device, FastIoQueryBasicInfo);
    const PFAST_IO_QUERY_STANDARD_INFO Standard = IOP_FAST_IO(Device, FastIoQueryStandardInfo);
    BOOLEAN Done = FALSE;

    if (Class == FileBasicInformation && Basic) {
        Done = Basic(Operation->File, IopIsSynchronous(Operation->File), Buffer, Result, Device);
        IopCheckFastIoReturn((PVOID)Basic);
    } else if (Class == FileStandardInformation && Standard) {
        Done = Standard(Operation->File, IopIsSynchronous(Operation->File), Buffer, Result, Device);
        IopCheckFastIoReturn((PVOID)Standard);
    }
    return Done;
}

NTSTATUS NTAPI NtQueryInformationFile(HANDLE Handle, PIO_STATUS_BLOCK IoStatus, PVOID Buffer,
                                      ULONG Length, FILE_INFORMATION_CLASS Class)
{
    IOP_OPERATION Operation = IOP_WAITING(Handle, IoStatus);
    IO_STATUS_BLOCK Result = {0};
    NTSTATUS Status =
        IopBeginWithClass(&Operation, IRP_MJ_QUERY_INFORMATION, Class, Buffer, Length);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const FILE_OBJECT *File = Operation.File;
    const ULONG Mode = IopFileMode(File);
    const ULONG Alignment = Operation.Device->AlignmentRequirement;

    if (Class == FilePositionInformation && IopIsSynchronous(File)) {
        return IopAnswerWith(&Operation, Buffer, &File->CurrentByteOffset, sizeof(LARGE_INTEGER));
    }
    if (Class == FileAccessInformation) {
        return IopAnswerWith(&Operation, Buffer, &Operation.Granted, sizeof(ACCESS_MASK));
    }
    if (Class == FileModeInformation || Class == FileAlignmentInformation) {
        return IopAnswerWith(&Operation, Buffer, Class == FileModeInformation ? &Mode : &Alignment,
                             sizeof(ULONG));
    }
    if (IopTryFastQuery(&Operation, Class, Buffer, &Result)) {
        return IopAnswerOperation(&Operation, Result);
    }
    Status = IopBuildQuery(&Operation, IRP_MJ_QUERY_INFORMATION, Class, Buffer, Length);
    if (NT_SUCCESS(Status) && Class == FileAllInformation) {
        PFILE_ALL_INFORMATION All = Operation.Irp->AssociatedIrp.SystemBuffer;

        All->AccessInformation.AccessFlags = Operation.Granted;
        All->ModeInformation.Mode = Mode;
        All->AlignmentInformation.AlignmentRequirement = Alignment;
    }
    return IopSendOperation(&Operation, Status);
}

NTSTATUS NTAPI NtQueryVolumeInformationFile(HANDLE Handle, PIO_STATUS_BLOCK IoStatus, PVOID Buffer,
                                            ULONG Length, FS_INFORMATION_CLASS Class)
{
    const UCHAR Major = IRP_MJ_QUERY_VOLUME_INFORMATION;
    IOP_OPERATION Operation = IOP_WAITING(Handle, IoStatus);
    const NTSTATUS Status = IopBeginWithClass(&Operation, Major, Class, Buffer, Length);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (Class == FileFsDeviceInformation && !Operation.File->Vpb) {
        const DEVICE_OBJECT *Device = Operation.File->DeviceObject;
        const FILE_FS_DEVICE_INFORMATION Answer = {Device->DeviceType, Device->Characteristics};

        return IopAnswerWith(&Operation, Buffer, &Answer, sizeof(Answer));
    }
    return IopSendOperation(&Operation, IopBuildQuery(&Operation, Major, Class, Buffer, Length));
}

const IO_DIRECTORY_LAYOUT *IoDirectoryLayout(FILE_INFORMATION_CLASS Class)
{
    static const IO_DIRECTORY_LAYOUT Layouts[] = {
        LAYOUT(FileDirectoryInformation, FILE_DIRECTORY_INFORMATION, 0),
        LAYOUT(FileFullDirectoryInformation, FILE_FULL_DIR_INFORMATION, 0),
        LAYOUT(FileBothDirectoryInformation, FILE_BOTH_DIR_INFORMATION, 0),
        LAYOUT(FileNamesInformation, FILE_NAMES_INFORMATION, 0),
        LAYOUT(FileIdBothDirectoryInformation, FILE_ID_BOTH_DIR_INFORMATION,
               offsetof(FILE_ID_BOTH_DIR_INFORMATION, FileId)),
        LAYOUT(FileIdFullDirectoryInformation, FILE_ID_FULL_DIR_INFORMATION,
               offsetof(FILE_ID_FULL_DIR_INFORMATION, FileId)),
    };

    for (SIZE_T Index = 0; Index < COUNT_OF(Layouts); Index++) {
        if (Layouts[Index].Class == Class) {
            return &Layouts[Index];
        }
    }
    return NULL;
}

static NTSTATUS IopAttachPattern(PIRP Irp, PCUNICODE_STRING Pattern)
{
    PUNICODE_STRING Copy = &IopRequestOf(Irp)->Pattern;
    const NTSTATUS Status = Pattern ? ExCaptureString(Copy, Pattern) : STATUS_SUCCESS;

    IoGetNextIrpStackLocation(Irp)->Parameters.QueryDirectory.FileName =
        Copy->Length != 0 ? Copy : NULL;
    return Status;
}

NTSTATUS NTAPI NtQueryDirectoryFile(HANDLE Handle, HANDLE Event, PIO_APC_ROUTINE ApcRoutine,
                                    PVOID ApcContext, PIO_STATUS_BLOCK IoStatus, PVOID Buffer,
                                    ULONG Length, FILE_INFORMATION_CLASS Class, BOOLEAN Single,
                                    PUNICODE_STRING Pattern, BOOLEAN Restart)
{
    const IO_DIRECTORY_LAYOUT *Layout = IoDirectoryLayout(Class);
    IOP_OPERATION Operation = IOP_OVERLAPPED(Handle, Event, ApcRoutine, ApcContext, IoStatus);

    if (!Layout || Length < Layout->Size) {
        return Layout ? STATUS_INFO_LENGTH_MISMATCH : STATUS_INVALID_INFO_CLASS;
    }
    NTSTATUS Status = ExProbeCallerForWrite(Buffer, Length, sizeof(ULONG));
    if (NT_SUCCESS(Status)) {
        Status = IopBeginOperation(&Operation, FILE_LIST_DIRECTORY);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PIO_STACK_LOCATION Location = IopStartIrp(&Operation, IRP_MJ_DIRECTORY_CONTROL);
    if (!Location) {
        return IopFailOperation(&Operation, STATUS_INSUFFICIENT_RESOURCES);
    }
    Location->MinorFunction = IRP_MN_QUERY_DIRECTORY;
    Location->Flags = (Single ? SL_RETURN_SINGLE_ENTRY : 0) | (Restart ? SL_RESTART_SCAN : 0);
    Location->Parameters.QueryDirectory.Length = Length;
    Location->Parameters.QueryDirectory.FileInformationClass = Class;
    Status = IopAttachPattern(Operation.Irp, Pattern);
    if (NT_SUCCESS(Status)) {
        Status = IopAttachBuffer(Operation.Irp, Operation.Device, Buffer, Length, IoWriteAccess);
    }
    return IopSendOperation(&Operation, Status);
}
