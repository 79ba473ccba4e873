/* For tests that need system threads. */
#pragma once

#include "fixtures/cmocka/driver.h"

static inline PVOID start_thread(PKSTART_ROUTINE routine, void *context)
{
    HANDLE handle;
    PVOID thread;

    assert_success(
        PsCreateSystemThread(&handle, THREAD_ALL_ACCESS, NULL, NULL, NULL, routine, context));
    assert_success(
        ObReferenceObjectByHandle(handle, SYNCHRONIZE, *PsThreadType, KernelMode, &thread, NULL));
    assert_success(ZwClose(handle));
    return thread;
}

static inline void join(PVOID thread)
{
    assert_success(wait_for(thread));
    ObDereferenceObject(thread);
}
