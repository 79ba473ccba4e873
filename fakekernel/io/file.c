/* File objects, from their making to their cleanup and close. */
#include "fakekernel/io/file.h"

#include "fakekernel/io/device.h"

/* The create options that stay with a file object, and that FileModeInformation gives. */
static const struct {
    ULONG Option;
    ULONG Flags;
} IopModes[] = {
    {FILE_WRITE_THROUGH, FO_WRITE_THROUGH},
    {FILE_SEQUENTIAL_ONLY, FO_SEQUENTIAL_ONLY},
    {FILE_NO_INTERMEDIATE_BUFFERING, FO_NO_INTERMEDIATE_BUFFERING},
    {FILE_SYNCHRONOUS_IO_ALERT, FO_SYNCHRONOUS_IO | FO_ALERTABLE_IO},
    {FILE_SYNCHRONOUS_IO_NONALERT, FO_SYNCHRONOUS_IO},
    {FILE_DELETE_ON_CLOSE, FO_DELETE_ON_CLOSE},
};

ULONG IopFileMode(const FILE_OBJECT *File)
{
    ULONG Mode = 0;

    for (SIZE_T Index = 0; Index < COUNT_OF(IopModes); Index++) {
        if ((File->Flags & IopModes[Index].Flags) == IopModes[Index].Flags) {
            Mode |= IopModes[Index].Option;
        }
    }
    return Mode & FILE_SYNCHRONOUS_IO_ALERT ? Mode & ~(ULONG)FILE_SYNCHRONOUS_IO_NONALERT : Mode;
}

VOID IopSetFileMode(PFILE_OBJECT File, ULONG Mode)
{
    ULONG All = 0;
    ULONG Chosen = 0;

    for (SIZE_T Index = 0; Index < COUNT_OF(IopModes); Index++) {
        All |= IopModes[Index].Flags;
        Chosen |= Mode & IopModes[Index].Option ? IopModes[Index].Flags : 0;
    }
    File->Flags = (File->Flags & ~All) | Chosen;
}

PDEVICE_OBJECT NTAPI IoGetBaseFileSystemDeviceObject(PFILE_OBJECT File)
{
    return File->Vpb && File->Vpb->DeviceObject ? File->Vpb->DeviceObject : File->DeviceObject;
}

PDEVICE_OBJECT NTAPI IoGetRelatedDeviceObject(PFILE_OBJECT File)
{
    const IOP_FILE_EXTRAS *Extras = File->FileObjectExtension;

    return Extras && Extras->Top ? Extras->Top
                                 : IoGetAttachedDevice(IoGetBaseFileSystemDeviceObject(File));
}

/* Neither request may fail, so it waits for memory. */
static VOID IopSendClosing(PFILE_OBJECT File, UCHAR Major)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    PIRP Irp;

    while ((Irp = IopAllocateFileRequest(File, Device, Major, KernelMode)) == NULL) {
        KeDelayExecutionThread(KernelMode, FALSE,
                               &(LARGE_INTEGER){.QuadPart = -TIME_UNITS_PER_TICK});
    }
    Irp->Flags = IRP_CLOSE_OPERATION | IRP_SYNCHRONOUS_API;
    IopSendRequest(Device, Irp, NULL);
}

static VOID IopCleanUpFile(PVOID Object)
{
    IOP_FILE *File = Object;

    if (!atomic_exchange(&File->CleanedUp, TRUE)) {
        IopSendClosing(&File->Object, IRP_MJ_CLEANUP);
    }
}

static VOID IopStartRequestsAt(IOP_FILE *File, PDEVICE_OBJECT Device)
{
    ObReferenceObject(Device);
    if (File->Extras.Top) {
        ObDereferenceObject(File->Extras.Top);
    }
    File->Extras.Top = Device;
}

NTSTATUS IopHintAtDevice(PFILE_OBJECT File, PDEVICE_OBJECT Hint)
{
    PDEVICE_OBJECT Base = IoGetDeviceAttachmentBaseRef(Hint);

    ObDereferenceObject(Base);
    if (Base != IoGetBaseFileSystemDeviceObject(File)) {
        return STATUS_INVALID_DEVICE_OBJECT_PARAMETER;
    }
    IopStartRequestsAt((IOP_FILE *)File, Hint);
    return STATUS_SUCCESS;
}

