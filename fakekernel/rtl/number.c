/* Between integers and text, for NT's routines and for the C library's. */
#define _SECIMP /* The header would have the _s functions imported. */
#include "fakekernel/rtl/text.h"

#include <errno.h>

enum {
    LargestBase = 36,
    LongestNumber = 1 + 64 + 1, /* with its sign and its terminator */
};

/* ---- Reading ---- */

static ULONG RtlpDigitValue(ULONG Character)
{
    const ULONG Letter = (Character | ('a' - 'A')) - 'a';

    if (Character - '0' < 10) {
        return Character - '0';
    }
    return Letter < LargestBase - 10 ? Letter + 10 : LargestBase;
}

SIZE_T RtlpReadDigits(RTL_READER *Reader, ULONG Base, ULONG64 *Value)
{
    const SIZE_T Start = Reader->Position;

    *Value = 0;
    for (ULONG Digit; (Digit = RtlpDigitValue(RtlpPeek(Reader))) < Base; Reader->Position++) {
        Reader->HasOverflowed |= __builtin_mul_overflow(*Value, Base, Value);
        Reader->HasOverflowed |= __builtin_add_overflow(*Value, Digit, Value);
    }
    return Reader->Position - Start;
}

ULONG RtlpReadBase(RTL_READER *Reader)
{
    RTL_READER Ahead = *Reader;

    if (!RtlpTake(&Ahead, '0')) {
        return 10;
    }
    if ((RtlpTake(&Ahead, 'x') || RtlpTake(&Ahead, 'X')) && RtlpDigitValue(RtlpPeek(&Ahead)) < 16) {
        *Reader = Ahead;
        return 16;
    }
    return 8;
}

/* Returns true for a minus. */
static BOOLEAN RtlpReadSign(RTL_READER *Reader)
{
    return !RtlpTake(Reader, '+') && RtlpTake(Reader, '-');
}

static BOOLEAN RtlpIsNtBase(ULONG Base)
{
    return Base == 0 || Base == 2 || Base == 8 || Base == 10 || Base == 16;
}

