/* A driver that has a worker thread call KeBugCheck, with only the kernel on its stack. */
#include <ntddk.h>

DRIVER_INITIALIZE DriverEntry;

NTSTATUS NTAPI DriverEntry(PDRIVER_OBJECT driver, PUNICODE_STRING registry_path)
{
    static WORK_QUEUE_ITEM item;

    ExInitializeWorkItem(&item, (PWORKER_THREAD_ROUTINE)(PVOID)KeBugCheck,
                         (PVOID)(ULONG_PTR)MANUALLY_INITIATED_CRASH);
    ExQueueWorkItem(&item, DelayedWorkQueue);
    return STATUS_SUCCESS;
}
