/* The sprintf family. exports.inc gives each its C name, for which the headers have inline code. */
#include "fakekernel/rtl/text.h"

/* As in Microsoft's C library: text that fills the buffer is not terminated, and more gives -1. */
static int RtlpPrint(RTL_ENCODING Encoding, PVOID Buffer, SIZE_T Capacity, const VOID *Format,
                     va_list Arguments)
{
    const SIZE_T Unit = Encoding == RtlUtf16 ? sizeof(WCHAR) : sizeof(CHAR);
    RTL_TEXT Output = {Buffer, Capacity, 0, Encoding};

    RtlFormat(&Output, Format, Arguments);
    if (Output.Length < Capacity) {
        RtlZeroMemory((PCHAR)Buffer + Output.Length * Unit, Unit);
    }
    return Output.Length <= Capacity || !Buffer ? (int)Output.Length : -1;
}

int RtlVsnprintf(PCHAR Buffer, SIZE_T Capacity, PCSTR Format, va_list Arguments)
{
    return RtlpPrint(RtlAnsi, Buffer, Capacity, Format, Arguments);
}

int RtlVsnwprintf(PWCHAR Buffer, SIZE_T Capacity, PCWSTR Format, va_list Arguments)
{
    return RtlpPrint(RtlUtf16, Buffer, Capacity, Format, Arguments);
}

int RtlVsprintf(PCHAR Buffer, PCSTR Format, va_list Arguments)
{
    return RtlpPrint(RtlAnsi, Buffer, MAXLONG, Format, Arguments);
}

int RtlVswprintf(PWCHAR Buffer, PCWSTR Format, va_list Arguments)
{
    return RtlpPrint(RtlUtf16, Buffer, MAXLONG, Format, Arguments);
}

#define PRINT_VARIADIC(Print, ...)                                                                 \
    va_list Arguments;                                                                             \
    va_start(Arguments, Format);                                                                   \
    const int Length = Print(__VA_ARGS__, Format, Arguments);                                      \
    va_end(Arguments);                                                                             \
    return Length

int RtlSnprintf(PCHAR Buffer, SIZE_T Capacity, PCSTR Format, ...)
{
    PRINT_VARIADIC(RtlpPrint, RtlAnsi, Buffer, Capacity);
}

int RtlSnwprintf(PWCHAR Buffer, SIZE_T Capacity, PCWSTR Format, ...)
{
    PRINT_VARIADIC(RtlpPrint, RtlUtf16, Buffer, Capacity);
}

int RtlSprintf(PCHAR Buffer, PCSTR Format, ...)
{
    PRINT_VARIADIC(RtlpPrint, RtlAnsi, Buffer, MAXLONG);
}

int RtlSwprintf(PWCHAR Buffer, PCWSTR Format, ...)
{
    PRINT_VARIADIC(RtlpPrint, RtlUtf16, Buffer, MAXLONG);
}

/*
 * The _s forms always terminate. Text beyond `Limit` is cut off, as is text beyond the buffer if
 * `Limit` is _TRUNCATE. Otherwise text that does not fit leaves the buffer empty. All these give
 * -1.
 */
static int RtlpPrintSafely(RTL_ENCODING Encoding, PVOID Buffer, SIZE_T Capacity, SIZE_T Limit,
                           const VOID *Format, va_list Arguments)
{
    if (!Buffer || Capacity == 0 || !Format) {
        return -1;
    }
    RTL_TEXT Output = {Buffer, min(Limit, Capacity - 1), 0, Encoding};

    RtlFormat(&Output, Format, Arguments);

    const int Result = Output.Length <= Output.Capacity ? (int)Output.Length : -1;
    if (Result < 0) {
        Output.Length = Limit < Capacity || Limit == _TRUNCATE ? Output.Capacity : 0;
    }
    Output.Capacity = Capacity;
    RtlpPut(&Output, '\0');
    return Result;
}

#define SAFE_PRINTERS(Stem, Encoding)                                                              \
    int RtlVsn##Stem##Safely(PVOID Buffer, SIZE_T Capacity, SIZE_T Limit, const VOID *Format,      \
                             va_list Arguments)                                                    \
    {                                                                                              \
        return RtlpPrintSafely(Encoding, Buffer, Capacity, Limit, Format, Arguments);              \
    }                                                                                              \
    int RtlVs##Stem##Safely(PVOID Buffer, SIZE_T Capacity, const VOID *Format, va_list Arguments)  \
    {                                                                                              \
        return RtlpPrintSafely(Encoding, Buffer, Capacity, Capacity, Format, Arguments);           \
    }                                                                                              \
    int RtlSn##Stem##Safely(PVOID Buffer, SIZE_T Capacity, SIZE_T Limit, const VOID *Format, ...)  \
    {                                                                                              \
        PRINT_VARIADIC(RtlpPrintSafely, Encoding, Buffer, Capacity, Limit);                        \
    }                                                                                              \
    int RtlS##Stem##Safely(PVOID Buffer, SIZE_T Capacity, const VOID *Format, ...)                 \
    {                                                                                              \
        PRINT_VARIADIC(RtlpPrintSafely, Encoding, Buffer, Capacity, Capacity);                     \
    }

SAFE_PRINTERS(printf, RtlAnsi)
SAFE_PRINTERS(wprintf, RtlUtf16)
