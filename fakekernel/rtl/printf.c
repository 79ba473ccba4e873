/* The sprintf family. exports.def gives each its C name, for which the headers have inline code. */
#include "fakekernel/rtl/rtl.h"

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

#define PRINT_VARIADIC(Encoding, Capacity)                                                         \
    va_list Arguments;                                                                             \
    va_start(Arguments, Format);                                                                   \
    const int Length = RtlpPrint(Encoding, Buffer, Capacity, Format, Arguments);                   \
    va_end(Arguments);                                                                             \
    return Length

int RtlSnprintf(PCHAR Buffer, SIZE_T Capacity, PCSTR Format, ...)
{
    PRINT_VARIADIC(RtlAnsi, Capacity);
}

int RtlSnwprintf(PWCHAR Buffer, SIZE_T Capacity, PCWSTR Format, ...)
{
    PRINT_VARIADIC(RtlUtf16, Capacity);
}

int RtlSprintf(PCHAR Buffer, PCSTR Format, ...)
{
    PRINT_VARIADIC(RtlAnsi, MAXLONG);
}

int RtlSwprintf(PWCHAR Buffer, PCWSTR Format, ...)
{
    PRINT_VARIADIC(RtlUtf16, MAXLONG);
}
