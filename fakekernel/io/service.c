/* Drivers as services in the registry, and loading and unloading them by their keys. */
#include "cores/control/step.h"
#include "fakekernel/drivers/ramfs.h"
#include "fakekernel/io/device.h"
#include "fakekernel/io/file.h"
#include "fakekernel/io/keys.h"
#include "fakekernel/io/system.h"

/* A load or an unload, which a worker does so that the driver runs in the system process. */
typedef struct _IOP_SERVICE_JOB {
    WORK_QUEUE_ITEM Item;
    KEVENT Done;
    NTSTATUS (*Routine)(HANDLE Key, PCUNICODE_STRING Service);
    UNICODE_STRING Path;
    NTSTATUS Status;
} IOP_SERVICE_JOB;

NTSTATUS IopRegisterService(PCUNICODE_STRING Service, PCUNICODE_STRING Image, PUNICODE_STRING Path)
{
    static const UNICODE_STRING Services = RTL_CONSTANT_STRING(IOP_CONTROL_SET L"\\Services\\");
    static const struct {
        PCWSTR Name;
        ULONG Number;
    } Numbers[] = {
        {L"Type", SERVICE_KERNEL_DRIVER},
        {L"Start", SERVICE_DEMAND_START},
        {L"ErrorControl", SERVICE_ERROR_NORMAL},
    };
    HANDLE Key;
    NTSTATUS Status =
        IopCreateKey(ObJoinNames(Path, &Services, Service), Path, KEY_ALL_ACCESS, &Key);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = IopOfferText(Key, L"ImagePath", REG_EXPAND_SZ, Image->Buffer);
    for (SIZE_T Index = 0; NT_SUCCESS(Status) && Index < COUNT_OF(Numbers); Index++) {
        Status = IopOfferNumber(Key, Numbers[Index].Name, Numbers[Index].Number);
    }
    ZwClose(Key);
    return NT_SUCCESS(Status) ? ObJoinNames(Path, &Services, Service) : Status;
}

/* A path that does not start at the root starts at the Windows folder. */
static NTSTATUS IopFindImagePath(HANDLE Key, PCUNICODE_STRING Service, PUNICODE_STRING Path)
{
    UNICODE_STRING Given;
    NTSTATUS Status = IopReadText(Key, L"ImagePath", &Given);

    if (Status == STATUS_OBJECT_NAME_NOT_FOUND) {
        return IoFormatString(Path, L"\\SystemRoot\\System32\\drivers\\%wZ.sys", Service);
    }
    if (NT_SUCCESS(Status)) {
        Status =
            IoFormatString(Path, Given.Buffer[0] == L'\\' ? L"%wZ" : L"\\SystemRoot\\%wZ", &Given);
        RtlFreeUnicodeString(&Given);
    }
    return Status;
}

static NTSTATUS IopLoadFromFile(PFILE_OBJECT File, PCUNICODE_STRING Name, PCUNICODE_STRING Service)
{
    RAMFS_BOOT_FILE Boot;
    ULONG64 Size;

    if (RamFsQueryBootFile(File, &Boot)) {
        return IopLoadDriver(Boot.Bytes, Boot.Size, Boot.File, Name, Service);
    }
    NTSTATUS Status = IoQueryFileSize(File, &Size);
    if (!NT_SUCCESS(Status) || Size == 0 || Size > MAXLONG) {
        return NT_SUCCESS(Status) ? STATUS_INVALID_IMAGE_FORMAT : Status;
    }
    PVOID Bytes = ExAllocatePoolWithTag(NonPagedPoolNx, (SIZE_T)Size, POOL_TAG("IoIm"));
    if (!Bytes) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Status = IoReadFileRange(File, 0, Bytes, (ULONG)Size);
    if (NT_SUCCESS(Status)) {
        Status = IopLoadDriver(Bytes, (SIZE_T)Size, PLAN_NONE, Name, Service);
    }
    ExFreePool(Bytes);
    return Status;
}

static NTSTATUS IopLoadService(HANDLE Key, PCUNICODE_STRING Service)
{
    UNICODE_STRING Path = {0};
    PDEVICE_OBJECT Device;
    PFILE_OBJECT File;
    NTSTATUS Status = IopFindImagePath(Key, Service, &Path);

    if (NT_SUCCESS(Status)) {
        Status = IoGetDeviceObjectPointer(&Path, FILE_EXECUTE, &File, &Device);
    }
    if (NT_SUCCESS(Status)) {
        const UNICODE_STRING Name = IoLastComponent(&Path);

        Status = IopLoadFromFile(File, &Name, Service);
        ObDereferenceObject(File);
    }
    RtlFreeUnicodeString(&Path);
    return Status;
}

static NTSTATUS IopUnloadService(HANDLE Key, PCUNICODE_STRING Service)
{
    IOP_DRIVER *Driver;
    const NTSTATUS Status = IopFindService(Service, &Driver);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    switch (IopUnloadDriver(Driver, FALSE)) {
    case IoUnloadNotLoaded:
    case IoUnloadNoRoutine:
        return STATUS_INVALID_DEVICE_REQUEST;
    case IoUnloadVetoed:
        return STATUS_PLUGPLAY_QUERY_VETOED;
    default:
        return STATUS_SUCCESS;
    }
}

static VOID NTAPI IopRunServiceJob(PVOID Context)
{
    IOP_SERVICE_JOB *Job = Context;
    const UNICODE_STRING Service = IoLastComponent(&Job->Path);
    HANDLE Key;

    Job->Status = IopOpenKey(&Job->Path, &Key);
    if (NT_SUCCESS(Job->Status)) {
        Job->Status = Job->Routine(Key, &Service);
        ZwClose(Key);
    }
    KeSetEvent(&Job->Done, IO_NO_INCREMENT, FALSE);
}

static NTSTATUS IopControlService(PCUNICODE_STRING Path,
                                  NTSTATUS (*Routine)(HANDLE Key, PCUNICODE_STRING Service))
{
    IOP_SERVICE_JOB Job = {.Routine = Routine};

    IopRequirePassiveLevel();
    if (!SeSinglePrivilegeCheck((LUID){SE_LOAD_DRIVER_PRIVILEGE, 0}, ExGetPreviousMode())) {
        return STATUS_PRIVILEGE_NOT_HELD;
    }
    const NTSTATUS Status = ExCaptureString(&Job.Path, Path);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    KeInitializeEvent(&Job.Done, NotificationEvent, FALSE);
    ExInitializeWorkItem(&Job.Item, IopRunServiceJob, &Job);
    ExQueueWorkItem(&Job.Item, DelayedWorkQueue);
    KeWaitForSingleObject(&Job.Done, Executive, KernelMode, FALSE, NULL);
    RtlFreeUnicodeString(&Job.Path);
    return Job.Status;
}

NTSTATUS NTAPI NtLoadDriver(PUNICODE_STRING ServiceKey)
{
    return IopControlService(ServiceKey, IopLoadService);
}

NTSTATUS NTAPI NtUnloadDriver(PUNICODE_STRING ServiceKey)
{
    return IopControlService(ServiceKey, IopUnloadService);
}
