/* A user whose machine the tracer has broken can boot with the last known good configuration. */
#include "cores/ports/nt/tracer.h"

#define ABSENT UINT32_MAX

static uint32_t read_number(HANDLE key, PCWSTR name)
{
    union {
        KEY_VALUE_PARTIAL_INFORMATION value;
        uint8_t bytes[sizeof(KEY_VALUE_PARTIAL_INFORMATION) + sizeof(uint32_t)];
    } answer;
    UNICODE_STRING counted;
    ULONG size;

    RtlInitUnicodeString(&counted, name);
    return NT_SUCCESS(ZwQueryValueKey(key, &counted, KeyValuePartialInformation, &answer,
                                      sizeof(answer), &size)) &&
                   answer.value.Type == REG_DWORD
               ? load32(answer.value.Data)
               : ABSENT;
}

/* Since Windows 8 there is one control set, which is all three, and none has failed. */
bool tracer_is_last_known_good_boot(void)
{
    UNICODE_STRING path = RTL_CONSTANT_STRING(L"\\Registry\\Machine\\System\\Select");
    OBJECT_ATTRIBUTES attributes;
    HANDLE key;

    InitializeObjectAttributes(&attributes, &path, OBJ_KERNEL_HANDLE | OBJ_CASE_INSENSITIVE, NULL,
                               NULL);
    if (!NT_SUCCESS(ZwOpenKey(&key, KEY_QUERY_VALUE, &attributes))) {
        return false;
    }
    const uint32_t current = read_number(key, L"Current");
    const bool is_so =
        current != ABSENT && current == read_number(key, L"LastKnownGood") &&
        (current != read_number(key, L"Default") || read_number(key, L"Failed") != 0);

    ZwClose(key);
    return is_so;
}