/* A filter fails a create that the drivers below it have agreed to. Only those see it end. */
VOID NTAPI IoCancelFileOpen(PDEVICE_OBJECT Lower, PFILE_OBJECT Object)
{
    IOP_FILE *File = (IOP_FILE *)Object;

    IopStartRequestsAt(File, Lower);
    File->Opened = TRUE;
    Object->Flags |= FO_FILE_OPEN_CANCELLED;
    IopCleanUpFile(File);
}

static VOID IopDeleteFile(PVOID Object)
{
    PFILE_OBJECT File = Object;
    const IOP_FILE_EXTRAS *Extras = &((IOP_FILE *)File)->Extras;

    if (((IOP_FILE *)File)->Opened) {
        IopCleanUpFile(File); /* in case it never got its handle */
        IopSendClosing(File, IRP_MJ_CLOSE);
    }
    if (File->CompletionContext) {
        ObDereferenceObject(File->CompletionContext->Port);
        ExFreePool(File->CompletionContext);
    }
    RtlFreeUnicodeString(&File->FileName);
    if (Extras->Top) {
        ObDereferenceObject(Extras->Top);
    }
    if (File->DeviceObject) {
        IopCloseDevice(File->DeviceObject);
    }
}

NTSTATUS IopNameFileAfter(PFILE_OBJECT File, PCUNICODE_STRING Device, PUNICODE_STRING Name)
{
    const ULONG Size = PAGE_SIZE * 2;
    PFILE_NAME_INFORMATION Path = MmAllocateZeroed(Size, "IoNm");
    ULONG Returned;

    if (!Path) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status =
        File->Flags & FO_VOLUME_OPEN
            ? STATUS_NOT_SUPPORTED
            : IoQueryFileInformation(File, FileNameInformation, Size, Path, &Returned);
    const USHORT Length =
        NT_SUCCESS(Status) ? (USHORT)min(Path->FileNameLength, Size - sizeof(ULONG)) : 0;

    Status = Status == STATUS_BUFFER_OVERFLOW
                 ? STATUS_NAME_TOO_LONG
                 : ObJoinNames(Name, Device, &(UNICODE_STRING){Length, Length, Path->FileName});
    ExFreePool(Path);
    return Status;
}

static NTSTATUS IopQueryFileName(PVOID Object, PUNICODE_STRING Name)
{
    UNICODE_STRING Device;
    NTSTATUS Status = ObQueryFullName(((PFILE_OBJECT)Object)->DeviceObject, &Device);

    if (NT_SUCCESS(Status)) {
        Status = IopNameFileAfter(Object, &Device, Name);
        RtlFreeUnicodeString(&Device);
    }
    return Status;
}

static PVOID IopDeviceOfFile(PVOID Object)
{
    return ((PFILE_OBJECT)Object)->DeviceObject;
}

OBJECT_TYPE IopFileType = {
    .Self = &IopFileType,
    .Name = L"File",
    .Mapping = IOP_FILE_MAPPING,
    .ValidAccess = FILE_ALL_ACCESS,
    .IsWaitable = TRUE,
    .WaitOffset = offsetof(FILE_OBJECT, Event),
    .DeleteMayWait = TRUE,
    .Parse = IopParseFile,
    .QueryName = IopQueryFileName,
    .SecuredBy = IopDeviceOfFile,
    .LastHandleClosed = IopCleanUpFile,
    .Delete = IopDeleteFile,
};
POBJECT_TYPE IopFileTypePointer = &IopFileType; /* exported as IoFileObjectType */

PGENERIC_MAPPING NTAPI IoGetFileObjectGenericMapping(VOID)
{
    return &IopFileType.Mapping;
}

NTSTATUS IopCreateFileObject(PDEVICE_OBJECT Device, BOOLEAN IsRelative, PFILE_OBJECT *Result)
{
    PFILE_OBJECT File = ObAllocateObject(&IopFileType, sizeof(IOP_FILE));

    if (!File) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = IopOpenDevice(Device, IsRelative);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(File);
        return Status;
    }
    File->Type = IO_TYPE_FILE;
    File->Size = sizeof(*File);
    File->DeviceObject = Device;
    File->FileObjectExtension = &((IOP_FILE *)File)->Extras;
    File->Vpb = Device->Vpb && (Device->Vpb->Flags & VPB_MOUNTED) ? Device->Vpb : NULL;
    KeInitializeEvent(&File->Lock, SynchronizationEvent, TRUE);
    KeInitializeEvent(&File->Event, NotificationEvent, FALSE);
    InitializeListHead(&File->IrpList);
    *Result = File;
    return STATUS_SUCCESS;
}
