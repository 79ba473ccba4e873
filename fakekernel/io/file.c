/* File objects: opening and closing a device. */
#include "fakekernel/io/io.h"

enum {
    DispositionShift = 24 /* where IRP_MJ_CREATE's options hold the disposition */
};

PDEVICE_OBJECT NTAPI IoGetRelatedDeviceObject(PFILE_OBJECT File)
{
    return IoGetAttachedDevice(File->DeviceObject);
}

/* Sends a request that has no buffers, and whose parameters are in `Template`. */
static NTSTATUS IopSendToFile(PFILE_OBJECT File, const IO_STACK_LOCATION *Template,
                              PIO_STATUS_BLOCK IoStatus)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    KEVENT Done;

    KeInitializeEvent(&Done, NotificationEvent, FALSE);
    PIRP Irp = IoBuildSynchronousFsdRequest(Template->MajorFunction, Device, NULL, 0, NULL, &Done,
                                            IoStatus);
    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *IoGetNextIrpStackLocation(Irp) = *Template;
    IoGetNextIrpStackLocation(Irp)->FileObject = File;
    return IopCallAndWait(Device, Irp, &Done, IoStatus);
}

static VOID IopCleanUpFile(PVOID File)
{
    IO_STATUS_BLOCK IoStatus;
    IopSendToFile(File, &(IO_STACK_LOCATION){.MajorFunction = IRP_MJ_CLEANUP}, &IoStatus);
}

static VOID IopDeleteFile(PVOID Object)
{
    PFILE_OBJECT File = Object;
    IO_STATUS_BLOCK IoStatus;

    if (File->Flags & FO_HANDLE_CREATED) {
        IopSendToFile(File, &(IO_STACK_LOCATION){.MajorFunction = IRP_MJ_CLOSE}, &IoStatus);
    }
    RtlFreeUnicodeString(&File->FileName);
    InterlockedDecrement(&File->DeviceObject->ReferenceCount);
    ObDereferenceObject(File->DeviceObject);
}

OBJECT_TYPE IopFileType = {
    .LastHandleClosed = IopCleanUpFile,
    .Delete = IopDeleteFile,
    .DeleteMayWait = TRUE,
};
POBJECT_TYPE IopFileTypePointer = &IopFileType; /* exported as IoFileObjectType */

static NTSTATUS IopCreateFileObject(PCUNICODE_STRING Path, ULONG Options, PFILE_OBJECT *Result)
{
    UNICODE_STRING Rest = {0};
    PDEVICE_OBJECT Device;
    const NTSTATUS Status = ObLookupName(Path, &IopDeviceType, (PVOID *)&Device, &Rest);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PFILE_OBJECT File = ObAllocateObject(&IopFileType, sizeof(*File));
    if (!File) {
        RtlFreeUnicodeString(&Rest);
        ObDereferenceObject(Device);
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    File->Type = IO_TYPE_FILE;
    File->Size = sizeof(*File);
    File->DeviceObject = Device;
    File->FileName = Rest;
    if (Options & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT)) {
        File->Flags |= FO_SYNCHRONOUS_IO;
    }
    KeInitializeEvent(&File->Lock, SynchronizationEvent, TRUE);
    KeInitializeEvent(&File->Event, NotificationEvent, FALSE);

    const LONG Openers = InterlockedIncrement(&Device->ReferenceCount);
    if ((Device->Flags & DO_DEVICE_INITIALIZING) ||
        ((Device->Flags & DO_EXCLUSIVE) && Openers > 1)) {
        const BOOLEAN Initializing = (Device->Flags & DO_DEVICE_INITIALIZING) != 0;

        ObDereferenceObject(File);
        return Initializing ? STATUS_NO_SUCH_DEVICE : STATUS_ACCESS_DENIED;
    }
    *Result = File;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtCreateFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                            PIO_STATUS_BLOCK IoStatus, PLARGE_INTEGER AllocationSize,
                            ULONG FileAttributes, ULONG ShareAccess, ULONG Disposition,
                            ULONG Options, PVOID EaBuffer, ULONG EaLength)
{
    IO_SECURITY_CONTEXT Security = {.DesiredAccess = Access, .FullCreateOptions = Options};
    const IO_STACK_LOCATION Create = {
        .MajorFunction = IRP_MJ_CREATE,
        .Parameters.Create.SecurityContext = &Security,
        .Parameters.Create.Options = Disposition << DispositionShift | Options,
        .Parameters.Create.FileAttributes = (USHORT)FileAttributes,
        .Parameters.Create.ShareAccess = (USHORT)ShareAccess,
    };
    PFILE_OBJECT File;

    if (EaLength != 0) {
        return STATUS_EAS_NOT_SUPPORTED;
    }
    NTSTATUS Status = IopCreateFileObject(Attributes->ObjectName, Options, &File);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = IopSendToFile(File, &Create, IoStatus);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(File);
        return Status;
    }
    File->Flags |= FO_HANDLE_CREATED;
    return ObCreateHandle(File, Access, Handle);
}

NTSTATUS NTAPI NtOpenFile(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                          PIO_STATUS_BLOCK IoStatus, ULONG ShareAccess, ULONG Options)
{
    return NtCreateFile(Handle, Access, Attributes, IoStatus, NULL, 0, ShareAccess, FILE_OPEN,
                        Options, NULL, 0);
}

NTSTATUS NTAPI IoGetDeviceObjectPointer(PUNICODE_STRING Name, ACCESS_MASK Access,
                                        PFILE_OBJECT *File, PDEVICE_OBJECT *Device)
{
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(Name, OBJ_KERNEL_HANDLE);
    IO_STATUS_BLOCK IoStatus;
    HANDLE Handle;
    NTSTATUS Status =
        ZwOpenFile(&Handle, Access, &Attributes, &IoStatus, 0, FILE_NON_DIRECTORY_FILE);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = ObReferenceObjectByHandle(Handle, 0, &IopFileType, KernelMode, (PVOID *)File, NULL);
    if (NT_SUCCESS(Status)) {
        *Device = IoGetRelatedDeviceObject(*File);
    }
    ZwClose(Handle);
    return Status;
}
