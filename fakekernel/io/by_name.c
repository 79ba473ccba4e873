/* Services that open a file by name, do one thing, and close it. */
#include "fakekernel/io/file.h"

/*
 * A user-mode caller could close the handle meanwhile, or reuse it, and spoil only its own answer.
 */
static NTSTATUS IopQueryByName(POBJECT_ATTRIBUTES Attributes, FILE_INFORMATION_CLASS Class,
                               PVOID Answer, ULONG Size)
{
    const KPROCESSOR_MODE Mode = ExGetPreviousMode();
    FILE_NETWORK_OPEN_INFORMATION Larger = {0};
    PFILE_OBJECT File;
    HANDLE Handle;
    ULONG Returned;
    NTSTATUS Status = IopOpenFile(Attributes, Mode, FILE_READ_ATTRIBUTES, 0, 0, &Handle);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = ObReferenceForCaller(Handle, FILE_READ_ATTRIBUTES, &IopFileType, (PVOID)&File);
    if (NT_SUCCESS(Status)) {
        Status = IoQueryFileInformation(File, Class, Size, &Larger, &Returned);
        ObDereferenceObject(File);
    }
    ObCloseHandle(Handle, Mode);
    return NT_SUCCESS(Status) ? ExCopyToCaller(Answer, &Larger, Size) : Status;
}

NTSTATUS NTAPI NtQueryAttributesFile(POBJECT_ATTRIBUTES Attributes, PFILE_BASIC_INFORMATION Answer)
{
    return IopQueryByName(Attributes, FileBasicInformation, Answer, sizeof(*Answer));
}

NTSTATUS NTAPI NtQueryFullAttributesFile(POBJECT_ATTRIBUTES Attributes,
                                         PFILE_NETWORK_OPEN_INFORMATION Answer)
{
    return IopQueryByName(Attributes, FileNetworkOpenInformation, Answer, sizeof(*Answer));
}

NTSTATUS NTAPI NtDeleteFile(POBJECT_ATTRIBUTES Attributes)
{
    const KPROCESSOR_MODE Mode = ExGetPreviousMode();
    HANDLE Handle;
    const NTSTATUS Status = IopOpenFile(Attributes, Mode, DELETE, FILE_DELETE_ON_CLOSE, 0, &Handle);

    return NT_SUCCESS(Status) ? ObCloseHandle(Handle, Mode) : Status;
}

NTSTATUS NTAPI IoGetDeviceObjectPointer(PUNICODE_STRING Name, ACCESS_MASK Access,
                                        PFILE_OBJECT *File, PDEVICE_OBJECT *Device)
{
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(Name, OBJ_KERNEL_HANDLE);
    HANDLE Handle;
    NTSTATUS Status =
        IopOpenFile(&Attributes, KernelMode, Access, FILE_NON_DIRECTORY_FILE, 0, &Handle);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = ObReferenceObjectByHandle(Handle, 0, &IopFileType, KernelMode, (PVOID *)File, NULL);
    if (NT_SUCCESS(Status)) {
        *Device = IoGetRelatedDeviceObject(*File);
    }
    ObCloseHandle(Handle, KernelMode);
    return Status;
}

/* The new device is on top by the time that the file closes, and so sees that request. */
NTSTATUS NTAPI IoAttachDevice(PDEVICE_OBJECT Source, PUNICODE_STRING Name, PDEVICE_OBJECT *Lower)
{
    PDEVICE_OBJECT Target;
    PFILE_OBJECT File;
    NTSTATUS Status = IoGetDeviceObjectPointer(Name, FILE_READ_ATTRIBUTES, &File, &Target);

    if (NT_SUCCESS(Status)) {
        Status = IoAttachDeviceToDeviceStackSafe(Source, Target, Lower);
        ObDereferenceObject(File);
    }
    return Status;
}
