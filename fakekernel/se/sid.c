/* Security identifiers. */
#include "fakekernel/rtl/rtl.h"
#include "fakekernel/se/internal.h"

ULONG NTAPI RtlLengthRequiredSid(ULONG Count)
{
    return (ULONG)(offsetof(SID, SubAuthority) + Count * sizeof(ULONG));
}

ULONG NTAPI RtlLengthSid(PSID Sid)
{
    return RtlLengthRequiredSid(((SID *)Sid)->SubAuthorityCount);
}

BOOLEAN NTAPI RtlValidSid(PSID Opaque)
{
    const SID *Sid = Opaque;
    return Sid && Sid->Revision == SID_REVISION &&
           Sid->SubAuthorityCount <= SID_MAX_SUB_AUTHORITIES;
}

BOOLEAN NTAPI RtlEqualSid(PSID First, PSID Second)
{
    return RtlLengthSid(First) == RtlLengthSid(Second) &&
           RtlEqualMemory(First, Second, RtlLengthSid(First));
}

/* Equal but for the last subauthority. */
BOOLEAN NTAPI RtlEqualPrefixSid(PSID First, PSID Second)
{
    const UCHAR Count = ((SID *)First)->SubAuthorityCount;
    return RtlLengthSid(First) == RtlLengthSid(Second) &&
           RtlEqualMemory(First, Second, RtlLengthRequiredSid(Count ? Count - 1U : 0));
}

NTSTATUS NTAPI RtlInitializeSid(PSID Opaque, PSID_IDENTIFIER_AUTHORITY Authority, UCHAR Count)
{
    SID *Sid = Opaque;

    if (Count > SID_MAX_SUB_AUTHORITIES) {
        return STATUS_INVALID_PARAMETER;
    }
    Sid->Revision = SID_REVISION;
    Sid->SubAuthorityCount = Count;
    Sid->IdentifierAuthority = *Authority;
    return STATUS_SUCCESS;
}

PULONG NTAPI RtlSubAuthoritySid(PSID Sid, ULONG Index)
{
    return (PULONG)((PUCHAR)Sid + RtlLengthRequiredSid(Index));
}

PUCHAR NTAPI RtlSubAuthorityCountSid(PSID Sid)
{
    return &((SID *)Sid)->SubAuthorityCount;
}

PSID_IDENTIFIER_AUTHORITY NTAPI RtlIdentifierAuthoritySid(PSID Sid)
{
    return &((SID *)Sid)->IdentifierAuthority;
}

NTSTATUS NTAPI RtlCopySid(ULONG Room, PSID To, PSID From)
{
    if (RtlLengthSid(From) > Room) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    RtlMoveMemory(To, From, RtlLengthSid(From));
    return STATUS_SUCCESS;
}

static VOID SepAppend(RTL_TEXT *Text, PCSTR Format, ...)
{
    va_list Arguments;

    va_start(Arguments, Format);
    RtlFormat(Text, Format, Arguments);
    va_end(Arguments);
}

NTSTATUS NTAPI RtlConvertSidToUnicodeString(PUNICODE_STRING String, PSID Sid, BOOLEAN Allocate)
{
    CHAR Buffer[sizeof("S-1-0x123456789abc") + SID_MAX_SUB_AUTHORITIES * sizeof("4294967295")];
    RTL_TEXT Text = {.Buffer = Buffer, .Capacity = sizeof(Buffer), .Encoding = RtlAnsi};
    ULONG64 Authority = 0;

    if (!RtlValidSid(Sid)) {
        return STATUS_INVALID_SID;
    }
    for (ULONG Index = 0; Index < sizeof(SID_IDENTIFIER_AUTHORITY); Index++) {
        Authority = Authority << 8 | RtlIdentifierAuthoritySid(Sid)->Value[Index];
    }
    SepAppend(&Text, Authority <= MAXULONG ? "S-1-%I64u" : "S-1-0x%012I64x", Authority);
    for (ULONG Index = 0; Index < *RtlSubAuthorityCountSid(Sid); Index++) {
        SepAppend(&Text, "-%lu", *RtlSubAuthoritySid(Sid, Index));
    }
    ANSI_STRING Narrow = {(USHORT)Text.Length, sizeof(Buffer), Buffer};
    return RtlAnsiStringToUnicodeString(String, &Narrow, Allocate);
}
