/* The formatter behind DbgPrint and the sprintf family. */
#include "fakekernel/rtl/text.h"

typedef enum _RTL_WIDENESS {
    RtlpDefault,
    RtlpShort, /* h */
    RtlpLong,  /* l or w */
} RTL_WIDENESS;

typedef struct _RTL_CONVERSION {
    BOOLEAN LeftAligned;
    BOOLEAN ZeroPadded;
    BOOLEAN Alternate;
    CHAR Sign; /* for a number that is not negative, or 0 */
    LONG Width;
    LONG Precision; /* negative if none is given */
    ULONG Bits;
    RTL_WIDENESS Wideness;
} RTL_CONVERSION;

typedef struct _RTL_FORMATTER {
    RTL_TEXT *Output;
    RTL_SOURCE Format;
    SIZE_T Position;
    va_list Arguments;
} RTL_FORMATTER;

VOID RtlpPut(RTL_TEXT *Output, ULONG Character)
{
    if (Output->Length < Output->Capacity) {
        if (Output->Encoding == RtlUtf16) {
            ((PWCHAR)Output->Buffer)[Output->Length] = (WCHAR)Character;
        } else {
            ((PCHAR)Output->Buffer)[Output->Length] = RtlpNarrow(Character);
        }
    }
    Output->Length++;
}

static VOID RtlpRepeat(RTL_TEXT *Output, ULONG Character, LONG_PTR Count)
{
    for (; Count > 0 && Output->Length < Output->Capacity; Count--) {
        RtlpPut(Output, Character);
    }
    Output->Length += (SIZE_T)max(Count, 0);
}

VOID RtlAppendText(RTL_TEXT *Output, PCSTR Text)
{
    while (*Text) {
        RtlpPut(Output, (UCHAR)*Text++);
    }
}

static VOID RtlpPutText(RTL_TEXT *Output, const RTL_CONVERSION *Conversion, RTL_SOURCE Source,
                        SIZE_T Count)
{
    const LONG_PTR Padding = Conversion->Width - (LONG_PTR)Count;

    RtlpRepeat(Output, Conversion->ZeroPadded ? '0' : ' ', Conversion->LeftAligned ? 0 : Padding);
    for (SIZE_T Index = 0; Index < Count;) {
        if (Source.Wide && Output->Encoding == RtlUtf8) {
            RtlpPutUtf8(Output, RtlpNextCodePoint(Source.Text, Count, &Index));
        } else {
            RtlpPut(Output, RtlpCharacterAt(Source, Index++));
        }
    }
    RtlpRepeat(Output, ' ', Conversion->LeftAligned ? Padding : 0);
}

/* The text has `Limit` characters, or fewer if it `IsTerminated`. */
static VOID RtlpPutString(RTL_TEXT *Output, const RTL_CONVERSION *Conversion, RTL_SOURCE Source,
                          SIZE_T Limit, BOOLEAN IsTerminated)
{
    SIZE_T Count = 0;

    if (!Source.Text) {
        Source = (RTL_SOURCE){"(null)", FALSE};
        Limit = sizeof("(null)") - 1;
    }
    if (Conversion->Precision >= 0) {
        Limit = min(Limit, (SIZE_T)Conversion->Precision);
    }
    while (Count < Limit && (!IsTerminated || RtlpCharacterAt(Source, Count) != 0)) {
        Count++;
    }
    RtlpPutText(Output, Conversion, Source, Count);
}

