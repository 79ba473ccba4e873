/* Rtl's routines for blocks of memory. The DDK makes macros of some of their public names. */
#define _SECIMP /* The header would have the _s functions imported. */
#include "fakekernel/nt.h"

#include <errno.h>

SIZE_T NTAPI RtlCompareMemory(const VOID *First, const VOID *Second, SIZE_T Length)
{
    SIZE_T Equal = 0;

    while (Equal < Length && ((const UCHAR *)First)[Equal] == ((const UCHAR *)Second)[Equal]) {
        Equal++;
    }
    return Equal;
}

SIZE_T NTAPI RtlCompareMemoryUlong(PVOID Source, SIZE_T Length, ULONG Pattern)
{
    SIZE_T Equal = 0;

    while (Length - Equal >= sizeof(Pattern) && load32((PUCHAR)Source + Equal) == Pattern) {
        Equal += sizeof(Pattern);
    }
    return Equal;
}

VOID NTAPI RtlpMoveMemory(PVOID To, const VOID *From, SIZE_T Length)
{
    memmove(To, From, Length);
}

VOID NTAPI RtlpFillMemory(PVOID To, SIZE_T Length, UCHAR Value)
{
    memset(To, Value, Length);
}

VOID NTAPI RtlpZeroMemory(PVOID To, SIZE_T Length)
{
    memset(To, 0, Length);
}

#ifndef _WIN64
VOID NTAPI RtlFillMemoryUlong(PVOID To, SIZE_T Length, ULONG Pattern)
{
    for (SIZE_T Index = 0; Index < Length / sizeof(Pattern); Index++) {
        ((PULONG)To)[Index] = Pattern;
    }
}
#endif

errno_t memmove_s(void *To, size_t Capacity, const void *From, size_t Size)
{
    if (Size != 0 && (!To || !From)) {
        return EINVAL;
    }
    if (Size > Capacity) {
        return ERANGE;
    }
    memmove(To, From, Size);
    return 0;
}

/* Unlike memmove_s, it wipes a target that it does not fill. */
errno_t memcpy_s(void *To, size_t Capacity, const void *From, size_t Size)
{
    const errno_t Error = memmove_s(To, Capacity, From, Size);

    if (Error != 0 && To) {
        memset(To, 0, Capacity);
    }
    return Error;
}
