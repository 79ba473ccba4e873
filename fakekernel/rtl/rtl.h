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

VOID RtlAppendText(RTL_TEXT *Output, PCSTR Text);

/* `Format` is wide if the output is. It follows the kernel's printf, which has no floating point.
 */
VOID RtlFormat(RTL_TEXT *Output, const VOID *Format, va_list Arguments);

static inline CHAR RtlpNarrow(ULONG Character)
{
    return (CHAR)(Character <= 0xff ? Character : '?');
}
