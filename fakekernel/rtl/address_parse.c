/* Network addresses from text. Addresses and ports come out in network order. */
#include "fakekernel/rtl/text.h"

enum {
    Ipv4Size = 4,
    Ipv6Size = 16,
};

static BOOLEAN RtlpReadUpTo(RTL_READER *Reader, ULONG Base, ULONG Limit, PULONG Result)
{
    ULONG64 Value;
    const SIZE_T Digits = RtlpReadDigits(Reader, Base, &Value);

    *Result = (ULONG)Value;
    return Digits != 0 && !Reader->HasOverflowed && Value <= Limit;
}

/* Unless `Strict`, parts may be octal or hexadecimal, and the last may stand for several bytes. */
static BOOLEAN RtlpReadIpv4(RTL_READER *Reader, BOOLEAN Strict, PUCHAR Address)
{
    ULONG Whole = 0;

    for (ULONG Index = 0;; Index++) {
        const SIZE_T Start = Reader->Position;
        const ULONG Base = RtlpReadBase(Reader);
        ULONG Part;

        if (!RtlpReadUpTo(Reader, Base, MAXULONG >> (8 * Index), &Part) ||
            (Strict && Base != 10 && Reader->Position != Start + 1) ||
            RtlpPeek(Reader) - '0' < 10) {
            return FALSE;
        }
        if (!RtlpTake(Reader, '.')) {
            if (Strict && Index != Ipv4Size - 1) {
                return FALSE;
            }
            store32(Address, __builtin_bswap32(Whole | Part));
            return TRUE;
        }
        if (Part > MAXUCHAR || Index == Ipv4Size - 1) {
            return FALSE;
        }
        Whole |= Part << (8 * (Ipv4Size - 1 - Index));
    }
}

static BOOLEAN RtlpTakeGap(RTL_READER *Reader)
{
    RTL_READER Ahead = *Reader;

    if (RtlpTake(&Ahead, ':') && RtlpPeek(&Ahead) == ':') {
        Reader->Position += 2;
        return TRUE;
    }
    return FALSE;
}

/* Reads up to `Room` bytes, as groups with a colon between them. Returns how many, or -1. */
static LONG RtlpReadGroups(RTL_READER *Reader, PUCHAR Bytes, LONG Room)
{
    for (LONG Size = 0; Size < Room; Size += sizeof(USHORT)) {
        RTL_READER Ahead = *Reader;
        ULONG64 Group;

        if (Size != 0 && (!RtlpTake(&Ahead, ':') || RtlpPeek(&Ahead) == ':')) {
            return Size;
        }
        *Reader = Ahead;

        const SIZE_T Digits = RtlpReadDigits(&Ahead, 16, &Group);
        if (Digits == 0 || Digits > 4) {
            return Digits == 0 && Size == 0 ? 0 : -1;
        }
        if (RtlpPeek(&Ahead) == '.') {
            return Size + Ipv4Size <= Room && RtlpReadIpv4(Reader, TRUE, Bytes + Size) &&
                           RtlpPeek(Reader) != ':'
                       ? Size + Ipv4Size
                       : -1;
        }
        *Reader = Ahead;
        store16(Bytes + Size, __builtin_bswap16((USHORT)Group));
    }
    return Room;
}

static BOOLEAN RtlpReadIpv6(RTL_READER *Reader, PUCHAR Address)
{
    UCHAR Bytes[Ipv6Size] = {0};
    UCHAR Tail[Ipv6Size];
    const LONG Size = RtlpReadGroups(Reader, Bytes, Ipv6Size);

    if (Size != Ipv6Size) {
        if (Size < 0 || !RtlpTakeGap(Reader)) {
            return FALSE;
        }
        const LONG TailSize = RtlpReadGroups(Reader, Tail, Ipv6Size - Size - (LONG)sizeof(USHORT));
        if (TailSize < 0) {
            return FALSE;
        }
        RtlCopyMemory(Bytes + Ipv6Size - TailSize, Tail, TailSize);
    }
    RtlCopyMemory(Address, Bytes, Ipv6Size);
    return TRUE;
}

