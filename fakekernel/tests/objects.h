/* What the tests of objects, the registry and security share, and what the DDK headers lack. */
#pragma once

#include <ntifs.h>

#include "fakekernel/tests/threads.h"

#define TAG 0x74736554

#define STRING(text) (&(UNICODE_STRING)RTL_CONSTANT_STRING(text))
#define BELOW(root, text, flags)                                                                   \
    (&(OBJECT_ATTRIBUTES){sizeof(OBJECT_ATTRIBUTES), root, STRING(text),                           \
                          OBJ_KERNEL_HANDLE | (flags), NULL, NULL})
#define NAMED(text, flags) BELOW(NULL, text, flags)

#define assert_text(string, text) assert_true(RtlEqualUnicodeString(string, STRING(text), FALSE))

NTKERNELAPI POBJECT_TYPE NTAPI ObGetObjectType(PVOID Object);
NTKERNELAPI NTSTATUS NTAPI ObCloseHandle(HANDLE Handle, KPROCESSOR_MODE Mode);

/* The handle keeps it alive. */
static inline void *object_of(HANDLE handle)
{
    void *object;

    assert_success(ObReferenceObjectByHandle(handle, 0, NULL, KernelMode, &object, NULL));
    ObDereferenceObject(object);
    return object;
}

static inline PUBLIC_OBJECT_BASIC_INFORMATION basics_of(HANDLE handle)
{
    PUBLIC_OBJECT_BASIC_INFORMATION basics;

    assert_success(ZwQueryObject(handle, ObjectBasicInformation, &basics, sizeof(basics), NULL));
    return basics;
}

/* It lasts until the next call. */
static inline PCUNICODE_STRING text_of(HANDLE handle, OBJECT_INFORMATION_CLASS class)
{
    static UNICODE_STRING buffer[64];

    assert_success(ZwQueryObject(handle, class, buffer, sizeof(buffer), NULL));
    return buffer;
}

static inline void sleep_for(int milliseconds)
{
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(milliseconds));
}

/* If the object is never freed, the run ends as a hang. */
static inline void await_deletion(void *object)
{
    while (MmIsAddressValid(object)) {
        sleep_for(1);
    }
}
