/* What the tests of the registry share. */
#pragma once

#include "fakekernel/tests/objects.h"

#define SOFTWARE L"\\Registry\\Machine\\Software"

static inline HANDLE create_key(OBJECT_ATTRIBUTES *attributes)
{
    HANDLE key;

    assert_success(ZwCreateKey(&key, KEY_ALL_ACCESS, attributes, 0, NULL, 0, NULL));
    return key;
}

static inline void delete_key(HANDLE key)
{
    assert_success(ZwDeleteKey(key));
    assert_success(ZwClose(key));
}

static inline NTSTATUS set_number(HANDLE key, UNICODE_STRING *name, ULONG number)
{
    return ZwSetValueKey(key, name, 0, REG_DWORD, &number, sizeof(number));
}

/* The status if there is no number. */
static inline LONG number_of(HANDLE key, UNICODE_STRING *name)
{
    ULONG buffer[4];
    const NTSTATUS status =
        ZwQueryValueKey(key, name, KeyValuePartialInformation, buffer, sizeof(buffer), &(ULONG){0});

    return NT_SUCCESS(status) ? (LONG)buffer[3] : status;
}
