/* For tests that run as programs. */
#pragma once

#include "fakekernel/ntdll/ntdll.h"
#include "fixtures/cmocka/cmocka.h"

#define MILLISECONDS(count) ((LARGE_INTEGER){.QuadPart = -10000LL * (count)})
#define STRING(text)        ((UNICODE_STRING)RTL_CONSTANT_STRING(text))
#define NAMED(text)                                                                                \
    ((OBJECT_ATTRIBUTES){sizeof(OBJECT_ATTRIBUTES), NULL, &STRING(text), OBJ_CASE_INSENSITIVE,     \
                         NULL, NULL})

#define assert_success(status) assert_int_equal(status, STATUS_SUCCESS)

HANDLE create_event(void);
HANDLE start_thread(PUSER_THREAD_START_ROUTINE routine, void *argument, BOOLEAN suspended);
NTSTATUS wait_for(HANDLE handle);
NTSTATUS poll(HANDLE handle);
THREAD_BASIC_INFORMATION query_thread(HANDLE thread);

/* Waits for a thread, closes its handle, and gives its exit status. */
NTSTATUS join(HANDLE thread);
