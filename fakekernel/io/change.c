/* Changes to a file, or to how a file object behaves, through a handle. */
#include "fakekernel/io/file.h"

static NTSTATUS IopChangeMode(PFILE_OBJECT File, ULONG Mode)
{
    const ULONG Synchronous = FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT;

    if ((Mode & ~FILE_VALID_SET_FLAGS) || (Mode & Synchronous) == Synchronous ||
        ((Mode & Synchronous) != 0) != IopIsSynchronous(File)) {
        return STATUS_INVALID_PARAMETER;
    }
    IopSetFileMode(File, (IopFileMode(File) & ~FILE_VALID_SET_FLAGS) | Mode);
    return STATUS_SUCCESS;
}

static NTSTATUS IopChangeNotification(PFILE_OBJECT File, ULONG Choice)
{
    if (IopIsSynchronous(File)) {
        return STATUS_INVALID_PARAMETER;
    }
    InterlockedOr((LONG *)&File->Flags,
                  (Choice & FILE_SKIP_COMPLETION_PORT_ON_SUCCESS ? FO_SKIP_COMPLETION_PORT : 0) |
                      (Choice & FILE_SKIP_SET_EVENT_ON_HANDLE ? FO_SKIP_SET_EVENT : 0));
    return STATUS_SUCCESS;
}

/* Returns STATUS_MORE_PROCESSING_REQUIRED for a change that is the driver's to make. */
static NTSTATUS IopChangeFileObject(PFILE_OBJECT File, FILE_INFORMATION_CLASS Class,
                                    const VOID *Change)
{
    const LARGE_INTEGER *Number = Change;

    switch (Class) {
    case FileModeInformation:
        return IopChangeMode(File, *(const ULONG *)Change);
    case FileIoCompletionNotificationInformation:
        return IopChangeNotification(File, *(const ULONG *)Change);
    case FileCompletionInformation:
        return IopBindToPort(File, Change);
    case FilePositionInformation:
    case FileEndOfFileInformation:
    case FileAllocationInformation:
        if (Number->QuadPart < 0) {
            return STATUS_INVALID_PARAMETER;
        }
        if (Class == FilePositionInformation && IopIsSynchronous(File)) {
            File->CurrentByteOffset = *Number;
            return STATUS_SUCCESS;
        }
        return STATUS_MORE_PROCESSING_REQUIRED;
    default:
        return STATUS_MORE_PROCESSING_REQUIRED;
    }
}

/* A new name with a path needs its folder, on the same volume. */
static NTSTATUS IopOpenTarget(const IOP_OPERATION *Operation, PIO_STACK_LOCATION Location,
                              PHANDLE Target)
{
    PFILE_RENAME_INFORMATION Rename = Operation->Irp->AssociatedIrp.SystemBuffer;
    const ULONG Size = Rename->FileNameLength;
    UNICODE_STRING Name = {(USHORT)Size, (USHORT)Size, Rename->FileName};
    OBJECT_ATTRIBUTES Attributes =
        RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE);
    PFILE_OBJECT Folder;

    if (Size == 0 || Size > MAXUSHORT || Size % sizeof(WCHAR) != 0 ||
        !range_fits(offsetof(FILE_RENAME_INFORMATION, FileName), Size,
                    Location->Parameters.SetFile.Length)) {
        return STATUS_INVALID_PARAMETER;
    }
    Location->Parameters.SetFile.ReplaceIfExists = Rename->ReplaceIfExists;
    if (!Rename->RootDirectory && Name.Buffer[0] != L'\\') {
        return STATUS_SUCCESS;
    }
    if (Operation->Mode != KernelMode && (LONG_PTR)Rename->RootDirectory < 0) {
        return STATUS_INVALID_HANDLE; /* one of the kernel's */
    }
    Attributes.RootDirectory = Rename->RootDirectory;

    NTSTATUS Status = IopOpenFile(&Attributes, KernelMode, FILE_ADD_FILE | SYNCHRONIZE, 0,
                                  SL_OPEN_TARGET_DIRECTORY, Target);
    if (NT_SUCCESS(Status)) {
        Status =
            ObReferenceObjectByHandle(*Target, 0, &IopFileType, KernelMode, (PVOID *)&Folder, NULL);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    ObDereferenceObject(Folder); /* The handle keeps it. */
    Location->Parameters.SetFile.FileObject = Folder;
    return Folder->DeviceObject == Operation->File->DeviceObject ? STATUS_SUCCESS
                                                                 : STATUS_NOT_SAME_DEVICE;
}

NTSTATUS NTAPI NtSetInformationFile(HANDLE Handle, PIO_STATUS_BLOCK IoStatus, PVOID Buffer,
                                    ULONG Length, FILE_INFORMATION_CLASS Class)
{
    IOP_OPERATION Operation = IOP_WAITING(Handle, IoStatus);
    HANDLE Target = NULL;
    NTSTATUS Status = IopBeginWithClass(&Operation, IRP_MJ_SET_INFORMATION, Class, Buffer, Length);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PIO_STACK_LOCATION Location = IopStartIrp(&Operation, IRP_MJ_SET_INFORMATION);
    if (!Location || !Buffer) {
        return IopFailOperation(&Operation,
                                Buffer ? STATUS_INSUFFICIENT_RESOURCES : STATUS_ACCESS_VIOLATION);
    }
    IopSetClass(Location, Class, Length);
    Status = IopAttachSystemBuffer(Operation.Irp, Buffer, Length, NULL, 0);
    if (NT_SUCCESS(Status)) {
        Status =
            IopChangeFileObject(Operation.File, Class, Operation.Irp->AssociatedIrp.SystemBuffer);
    }
    if (Status != STATUS_MORE_PROCESSING_REQUIRED) {
        return NT_SUCCESS(Status) ? IopAnswerOperation(&Operation, (IO_STATUS_BLOCK){0})
                                  : IopFailOperation(&Operation, Status);
    }
    const BOOLEAN Names = Class == FileRenameInformation || Class == FileLinkInformation;
    Status = IopSendOperation(&Operation, Names ? IopOpenTarget(&Operation, Location, &Target)
                                                : STATUS_SUCCESS);
    if (Target) {
        ObCloseHandle(Target, KernelMode);
    }
    return Status;
}