static VOID RtlpPutNumber(RTL_TEXT *Output, const RTL_CONVERSION *Conversion, ULONG64 Value,
                          ULONG Type, PCSTR Prefix)
{
    const ULONG NarrowBase = Type == 'o' ? 8 : 10;
    const ULONG Base = Type == 'x' || Type == 'X' ? 16 : NarrowBase;
    PCSTR Alphabet = Type == 'x' ? "0123456789abcdef" : "0123456789ABCDEF";
    CHAR Digits[22];
    LONG Count = 0;

    for (; Value != 0; Value /= Base) {
        Digits[Count++] = Alphabet[Value % Base];
    }
    LONG Zeros = max((Conversion->Precision < 0 ? 1 : Conversion->Precision) - Count, 0);
    if (Type == 'o' && Conversion->Alternate && Zeros == 0) {
        Zeros = 1;
    }
    const LONG_PTR Padding = (LONG_PTR)Conversion->Width - Count - Zeros - (LONG)strlen(Prefix);
    const BOOLEAN PadsWithZeros =
        Conversion->ZeroPadded && !Conversion->LeftAligned && Conversion->Precision < 0;

    RtlpRepeat(Output, ' ', Conversion->LeftAligned || PadsWithZeros ? 0 : Padding);
    RtlAppendText(Output, Prefix);
    RtlpRepeat(Output, '0', Zeros + (PadsWithZeros ? max(Padding, 0) : 0));
    while (Count > 0) {
        RtlpPut(Output, (UCHAR)Digits[--Count]);
    }
    RtlpRepeat(Output, ' ', Conversion->LeftAligned ? Padding : 0);
}

static VOID RtlpConvertInteger(RTL_FORMATTER *Formatter, const RTL_CONVERSION *Conversion,
                               ULONG Type)
{
    /* A narrow argument may have anything in its upper bits. */
    const ULONG Unused = 64 - Conversion->Bits;
    const ULONG64 Raw = Conversion->Bits == 64 ? va_arg(Formatter->Arguments, ULONG64)
                                               : va_arg(Formatter->Arguments, ULONG);
    ULONG64 Value = Raw << Unused >> Unused;
    CHAR Prefix[3] = {0};

    if (Type == 'd' || Type == 'i') {
        const LONG64 Signed = (LONG64)(Raw << Unused) >> Unused;

        Value = Signed < 0 ? 0 - (ULONG64)Signed : (ULONG64)Signed;
        Prefix[0] = (CHAR)(Signed < 0 ? '-' : Conversion->Sign);
    } else if ((Type == 'x' || Type == 'X') && Conversion->Alternate && Value != 0) {
        Prefix[0] = '0';
        Prefix[1] = (CHAR)Type;
    }
    RtlpPutNumber(Formatter->Output, Conversion, Value, Type, Prefix);
}

/* Consumes `Text` if the format goes on with it. */
static BOOLEAN RtlpAccept(RTL_FORMATTER *Formatter, PCSTR Text)
{
    SIZE_T Length = 0;

    for (; Text[Length]; Length++) {
        if (RtlpCharacterAt(Formatter->Format, Formatter->Position + Length) !=
            (UCHAR)Text[Length]) {
            return FALSE;
        }
    }
    Formatter->Position += Length;
    return TRUE;
}

static LONG RtlpParseNumber(RTL_FORMATTER *Formatter)
{
    ULONG Number = 0;
    ULONG Digit;

    if (RtlpAccept(Formatter, "*")) {
        return va_arg(Formatter->Arguments, LONG);
    }
    for (; (Digit = RtlpCharacterAt(Formatter->Format, Formatter->Position) - '0') <= 9;
         Formatter->Position++) {
        Number = Number * 10 + Digit;
    }
    return (LONG)(Number & MAXLONG);
}

static VOID RtlpParseFlags(RTL_FORMATTER *Formatter, RTL_CONVERSION *Conversion)
{
    for (;;) {
        if (RtlpAccept(Formatter, "-")) {
            Conversion->LeftAligned = TRUE;
        } else if (RtlpAccept(Formatter, "0")) {
            Conversion->ZeroPadded = TRUE;
        } else if (RtlpAccept(Formatter, "#")) {
            Conversion->Alternate = TRUE;
        } else if (RtlpAccept(Formatter, "+")) {
            Conversion->Sign = '+';
        } else if (RtlpAccept(Formatter, " ")) {
            Conversion->Sign = (CHAR)(Conversion->Sign ? Conversion->Sign : ' ');
        } else {
            return;
        }
    }
}

