/* Opening a device or a file: from the service's arguments to IRP_MJ_CREATE. */
#include "fakekernel/io/file.h"

/* The parse context. */
typedef struct _IOP_OPEN {
    KPROCESSOR_MODE Mode;
    ULONG Attributes;
    ULONG Sharing;
    ULONG Disposition;
    ULONG Options;
    ULONG Flags; /* IoCreateFile's */
    LARGE_INTEGER AllocationSize;
    PVOID Ea; /* in pool */
    ULONG EaLength;

    BOOLEAN ReachedDriver;
    ULONG_PTR Information;
} IOP_OPEN;

static NTSTATUS IopSendCreate(PFILE_OBJECT File, const OB_PARSE *Parse, IOP_OPEN *Open)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    PIRP Irp = IopAllocateFileRequest(File, Device, IRP_MJ_CREATE, Open->Mode);
    ACCESS_STATE State = {
        .PreviouslyGrantedAccess = Parse->Access,
        .OriginalDesiredAccess = Parse->Access,
        .SecurityDescriptor = Parse->SecurityDescriptor,
    };
    IO_SECURITY_CONTEXT Security = {NULL, &State, Parse->Access, Open->Options};

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Irp->Flags = IRP_CREATE_OPERATION | IRP_SYNCHRONOUS_API | IRP_DEFER_IO_COMPLETION;
    Irp->Overlay.AllocationSize = Open->AllocationSize;
    Irp->AssociatedIrp.SystemBuffer = Open->Ea;

    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);
    Location->Flags = (UCHAR)(Open->Flags & (SL_FORCE_ACCESS_CHECK | SL_OPEN_TARGET_DIRECTORY));
    Location->Flags |= Parse->Attributes & OBJ_CASE_INSENSITIVE ? 0 : SL_CASE_SENSITIVE;
    Location->Parameters.Create.SecurityContext = &Security;
    Location->Parameters.Create.Options = Open->Disposition << IoDispositionShift | Open->Options;
    Location->Parameters.Create.FileAttributes = (USHORT)Open->Attributes;
    Location->Parameters.Create.ShareAccess = (USHORT)Open->Sharing;
    Location->Parameters.Create.EaLength = Open->EaLength;

    Open->ReachedDriver = TRUE;
    return IopSendRequest(Device, Irp, &Open->Information);
}

/* A device's security covers the names below it only if it says so. */
static KPROCESSOR_MODE IopModeOfCheck(const DEVICE_OBJECT *Device, const OB_PARSE *Parse)
{
    const IOP_OPEN *Open = Parse->Context;

    if (Parse->Rest.Length != 0 && !(Device->Characteristics & FILE_DEVICE_SECURE_OPEN)) {
        return KernelMode;
    }
    return Open->Flags & IO_FORCE_ACCESS_CHECK ? UserMode : Parse->Mode;
}