/* Unlike C, NT marks octal with 0o, knows 0b, and lets a number wrap around. */
static NTSTATUS RtlpReadNtInteger(RTL_READER *Reader, ULONG Base, PULONG Result)
{
    static const struct {
        UCHAR Letter;
        UCHAR Base;
    } Prefixes[] = {{'b', 2}, {'o', 8}, {'x', 16}};
    ULONG64 Value;

    if (!RtlpIsNtBase(Base)) {
        return STATUS_INVALID_PARAMETER;
    }
    while (RtlpPeek(Reader) != 0 && RtlpPeek(Reader) <= ' ') {
        Reader->Position++;
    }

    const BOOLEAN IsNegative = RtlpReadSign(Reader);
    if (Base == 0 && RtlpTake(Reader, '0')) {
        for (SIZE_T Index = 0; Base == 0 && Index < COUNT_OF(Prefixes); Index++) {
            Base = RtlpTake(Reader, Prefixes[Index].Letter) ? Prefixes[Index].Base : 0;
        }
    }
    RtlpReadDigits(Reader, Base ? Base : 10, &Value);
    *Result = (ULONG)(IsNegative ? 0 - Value : Value);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlCharToInteger(PCSZ Text, ULONG Base, PULONG Value)
{
    return RtlpReadNtInteger(RTL_NARROW_READER(Text), Base, Value);
}

NTSTATUS NTAPI RtlUnicodeStringToInteger(PCUNICODE_STRING String, ULONG Base, PULONG Value)
{
    return String->Length != 0 ? RtlpReadNtInteger(RTL_STRING_READER(String), Base, Value)
                               : STATUS_INVALID_PARAMETER;
}

/* As C's strtoul, for a type whose largest value is `Limit`. `End` may be NULL. */
static ULONG64 RtlpReadCInteger(RTL_READER *Reader, ULONG Base, ULONG64 Limit, PVOID *End)
{
    ULONG64 Value = 0;

    while (isspace((int)RtlpPeek(Reader))) {
        Reader->Position++;
    }

    const BOOLEAN IsNegative = RtlpReadSign(Reader);
    if (Base == 0 || Base == 16) {
        const ULONG Marked = RtlpReadBase(Reader);
        Base = Base ? Base : Marked;
    }
    if (Base < 2 || Base > LargestBase || RtlpReadDigits(Reader, Base, &Value) == 0) {
        Reader->Position = 0;
    }
    if (End) {
        *End = RtlpUnreadText(Reader);
    }
    if (Reader->HasOverflowed || Value > Limit) {
        return Limit;
    }
    return IsNegative ? 0 - Value : Value;
}

unsigned long wcstoul(const wchar_t *Text, wchar_t **End, int Base)
{
    return (ULONG)RtlpReadCInteger(RTL_WIDE_READER(Text), Base, MAXULONG, (PVOID *)End);
}

unsigned long long _strtoui64(const char *Text, char **End, int Base)
{
    return RtlpReadCInteger(RTL_NARROW_READER(Text), Base, UINT64_MAX, (PVOID *)End);
}

long atol(const char *Text)
{
    return (LONG)RtlpReadCInteger(RTL_NARROW_READER(Text), 10, UINT64_MAX, NULL);
}

long _wtol(const wchar_t *Text)
{
    return (LONG)RtlpReadCInteger(RTL_WIDE_READER(Text), 10, UINT64_MAX, NULL);
}

/* ---- Writing ---- */

/* Returns where in `Buffer` the number starts. `Ten` is the digit after 9. */
static PCHAR RtlpSpell(ULONG64 Value, ULONG Base, CHAR Ten, CHAR Buffer[LongestNumber])
{
    PCHAR Start = Buffer + LongestNumber - 1;

    *Start = '\0';
    do {
        const ULONG Digit = (ULONG)(Value % Base);

        *--Start = (CHAR)(Digit < 10 ? '0' + Digit : Ten + Digit - 10);
        Value /= Base;
    } while (Value != 0);
    return Start;
}

NTSTATUS NTAPI RtlInt64ToUnicodeString(ULONGLONG Value, ULONG Base, PUNICODE_STRING String)
{
    CHAR Buffer[LongestNumber];
    ANSI_STRING Digits;

    if (!RtlpIsNtBase(Base)) {
        return STATUS_INVALID_PARAMETER;
    }
    RtlInitAnsiString(&Digits, RtlpSpell(Value, Base ? Base : 10, 'A', Buffer));
    return RtlAnsiStringToUnicodeString(String, &Digits, FALSE);
}

NTSTATUS NTAPI RtlIntegerToUnicodeString(ULONG Value, ULONG Base, PUNICODE_STRING String)
{
    return RtlInt64ToUnicodeString(Value, Base, String);
}

/* Only base 10 has negative numbers. In the others, `Bits` is written. */
static errno_t RtlpWriteCInteger(ULONG64 Bits, LONG64 Signed, PVOID Target, SIZE_T Capacity,
                                 int Base, RTL_ENCODING Encoding)
{
    const BOOLEAN IsNegative = Signed < 0 && Base == 10;
    CHAR Buffer[LongestNumber];

    if (!Target || Capacity == 0) {
        return EINVAL;
    }
    RtlpStoreText(Target, Encoding, "");
    if (Base < 2 || Base > LargestBase) {
        return EINVAL;
    }

    PCHAR Text = RtlpSpell(IsNegative ? 0 - (ULONG64)Signed : Bits, Base, 'a', Buffer);
    if (IsNegative) {
        *--Text = '-';
    }
    if (strlen(Text) >= Capacity) {
        return ERANGE;
    }
    RtlpStoreText(Target, Encoding, Text);
    return 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types. */
#define INTEGER_TO_TEXT(Stem, Type, Unsigned, IsSigned)                                            \
    errno_t Stem##a_s(Type Value, char *Target, size_t Capacity, int Base)                         \
    {                                                                                              \
        return RtlpWriteCInteger((Unsigned)Value, IsSigned ? (LONG64)Value : 0, Target, Capacity,  \
                                 Base, RtlAnsi);                                                   \
    }                                                                                              \
    errno_t Stem##w_s(Type Value, wchar_t *Target, size_t Capacity, int Base)                      \
    {                                                                                              \
        return RtlpWriteCInteger((Unsigned)Value, IsSigned ? (LONG64)Value : 0, Target, Capacity,  \
                                 Base, RtlUtf16);                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

INTEGER_TO_TEXT(_lto, LONG, ULONG, TRUE)
INTEGER_TO_TEXT(_ulto, ULONG, ULONG, FALSE)
INTEGER_TO_TEXT(_i64to, LONG64, ULONG64, TRUE)
INTEGER_TO_TEXT(_ui64to, ULONG64, ULONG64, FALSE)

char *_itoa(int Value, char *Target, int Base)
{
    _ltoa_s(Value, Target, LongestNumber, Base);
    return Target;
}

wchar_t *_itow(int Value, wchar_t *Target, int Base)
{
    _ltow_s(Value, Target, LongestNumber, Base);
    return Target;
}