static NTSTATUS RtlpStopReading(const RTL_READER *Reader, BOOLEAN IsValid, PVOID *Terminator)
{
    *Terminator = RtlpUnreadText(Reader);
    return IsValid ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
}

/* An optional port, and the end of the text. */
static BOOLEAN RtlpReadPort(RTL_READER *Reader, PUSHORT Port)
{
    ULONG Number = 0;

    if (RtlpTake(Reader, ':') &&
        (!RtlpReadUpTo(Reader, RtlpReadBase(Reader), MAXUSHORT, &Number) || Number == 0)) {
        return FALSE;
    }
    *Port = __builtin_bswap16((USHORT)Number);
    return RtlpPeek(Reader) == 0;
}

static NTSTATUS RtlpReadIpv4Endpoint(RTL_READER *Reader, BOOLEAN Strict, PUCHAR Address,
                                     PUSHORT Port)
{
    return Reader->Source.Text && Address && Port && RtlpReadIpv4(Reader, Strict, Address) &&
                   RtlpReadPort(Reader, Port)
               ? STATUS_SUCCESS
               : STATUS_INVALID_PARAMETER;
}

static NTSTATUS RtlpReadIpv6Endpoint(RTL_READER *Reader, PUCHAR Address, PULONG Scope, PUSHORT Port)
{
    if (!Reader->Source.Text || !Address || !Scope || !Port) {
        return STATUS_INVALID_PARAMETER;
    }
    const BOOLEAN HasBrackets = RtlpTake(Reader, '[');

    *Scope = 0;
    return RtlpReadIpv6(Reader, Address) &&
                   (!RtlpTake(Reader, '%') || RtlpReadUpTo(Reader, 10, MAXULONG, Scope)) &&
                   (HasBrackets ? RtlpTake(Reader, ']') : RtlpPeek(Reader) == 0) &&
                   RtlpReadPort(Reader, Port)
               ? STATUS_SUCCESS
               : STATUS_INVALID_PARAMETER;
}

#define STRING_TO_ADDRESS(Suffix, READER)                                                          \
    NTSTATUS NTAPI RtlIpv4StringToAddress##Suffix(const VOID *Text, BOOLEAN Strict,                \
                                                  PVOID *Terminator, PUCHAR Address)               \
    {                                                                                              \
        RTL_READER *Reader = READER(Text);                                                         \
        return RtlpStopReading(Reader, RtlpReadIpv4(Reader, Strict, Address), Terminator);         \
    }                                                                                              \
    NTSTATUS NTAPI RtlIpv6StringToAddress##Suffix(const VOID *Text, PVOID *Terminator,             \
                                                  PUCHAR Address)                                  \
    {                                                                                              \
        RTL_READER *Reader = READER(Text);                                                         \
        return RtlpStopReading(Reader, RtlpReadIpv6(Reader, Address), Terminator);                 \
    }                                                                                              \
    NTSTATUS NTAPI RtlIpv4StringToAddressEx##Suffix(const VOID *Text, BOOLEAN Strict,              \
                                                    PUCHAR Address, PUSHORT Port)                  \
    {                                                                                              \
        return RtlpReadIpv4Endpoint(READER(Text), Strict, Address, Port);                          \
    }                                                                                              \
    NTSTATUS NTAPI RtlIpv6StringToAddressEx##Suffix(const VOID *Text, PUCHAR Address,              \
                                                    PULONG Scope, PUSHORT Port)                    \
    {                                                                                              \
        return RtlpReadIpv6Endpoint(READER(Text), Address, Scope, Port);                           \
    }

STRING_TO_ADDRESS(A, RTL_NARROW_READER)
STRING_TO_ADDRESS(W, RTL_WIDE_READER)
