/* The machine's disks, and their drive letters. */
#include "fakekernel/io/file.h"

/* Drivers add their own devices to these counts. */
PCONFIGURATION_INFORMATION NTAPI IoGetConfigurationInformation(VOID)
{
    static CONFIGURATION_INFORMATION Counts = {.DiskCount = 1, .Version = sizeof(Counts)};

    return &Counts;
}

NTSTATUS NTAPI IoVolumeDeviceToDosName(PVOID Volume, PUNICODE_STRING Name)
{
    WCHAR Text[] = L"\\??\\A:";
    UNICODE_STRING Link = RTL_CONSTANT_STRING(Text);
    const UNICODE_STRING Drive = IoSkipCharacters(&Link, COUNT_OF(L"\\??\\") - 1);
    PVOID Device;

    for (; Drive.Buffer[0] <= L'Z'; Drive.Buffer[0]++) {
        if (NT_SUCCESS(ObReferenceObjectByName(&Link, 0, NULL, 0, &IopDeviceType, KernelMode, NULL,
                                               &Device))) {
            ObDereferenceObject(Device);
            if (Device == Volume) {
                return ObJoinNames(Name, &Drive, NULL);
            }
        }
    }
    return STATUS_OBJECT_NAME_NOT_FOUND;
}

NTSTATUS NTAPI IoQueryFileDosDeviceName(PFILE_OBJECT File, POBJECT_NAME_INFORMATION *Result)
{
    UNICODE_STRING Drive = {0};
    UNICODE_STRING Path = {0};
    NTSTATUS Status = IoVolumeDeviceToDosName(File->DeviceObject, &Drive);

    if (NT_SUCCESS(Status)) {
        Status = IopNameFileAfter(File, &Drive, &Path);
    }
    if (NT_SUCCESS(Status)) {
        *Result = MmAllocateZeroed(sizeof(**Result) + Path.MaximumLength, "IoNm");
        Status = *Result ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
    }
    if (NT_SUCCESS(Status)) {
        RtlInitEmptyUnicodeString(&(*Result)->Name, (PWCHAR)(*Result + 1), Path.MaximumLength);
        RtlCopyUnicodeString(&(*Result)->Name, &Path);
    }
    RtlFreeUnicodeString(&Drive);
    RtlFreeUnicodeString(&Path);
    return Status;
}