static RTL_CONVERSION RtlpParseConversion(RTL_FORMATTER *Formatter)
{
    enum {
        PointerBits = sizeof(PVOID) * 8
    };
    static const struct {
        CHAR Text[4];
        UCHAR Bits;
        UCHAR Wideness;
    } Sizes[] = {
        {"hh", 8, RtlpShort},
        {"h", 16, RtlpShort},
        {"ll", 64, RtlpDefault},
        {"l", 32, RtlpLong},
        {"w", 32, RtlpLong},
        {"I64", 64, RtlpDefault},
        {"I32", 32, RtlpDefault},
        {"I", PointerBits, RtlpDefault},
        {"z", PointerBits, RtlpDefault},
        {"t", PointerBits, RtlpDefault},
        {"j", 64, RtlpDefault},
    };
    RTL_CONVERSION Conversion = {.Precision = -1, .Bits = 32};

    RtlpParseFlags(Formatter, &Conversion);
    Conversion.Width = RtlpParseNumber(Formatter);
    if (Conversion.Width < 0) {
        Conversion.LeftAligned = TRUE;
        Conversion.Width = -max(Conversion.Width, -MAXLONG);
    }
    if (RtlpAccept(Formatter, ".")) {
        Conversion.Precision = RtlpParseNumber(Formatter);
    }
    for (ULONG Index = 0; Index < COUNT_OF(Sizes); Index++) {
        if (RtlpAccept(Formatter, Sizes[Index].Text)) {
            Conversion.Bits = Sizes[Index].Bits;
            Conversion.Wideness = Sizes[Index].Wideness;
            break;
        }
    }
    return Conversion;
}

/* %s and %c are as wide as the format, and %S and %C the other width, unless a size says more. */
static BOOLEAN RtlpTakesWide(const RTL_FORMATTER *Formatter, const RTL_CONVERSION *Conversion,
                             ULONG Type)
{
    if (Conversion->Wideness != RtlpDefault) {
        return Conversion->Wideness == RtlpLong;
    }
    return Type != 'Z' && (Type == 'S' || Type == 'C') != Formatter->Format.Wide;
}

static VOID RtlpConvert(RTL_FORMATTER *Formatter, RTL_CONVERSION *Conversion, ULONG Type)
{
    const BOOLEAN Wide = RtlpTakesWide(Formatter, Conversion, Type);
    RTL_TEXT *Output = Formatter->Output;

    switch (Type) {
    case 'd':
    case 'i':
    case 'u':
    case 'o':
    case 'x':
    case 'X':
        RtlpConvertInteger(Formatter, Conversion, Type);
        break;
    case 'p':
        Conversion->Bits = sizeof(PVOID) * 8;
        Conversion->Precision = sizeof(PVOID) * 2;
        RtlpConvertInteger(Formatter, Conversion, 'X');
        break;
    case 'c':
    case 'C': {
        const WCHAR Character = (WCHAR)va_arg(Formatter->Arguments, int);
        RtlpPutText(Output, Conversion, (RTL_SOURCE){&Character, Wide}, 1);
        break;
    }
    case 's':
    case 'S':
        RtlpPutString(Output, Conversion, (RTL_SOURCE){va_arg(Formatter->Arguments, PVOID), Wide},
                      MAXSIZE_T, TRUE);
        break;
    case 'Z': {
        const STRING *String = va_arg(Formatter->Arguments, const STRING *);
        RtlpPutString(Output, Conversion, (RTL_SOURCE){String ? String->Buffer : NULL, Wide},
                      String ? String->Length >> Wide : 0, FALSE);
        break;
    }
    default:
        RtlpPut(Output, Type);
        break;
    }
}

VOID RtlFormat(RTL_TEXT *Output, const VOID *Format, va_list Arguments)
{
    RTL_FORMATTER Formatter = {Output, {Format, Output->Encoding == RtlUtf16}, 0, Arguments};
    ULONG Character;

    while ((Character = RtlpCharacterAt(Formatter.Format, Formatter.Position++)) != 0) {
        if (Character != '%') {
            RtlpPut(Output, Character);
            continue;
        }
        RTL_CONVERSION Conversion = RtlpParseConversion(&Formatter);
        const ULONG Type = RtlpCharacterAt(Formatter.Format, Formatter.Position++);
        if (Type == 0) {
            return;
        }
        RtlpConvert(&Formatter, &Conversion, Type);
    }
}
