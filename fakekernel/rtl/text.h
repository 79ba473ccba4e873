/* Text of either width, so that the narrow and the wide form of a routine share their code. */
#pragma once

#include "fakekernel/rtl/rtl.h"

typedef struct _RTL_SOURCE {
    const VOID *Text;
    BOOLEAN Wide;
} RTL_SOURCE;

static inline ULONG RtlpCharacterAt(RTL_SOURCE Source, SIZE_T Index)
{
    return Source.Wide ? ((PCWSTR)Source.Text)[Index] : ((const UCHAR *)Source.Text)[Index];
}

/* ---- Writing ---- */

VOID RtlpPut(RTL_TEXT *Output, ULONG Character);
VOID RtlpPutUtf8(RTL_TEXT *Output, ULONG CodePoint);

/* Takes one character of UTF-16, or both of a surrogate pair. */
ULONG RtlpNextCodePoint(PCWCH Text, SIZE_T Count, SIZE_T *Index);

/* Writes narrow text and its terminator, in either width. Returns where the terminator went. */
static inline PVOID RtlpStoreText(PVOID Buffer, RTL_ENCODING Encoding, PCSTR Text)
{
    RTL_TEXT Output = {Buffer, MAXSIZE_T, 0, Encoding};

    RtlAppendText(&Output, Text);
    RtlpPut(&Output, '\0');
    return (PCHAR)Buffer + (Output.Length - 1) * (Encoding == RtlUtf16 ? sizeof(WCHAR) : 1);
}

int RtlSprintf(PCHAR Buffer, PCSTR Format, ...);

/* Makes sure that `String`, of either width, has room for `Size` bytes. */
NTSTATUS RtlpProvideRoom(PSTRING String, SIZE_T Size, BOOLEAN Allocate);

/* ---- Reading ---- */

/* Past its limit, text reads as if it were terminated. */
typedef struct _RTL_READER {
    RTL_SOURCE Source;
    SIZE_T Limit;
    SIZE_T Position;
    BOOLEAN HasOverflowed; /* A number has needed more than 64 bits. */
} RTL_READER;

#define RTL_NARROW_READER(Text) (&(RTL_READER){.Source = {(Text), FALSE}, .Limit = MAXSIZE_T})
#define RTL_WIDE_READER(Text)   (&(RTL_READER){.Source = {(Text), TRUE}, .Limit = MAXSIZE_T})
#define RTL_STRING_READER(String)                                                                  \
    (&(RTL_READER){.Source = {(String)->Buffer, TRUE}, .Limit = (String)->Length / sizeof(WCHAR)})

static inline ULONG RtlpPeek(const RTL_READER *Reader)
{
    return Reader->Position < Reader->Limit ? RtlpCharacterAt(Reader->Source, Reader->Position) : 0;
}

/* Consumes `Character`, which is not 0, if it comes next. */
static inline BOOLEAN RtlpTake(RTL_READER *Reader, ULONG Character)
{
    const BOOLEAN IsNext = RtlpPeek(Reader) == Character;

    Reader->Position += IsNext;
    return IsNext;
}

static inline PVOID RtlpUnreadText(const RTL_READER *Reader)
{
    return (PCHAR)Reader->Source.Text + (Reader->Position << Reader->Source.Wide);
}

/* Reads as many digits as there are, and returns their count. */
SIZE_T RtlpReadDigits(RTL_READER *Reader, ULONG Base, ULONG64 *Value);

/* Consumes the prefix of a C constant, and returns its base: 8, 10 or 16. */
ULONG RtlpReadBase(RTL_READER *Reader);
