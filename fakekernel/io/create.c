/* The ways to ask for a device or a file to be opened, and the checks of their arguments. */
#include "fakekernel/io/file.h"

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

static NTSTATUS IopCaptureEa(IOP_OPEN *Open, const VOID *Ea)
{
    const ULONG Length = Open->EaLength;
    ULONG ErrorOffset;

    Open->Ea = ExAllocatePoolWithTag(NonPagedPoolNx, Length, POOL_TAG("IoEa"));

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

static NTSTATUS IopCreateFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                              PIO_STATUS_BLOCK IoStatus, const LARGE_INTEGER *AllocationSize,
                              const VOID *Ea, CREATE_FILE_TYPE Type, IOP_OPEN *Open)
{
    NTSTATUS Status = Type == CreateFileTypeNone ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;

    IopRequirePassiveLevel();
    if (!(Open->Flags & IO_NO_PARAMETER_CHECKING)) {
        Open->Mode = ExGetPreviousMode();
    }
    if (NT_SUCCESS(Status) && Open->Mode != KernelMode) {
        Status = ExProbeCallerForWrite(IoStatus, sizeof(*IoStatus), sizeof(ULONG));
    }
    if (NT_SUCCESS(Status) && AllocationSize) {
        Status =
            IopCaptureArgument(Open, &Open->AllocationSize, AllocationSize, sizeof(LARGE_INTEGER));
    }
    Open->EaLength = Ea ? Open->EaLength : 0;
    if (NT_SUCCESS(Status) && Open->EaLength != 0) {
        Status = IopCaptureEa(Open, Ea);
    }
    if (NT_SUCCESS(Status)) {
        Status = IopOpenName(Open, Attributes, Access, Handle);
    }
    if (Open->Ea) {
        ExFreePool(Open->Ea);
    }
    if (Open->ReachedDriver) {
        IopCopy(IoStatus, &(IO_STATUS_BLOCK){.Status = Status, .Information = Open->Information},
                sizeof(*IoStatus));
    }
    return Status;
}

/* The parameters with which each of these functions starts. */
#define CREATE_PARAMETERS                                                                          \
    PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes, PIO_STATUS_BLOCK IoStatus,  \
        PLARGE_INTEGER AllocationSize, ULONG FileAttributes, ULONG Sharing, ULONG Disposition,     \
        ULONG Options, PVOID Ea, ULONG EaLength
#define CREATE_WITH(Type, Flags, Hint)                                                             \
    IopCreateFile(Handle, Access, Attributes, IoStatus, AllocationSize, Ea, Type,                  \
                  &(IOP_OPEN){.Mode = KernelMode,                                                  \
                              FileAttributes,                                                      \
                              Sharing,                                                             \
                              Disposition,                                                         \
                              Options,                                                             \
                              Flags,                                                               \
                              Hint,                                                                \
                              .EaLength = EaLength})

NTSTATUS NTAPI IoCreateFile(CREATE_PARAMETERS, CREATE_FILE_TYPE Type, PVOID Internal, ULONG Flags)
{
    return CREATE_WITH(Type, Flags, NULL);
}

NTSTATUS NTAPI IoCreateFileSpecifyDeviceObjectHint(CREATE_PARAMETERS, CREATE_FILE_TYPE Type,
                                                   PVOID Internal, ULONG Flags, PVOID Hint)
{
    return CREATE_WITH(Type, Flags | IO_NO_PARAMETER_CHECKING, Hint);
}

NTSTATUS NTAPI IoCreateFileEx(CREATE_PARAMETERS, CREATE_FILE_TYPE Type, PVOID Internal, ULONG Flags,
                              PIO_DRIVER_CREATE_CONTEXT Context)
{
    if (Context && (Context->ExtraCreateParameter || Context->TxnParameters)) {
        return STATUS_NOT_SUPPORTED;
    }
    return CREATE_WITH(Type, Flags | IO_NO_PARAMETER_CHECKING,
                       Context ? Context->DeviceObjectHint : NULL);
}

NTSTATUS NTAPI NtCreateFile(CREATE_PARAMETERS)
{
    return CREATE_WITH(CreateFileTypeNone, 0, NULL);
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
