/* Between UTF-16 and UTF-8. What is not valid becomes U+FFFD. */
#include "fakekernel/rtl/text.h"

enum {
    Replacement = 0xfffd,
    FirstSurrogate = 0xd800,
    FirstLowSurrogate = 0xdc00,
    LastSurrogate = 0xdfff,
    SurrogateBits = 10, /* of the code point, in each half of a pair */
    SurrogateMask = (1 << SurrogateBits) - 1,
    FirstPair = 0x10000,
    Invalid = MAXLONG,
};

typedef struct _RTL_TRANSCODER {
    RTL_TEXT Output;
    NTSTATUS Status;
} RTL_TRANSCODER;

ULONG RtlpNextCodePoint(PCWCH Text, SIZE_T Count, SIZE_T *Index)
{
    const ULONG First = Text[(*Index)++];

    if ((First & ~SurrogateMask) != FirstSurrogate || *Index == Count ||
        (Text[*Index] & ~SurrogateMask) != FirstLowSurrogate) {
        return First;
    }
    return FirstPair + ((First & SurrogateMask) << SurrogateBits) +
           (Text[(*Index)++] & SurrogateMask);
}

VOID RtlpPutUtf8(RTL_TEXT *Output, ULONG CodePoint)
{
    static const UCHAR Leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    ULONG Following = (CodePoint >= 0x80) + (CodePoint >= 0x800) + (CodePoint >= FirstPair);

    RtlpPut(Output, Leads[Following] | CodePoint >> (6 * Following));
    while (Following-- > 0) {
        RtlpPut(Output, 0x80 | ((CodePoint >> (6 * Following)) & 0x3f));
    }
}

static VOID RtlpPutCodePoint(RTL_TEXT *Output, ULONG CodePoint)
{
    if (Output->Encoding == RtlUtf8) {
        RtlpPutUtf8(Output, CodePoint);
    } else if (CodePoint < FirstPair) {
        RtlpPut(Output, CodePoint);
    } else {
        RtlpPut(Output, FirstSurrogate | (CodePoint - FirstPair) >> SurrogateBits);
        RtlpPut(Output, FirstLowSurrogate | (CodePoint & SurrogateMask));
    }
}

/* Writes all of a code point or none of it. Without a buffer it only counts. */
static BOOLEAN RtlpEmit(RTL_TRANSCODER *Transcoder, ULONG CodePoint)
{
    RTL_TEXT *Output = &Transcoder->Output;
    RTL_TEXT Measured = {.Length = Output->Length, .Encoding = Output->Encoding};

    if (CodePoint == Invalid || (CodePoint >= FirstSurrogate && CodePoint <= LastSurrogate)) {
        CodePoint = Replacement;
        Transcoder->Status = STATUS_SOME_NOT_MAPPED;
    }
    RtlpPutCodePoint(&Measured, CodePoint);
    if (Output->Buffer && Measured.Length > Output->Capacity) {
        Transcoder->Status = STATUS_BUFFER_TOO_SMALL;
        return FALSE;
    }
    RtlpPutCodePoint(Output, CodePoint);
    return TRUE;
}

static NTSTATUS RtlpCheckArguments(const VOID *Target, const ULONG *Written, const VOID *Source)
{
    if (!Source) {
        return STATUS_INVALID_PARAMETER_4;
    }
    return Target || Written ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
}

NTSTATUS NTAPI RtlUnicodeToUTF8N(PCHAR Target, ULONG Capacity, PULONG Written, PCWCH Source,
                                 ULONG SourceSize)
{
    RTL_TRANSCODER Transcoder = {{Target, Target ? Capacity : 0, 0, RtlUtf8},
                                 RtlpCheckArguments(Target, Written, Source)};
    const SIZE_T Count = SourceSize / sizeof(WCHAR);
    SIZE_T Index = 0;

    if (!NT_SUCCESS(Transcoder.Status)) {
        return Transcoder.Status;
    }
    if (Target && SourceSize % sizeof(WCHAR) != 0) {
        return STATUS_INVALID_PARAMETER_5;
    }
    while (Index < Count && RtlpEmit(&Transcoder, RtlpNextCodePoint(Source, Count, &Index))) {
    }
    if (Written) {
        *Written = (ULONG)Transcoder.Output.Length;
    }
    return Transcoder.Status;
}

/* After Unicode's table of well-formed sequences. A bad one ends before its first wrong byte. */
static ULONG RtlpDecodeUtf8(const UCHAR *Text, SIZE_T Size, SIZE_T *Index)
{
    static const struct {
        UCHAR LastLead;
        UCHAR Following;
        UCHAR SecondLow;
        UCHAR SecondHigh;
    } Forms[] = {
        {0xdf, 1, 0x80, 0xbf}, {0xe0, 2, 0xa0, 0xbf}, {0xec, 2, 0x80, 0xbf}, {0xed, 2, 0x80, 0x9f},
        {0xef, 2, 0x80, 0xbf}, {0xf0, 3, 0x90, 0xbf}, {0xf3, 3, 0x80, 0xbf}, {0xf4, 3, 0x80, 0x8f},
    };
    const UCHAR Lead = Text[(*Index)++];
    SIZE_T Form = 0;

    if (Lead < 0xc2 || Lead > 0xf4) {
        return Lead < 0x80 ? Lead : Invalid;
    }
    while (Lead > Forms[Form].LastLead) {
        Form++;
    }

    ULONG CodePoint = Lead & (0x3fU >> Forms[Form].Following);
    for (ULONG Done = 0; Done < Forms[Form].Following; Done++) {
        if (*Index == Size || Text[*Index] < (Done ? 0x80 : Forms[Form].SecondLow) ||
            Text[*Index] > (Done ? 0xbf : Forms[Form].SecondHigh)) {
            return Invalid;
        }
        CodePoint = CodePoint << 6 | (Text[(*Index)++] & 0x3f);
    }
    return CodePoint;
}

NTSTATUS NTAPI RtlUTF8ToUnicodeN(PWSTR Target, ULONG Capacity, PULONG Written, PCCH Source,
                                 ULONG SourceSize)
{
    RTL_TRANSCODER Transcoder = {{Target, Target ? Capacity / sizeof(WCHAR) : 0, 0, RtlUtf16},
                                 RtlpCheckArguments(Target, Written, Source)};
    SIZE_T Index = 0;

    if (!NT_SUCCESS(Transcoder.Status)) {
        return Transcoder.Status;
    }
    while (Index < SourceSize &&
           RtlpEmit(&Transcoder, RtlpDecodeUtf8((const UCHAR *)Source, SourceSize, &Index))) {
    }
    if (Written) {
        *Written = (ULONG)(Transcoder.Output.Length * sizeof(WCHAR));
    }
    return Transcoder.Status;
}
