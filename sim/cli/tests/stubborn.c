/* A driver whose thread takes no APC until it unloads, so that the tracer cannot look at it. */
#include <ntifs.h>

DRIVER_INITIALIZE DriverEntry;

static KEVENT IsGuarded;
static KEVENT MayEnd;
static HANDLE Thread;

static VOID NTAPI Guard(PVOID Context)
{
    KeEnterGuardedRegion();
    DbgPrint("%lu", HandleToULong(PsGetCurrentThreadId()));
    KeSetEvent(&IsGuarded, IO_NO_INCREMENT, FALSE);
    KeWaitForSingleObject(&MayEnd, Executive, KernelMode, FALSE, NULL);
    KeLeaveGuardedRegion();
}

static VOID NTAPI Unload(PDRIVER_OBJECT Driver)
{
    const LONG_PTR Distance = (LONG_PTR)__builtin_return_address(0) - (LONG_PTR)Unload;

    DbgPrint("\nthe caller is %s\n", Distance == (LONG)Distance ? "near" : "far");
    KeSetEvent(&MayEnd, IO_NO_INCREMENT, FALSE);
    ZwWaitForSingleObject(Thread, FALSE, NULL);
    ZwClose(Thread);
}

NTSTATUS NTAPI DriverEntry(PDRIVER_OBJECT Driver, PUNICODE_STRING RegistryPath)
{
    KeInitializeEvent(&IsGuarded, NotificationEvent, FALSE);
    KeInitializeEvent(&MayEnd, NotificationEvent, FALSE);
    Driver->DriverUnload = Unload;

    const NTSTATUS Status =
        PsCreateSystemThread(&Thread, THREAD_ALL_ACCESS, NULL, NULL, NULL, Guard, NULL);
    if (NT_SUCCESS(Status)) {
        KeWaitForSingleObject(&IsGuarded, Executive, KernelMode, FALSE, NULL);
    }
    return Status;
}
