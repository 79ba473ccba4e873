/* Network addresses as text. Addresses and ports are in network order. */
#include "fakekernel/rtl/text.h"

enum {
    Ipv6Words = 8,
    IsatapMark = 0x5efe,
    IsatapGlobal = 0x200,
    LongestAddress = sizeof("[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255%4294967295]:65535"),
};

/* These three return the end of the text. */
static PCHAR RtlpSpellIpv4(const UCHAR *Address, PCHAR Text)
{
    return Text + RtlSprintf(Text, "%u.%u.%u.%u", Address[0], Address[1], Address[2], Address[3]);
}

static PCHAR RtlpSpellEthernet(const UCHAR *Address, PCHAR Text)
{
    return Text + RtlSprintf(Text, "%02X-%02X-%02X-%02X-%02X-%02X", Address[0], Address[1],
                             Address[2], Address[3], Address[4], Address[5]);
}

/* The compatible, mapped, translated and ISATAP forms. */
static BOOLEAN RtlpEndsInIpv4(const USHORT Words[Ipv6Words])
{
    const BOOLEAN HasNoPrefix = (Words[0] | Words[1] | Words[2] | Words[3]) == 0;
    const ULONG Mark = (ULONG)Words[4] << 16 | Words[5];

    return ((Words[4] & ~IsatapGlobal) == 0 && Words[5] == IsatapMark) ||
           (HasNoPrefix && Words[6] != 0 && (Mark == 0 || Mark == 0xffff || Mark == 0xffff0000));
}

/* RFC 5952: the first of the longest runs of zeros is left out, if it has two or more. */
static PCHAR RtlpSpellIpv6(const UCHAR *Address, PCHAR Text)
{
    USHORT Words[Ipv6Words];
    SIZE_T GapEnd = 0;
    SIZE_T GapLength = 0;

    for (SIZE_T Index = 0; Index < Ipv6Words; Index++) {
        Words[Index] = __builtin_bswap16(load16(Address + 2 * Index));
    }

    const SIZE_T Count = RtlpEndsInIpv4(Words) ? Ipv6Words - 2 : Ipv6Words;
    for (SIZE_T Index = 0, Zeros = 0; Index < Count; Index++) {
        Zeros = Words[Index] == 0 ? Zeros + 1 : 0;
        if (Zeros > max(GapLength, 1)) {
            GapLength = Zeros;
            GapEnd = Index + 1;
        }
    }
    for (SIZE_T Index = 0; Index < Ipv6Words; Index++) {
        if (GapLength != 0 && Index == GapEnd - GapLength) {
            Text += RtlSprintf(Text, "::");
            Index = GapEnd - 1;
            continue;
        }
        Text += RtlSprintf(Text, Index == 0 || Index == GapEnd ? "" : ":");
        if (Index == Count) {
            return RtlpSpellIpv4(Address + 2 * Index, Text);
        }
        Text += RtlSprintf(Text, "%x", Words[Index]);
    }
    return Text;
}

static PWCHAR RtlpSpellWide(PCHAR (*Spell)(const UCHAR *, PCHAR), const UCHAR *Address, PWCHAR Text)
{
    CHAR Narrow[LongestAddress];

    Spell(Address, Narrow);
    return RtlpStoreText(Text, RtlUtf16, Narrow);
}

#define ADDRESS_TO_STRING(Kind)                                                                    \
    PCHAR NTAPI Rtl##Kind##AddressToStringA(const UCHAR *Address, PCHAR Text)                      \
    {                                                                                              \
        return RtlpSpell##Kind(Address, Text);                                                     \
    }                                                                                              \
    PWCHAR NTAPI Rtl##Kind##AddressToStringW(const UCHAR *Address, PWCHAR Text)                    \
    {                                                                                              \
        return RtlpSpellWide(RtlpSpell##Kind, Address, Text);                                      \
    }

ADDRESS_TO_STRING(Ipv4)
ADDRESS_TO_STRING(Ipv6)
ADDRESS_TO_STRING(Ethernet)

/* `Count` is the room on entry, and the characters needed, with the terminator, on return. */
static NTSTATUS RtlpSpellEndpoint(const UCHAR *Address, BOOLEAN IsIpv6, ULONG Scope, USHORT Port,
                                  RTL_TEXT Output, PULONG Count)
{
    const BOOLEAN HasBrackets = IsIpv6 && Port != 0;
    CHAR Text[LongestAddress] = "[";

    if (!Address || !Count || (!Output.Buffer && *Count != 0)) {
        return STATUS_INVALID_PARAMETER;
    }

    PCHAR End = (IsIpv6 ? RtlpSpellIpv6 : RtlpSpellIpv4)(Address, Text + HasBrackets);
    if (Scope != 0) {
        End += RtlSprintf(End, "%%%lu", Scope);
    }
    if (Port != 0) {
        End += RtlSprintf(End, HasBrackets ? "]:%u" : ":%u", __builtin_bswap16(Port));
    }

    const ULONG Room = *Count;
    *Count = (ULONG)(End - Text) + 1;
    if (*Count > Room) {
        return STATUS_INVALID_PARAMETER;
    }
    RtlpStoreText(Output.Buffer, Output.Encoding, Text);
    return STATUS_SUCCESS;
}

#define ENDPOINT_TO_STRING(Suffix, TextEncoding)                                                   \
    NTSTATUS NTAPI RtlIpv4AddressToStringEx##Suffix(const UCHAR *Address, USHORT Port, PVOID Text, \
                                                    PULONG Count)                                  \
    {                                                                                              \
        return RtlpSpellEndpoint(Address, FALSE, 0, Port, (RTL_TEXT){Text, 0, 0, TextEncoding},    \
                                 Count);                                                           \
    }                                                                                              \
    NTSTATUS NTAPI RtlIpv6AddressToStringEx##Suffix(const UCHAR *Address, ULONG Scope,             \
                                                    USHORT Port, PVOID Text, PULONG Count)         \
    {                                                                                              \
        return RtlpSpellEndpoint(Address, TRUE, Scope, Port, (RTL_TEXT){Text, 0, 0, TextEncoding}, \
                                 Count);                                                           \
    }

ENDPOINT_TO_STRING(A, RtlAnsi)
ENDPOINT_TO_STRING(W, RtlUtf16)