static NTSTATUS IopOpenOnDevice(PDEVICE_OBJECT Device, PFILE_OBJECT Related, OB_PARSE *Parse,
                                PVOID *Result)
{
    IOP_OPEN *Open = Parse->Context;
    PFILE_OBJECT File;

    if (!Open || Parse->Type != &IopFileType) {
        return STATUS_OBJECT_TYPE_MISMATCH;
    }
    NTSTATUS Status =
        ObCheckAccess(Device, &IopFileType, IopModeOfCheck(Device, Parse), &Parse->Access);
    if (NT_SUCCESS(Status)) {
        Status = IopCreateFileObject(Device, Related != NULL, &File);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    IopSetFileMode(File, Open->Options);
    ((IOP_FILE *)File)->IgnoresSharing = (Open->Flags & IO_IGNORE_SHARE_ACCESS_CHECK) != 0;
    if (Parse->Rest.Length != 0) {
        Status = ObJoinNames(&File->FileName, &Parse->Rest, NULL);
    }
    if (NT_SUCCESS(Status)) {
        File->RelatedFileObject = Related;
        Status = IopSendCreate(File, Parse, Open);
        File->RelatedFileObject = NULL;
    }
    if (Status == STATUS_REPARSE) {
        /* The driver has put a whole new path in the file object. */
        const NTSTATUS Copied = Open->Information == IO_REPARSE
                                    ? ObJoinNames(&Parse->NewPath, &File->FileName, NULL)
                                    : STATUS_IO_REPARSE_TAG_NOT_HANDLED;
        Status = NT_SUCCESS(Copied) ? Status : Copied;
        Open->ReachedDriver = FALSE;
    } else if (NT_SUCCESS(Status)) {
        ((IOP_FILE *)File)->Opened = TRUE;
        File->Flags |= FO_HANDLE_CREATED;
        KeSetEvent(&File->Event, IO_NO_INCREMENT, FALSE);
        *Result = File;
        return Status;
    }
    ObDereferenceObject(File);
    return Status;
}

NTSTATUS IopParseDevice(PVOID Object, OB_PARSE *Parse, PVOID *Result)
{
    return IopOpenOnDevice(Object, NULL, Parse, Result);
}

NTSTATUS IopParseFile(PVOID Object, OB_PARSE *Parse, PVOID *Result)
{
    return IopOpenOnDevice(((PFILE_OBJECT)Object)->DeviceObject, Object, Parse, Result);
}

static BOOLEAN IopHasBoth(ULONG Options, ULONG Pair)
{
    return (Options & Pair) == Pair;
}

static BOOLEAN IopIsValidOpen(const IOP_OPEN *Open, ACCESS_MASK Access)
{
    const ULONG Synchronous = FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT;
    const ULONG Options = Open->Options;

    if (Open->Disposition > FILE_MAXIMUM_DISPOSITION || (Options & ~FILE_VALID_OPTION_FLAGS) ||
        IopHasBoth(Options, FILE_DIRECTORY_FILE | FILE_NON_DIRECTORY_FILE) ||
        Open->AllocationSize.QuadPart < 0) {
        return FALSE;
    }
    if ((Options & FILE_DIRECTORY_FILE) && Open->Disposition != FILE_CREATE &&
        Open->Disposition != FILE_OPEN && Open->Disposition != FILE_OPEN_IF) {
        return FALSE;
    }
    /* Windows lets drivers get away with the rest, and they do. */
    if (Open->Mode == KernelMode && !(Open->Flags & IO_CHECK_CREATE_PARAMETERS)) {
        return TRUE;
    }
    return !(Open->Sharing & ~FILE_SHARE_VALID_FLAGS) && !IopHasBoth(Options, Synchronous) &&
           (!(Options & Synchronous) || (Access & SYNCHRONIZE)) &&
           (!(Options & FILE_DELETE_ON_CLOSE) || (Access & DELETE)) &&
           !((Options & FILE_NO_INTERMEDIATE_BUFFERING) && (Access & FILE_APPEND_DATA));
}

NTSTATUS NTAPI IoCheckEaBufferValidity(PFILE_FULL_EA_INFORMATION Buffer, ULONG Length,
                                       PULONG ErrorOffset)
{
    const ULONG Fixed = offsetof(FILE_FULL_EA_INFORMATION, EaName);

    for (*ErrorOffset = 0; range_fits(*ErrorOffset, Fixed, Length);) {
        const FILE_FULL_EA_INFORMATION *Entry = (PVOID)((PUCHAR)Buffer + *ErrorOffset);
        const ULONG Size = Fixed + Entry->EaNameLength + 1 + Entry->EaValueLength;

        if (!range_fits(*ErrorOffset, Size, Length) ||
            ((const CHAR *)Entry)[Fixed + Entry->EaNameLength] != '\0') {
            break;
        }
        if (Entry->NextEntryOffset == 0) {
            return STATUS_SUCCESS;
        }
        if (Entry->NextEntryOffset != align_up(Size, sizeof(ULONG))) {
            break;
        }
        *ErrorOffset += Entry->NextEntryOffset;
    }
    return STATUS_EA_LIST_INCONSISTENT;
}

static NTSTATUS IopCaptureArgument(const IOP_OPEN *Open, PVOID To, const VOID *From, ULONG Size)
{
    return Open->Mode == KernelMode ? IopCopy(To, From, Size) : ExCopyFromCaller(To, From, Size);
}

static NTSTATUS IopCaptureEa(IOP_OPEN *Open, const VOID *Ea, ULONG Length)
{
    ULONG ErrorOffset;

    Open->Ea = ExAllocatePoolWithTag(NonPagedPoolNx, Length, POOL_TAG("IoEa"));
    Open->EaLength = Length;
    if (!Open->Ea) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = IopCaptureArgument(Open, Open->Ea, Ea, Length);
    return NT_SUCCESS(Status) ? IoCheckEaBufferValidity(Open->Ea, Length, &ErrorOffset) : Status;
}

static NTSTATUS IopOpenName(IOP_OPEN *Open, POBJECT_ATTRIBUTES Attributes, ACCESS_MASK Access,
                            PHANDLE Handle)
{
    if (!IopIsValidOpen(Open, Access)) {
        return STATUS_INVALID_PARAMETER;
    }
    return Open->Mode == KernelMode
               ? ObOpenObjectByName(Attributes, &IopFileType, KernelMode, NULL, Access, Open,
                                    Handle)
               : ObOpenForCaller(Attributes, &IopFileType, Access, Open, Handle);
}

NTSTATUS NTAPI IoCreateFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                            PIO_STATUS_BLOCK IoStatus, PLARGE_INTEGER AllocationSize,
                            ULONG FileAttributes, ULONG Sharing, ULONG Disposition, ULONG Options,
                            PVOID Ea, ULONG EaLength, CREATE_FILE_TYPE Type, PVOID Parameters,
                            ULONG Flags)
{
    const KPROCESSOR_MODE Mode =
        Flags & IO_NO_PARAMETER_CHECKING ? KernelMode : ExGetPreviousMode();
    IOP_OPEN Open = {.Mode = Mode, FileAttributes, Sharing, Disposition, Options, Flags};
    NTSTATUS Status = Type == CreateFileTypeNone ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;

    IopRequirePassiveLevel();
    if (NT_SUCCESS(Status) && Mode != KernelMode) {
        Status = ExProbeCallerForWrite(IoStatus, sizeof(*IoStatus), sizeof(ULONG));
    }
    if (NT_SUCCESS(Status) && AllocationSize) {
        Status =
            IopCaptureArgument(&Open, &Open.AllocationSize, AllocationSize, sizeof(LARGE_INTEGER));
    }
    if (NT_SUCCESS(Status) && Ea && EaLength != 0) {
        Status = IopCaptureEa(&Open, Ea, EaLength);
    }
    if (NT_SUCCESS(Status)) {
        Status = IopOpenName(&Open, Attributes, Access, Handle);
    }
    if (Open.Ea) {
        ExFreePool(Open.Ea);
    }
    if (Open.ReachedDriver) {
        IopCopy(IoStatus, &(IO_STATUS_BLOCK){.Status = Status, .Information = Open.Information},
                sizeof(*IoStatus));
    }
    return Status;
}

