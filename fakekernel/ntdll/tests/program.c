#include "fakekernel/ntdll/tests/program.h"

NTSTATUS NTAPI NtProcessStartup(PEB *peb)
{
    return main();
}

HANDLE create_event(void)
{
    HANDLE event;

    assert_success(ZwCreateEvent(&event, EVENT_ALL_ACCESS, NULL, NotificationEvent, FALSE));
    return event;
}

HANDLE start_thread(PUSER_THREAD_START_ROUTINE routine, void *argument, BOOLEAN suspended)
{
    HANDLE thread;

    assert_success(RtlCreateUserThread(NtCurrentProcess(), NULL, suspended, 0, 0, 0, routine,
                                       argument, &thread, NULL));
    return thread;
}

NTSTATUS wait_for(HANDLE handle)
{
    return ZwWaitForSingleObject(handle, FALSE, NULL);
}

NTSTATUS poll(HANDLE handle)
{
    return ZwWaitForSingleObject(handle, FALSE, &MILLISECONDS(0));
}

THREAD_BASIC_INFORMATION query_thread(HANDLE thread)
{
    THREAD_BASIC_INFORMATION basic;

    assert_success(
        NtQueryInformationThread(thread, ThreadBasicInformation, &basic, sizeof(basic), NULL));
    return basic;
}

NTSTATUS join(HANDLE thread)
{
    assert_success(wait_for(thread));
    const NTSTATUS status = query_thread(thread).ExitStatus;
    assert_success(NtClose(thread));
    return status;
}
