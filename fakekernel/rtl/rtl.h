/* The run-time library's formatter. */
#pragma once

#include "fakekernel/nt.h"

typedef enum _RTL_ENCODING {
    RtlAnsi, /* The ANSI code page is Latin-1. */
    RtlUtf8, /* Narrow text passes unchanged, and wide text becomes UTF-8. */
    RtlUtf16,
} RTL_ENCODING;

/* Text being written. It is not terminated, and `Length` also counts what did not fit. */
typedef struct _RTL_TEXT {
    PVOID Buffer;
    SIZE_T Capacity; /* in characters */
    SIZE_T Length;
    RTL_ENCODING Encoding;
} RTL_TEXT;

/* A GUID as the registry spells it, and the arguments for that format. */
#define RTL_GUID_FORMAT "{%08lx-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x}"
#define RTL_GUID_PARTS(Guid)                                                                       \
    (Guid)->Data1, (Guid)->Data2, (Guid)->Data3, (Guid)->Data4[0], (Guid)->Data4[1],               \
        (Guid)->Data4[2], (Guid)->Data4[3], (Guid)->Data4[4], (Guid)->Data4[5], (Guid)->Data4[6],  \
        (Guid)->Data4[7]

VOID RtlAppendText(RTL_TEXT *Output, PCSTR Text);

/* `Format` is wide if the output is. As in the kernel's printf, there is no floating point. */
VOID RtlFormat(RTL_TEXT *Output, const VOID *Format, va_list Arguments);

static inline CHAR RtlpNarrow(ULONG Character)
{
    return (CHAR)(Character <= 0xff ? Character : '?');
}