NTSTATUS NTAPI NtCreateFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                            PIO_STATUS_BLOCK IoStatus, PLARGE_INTEGER AllocationSize,
                            ULONG FileAttributes, ULONG Sharing, ULONG Disposition, ULONG Options,
                            PVOID Ea, ULONG EaLength)
{
    return IoCreateFile(Handle, Access, Attributes, IoStatus, AllocationSize, FileAttributes,
                        Sharing, Disposition, Options, Ea, EaLength, CreateFileTypeNone, NULL, 0);
}

NTSTATUS NTAPI NtOpenFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                          PIO_STATUS_BLOCK IoStatus, ULONG Sharing, ULONG Options)
{
    return NtCreateFile(Handle, Access, Attributes, IoStatus, NULL, 0, Sharing, FILE_OPEN, Options,
                        NULL, 0);
}

NTSTATUS IopOpenFile(POBJECT_ATTRIBUTES Attributes, KPROCESSOR_MODE Mode, ACCESS_MASK Access,
                     ULONG Options, ULONG Flags, PHANDLE Handle)
{
    IOP_OPEN Open = {
        .Mode = Mode,
        .Sharing = FILE_SHARE_VALID_FLAGS,
        .Disposition = FILE_OPEN,
        .Options = Options,
        .Flags = Flags,
    };

    IopRequirePassiveLevel();
    return ObOpenObjectByName(Attributes, &IopFileType, Mode, NULL, Access, &Open, Handle);
}
