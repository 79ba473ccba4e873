/* Critical sections. Only a thread that has to wait goes to the kernel. */
#include "fakekernel/ntdll/internal.h"

NTSTATUS NTAPI RtlInitializeCriticalSection(RTL_CRITICAL_SECTION *Section)
{
    *Section = (RTL_CRITICAL_SECTION)STATIC_CRITICAL_SECTION;
    return STATUS_SUCCESS;
}

/* The count is a hint. Spinning would only use up the run's instructions. */
NTSTATUS NTAPI RtlInitializeCriticalSectionAndSpinCount(RTL_CRITICAL_SECTION *Section,
                                                        ULONG SpinCount)
{
    return RtlInitializeCriticalSection(Section);
}

NTSTATUS NTAPI RtlDeleteCriticalSection(RTL_CRITICAL_SECTION *Section)
{
    const NTSTATUS Status =
        Section->LockSemaphore ? NtClose(Section->LockSemaphore) : STATUS_SUCCESS;

    *Section = (RTL_CRITICAL_SECTION){0};
    return Status;
}

static HANDLE RtlpEventOf(RTL_CRITICAL_SECTION *Section)
{
    HANDLE Event;

    if (!Section->LockSemaphore) {
        const NTSTATUS Status =
            ZwCreateEvent(&Event, EVENT_ALL_ACCESS, NULL, SynchronizationEvent, FALSE);

        if (!NT_SUCCESS(Status)) {
            RtlRaiseStatus(Status);
        }
        if (InterlockedCompareExchangePointer(&Section->LockSemaphore, Event, NULL)) {
            NtClose(Event);
        }
    }
    return Section->LockSemaphore;
}

static BOOLEAN RtlpOwns(const RTL_CRITICAL_SECTION *Section)
{
    return Section->OwningThread == RtlCurrentTeb()->ClientId.UniqueThread;
}

static VOID RtlpCountEntry(RTL_CRITICAL_SECTION *Section)
{
    Section->OwningThread = RtlCurrentTeb()->ClientId.UniqueThread;
    Section->RecursionCount++;
}

NTSTATUS NTAPI RtlEnterCriticalSection(RTL_CRITICAL_SECTION *Section)
{
    if (InterlockedIncrement(&Section->LockCount) != 0 && !RtlpOwns(Section)) {
        ZwWaitForSingleObject(RtlpEventOf(Section), FALSE, NULL);
    }
    RtlpCountEntry(Section);
    return STATUS_SUCCESS;
}

LOGICAL NTAPI RtlTryEnterCriticalSection(RTL_CRITICAL_SECTION *Section)
{
    if (RtlpOwns(Section)) {
        InterlockedIncrement(&Section->LockCount);
    } else if (InterlockedCompareExchange(&Section->LockCount, 0, -1) != -1) {
        return FALSE;
    }
    RtlpCountEntry(Section);
    return TRUE;
}

NTSTATUS NTAPI RtlLeaveCriticalSection(RTL_CRITICAL_SECTION *Section)
{
    if (!RtlpOwns(Section)) {
        RtlRaiseStatus(STATUS_RESOURCE_NOT_OWNED);
    }
    const BOOLEAN IsFree = --Section->RecursionCount == 0;

    if (IsFree) {
        Section->OwningThread = NULL;
    }
    if (InterlockedDecrement(&Section->LockCount) >= 0 && IsFree) {
        ZwSetEvent(RtlpEventOf(Section), NULL);
    }
    return STATUS_SUCCESS;
}
