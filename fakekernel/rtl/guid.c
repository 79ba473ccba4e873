/* Between GUIDs and text. */
#include "fakekernel/rtl/text.h"

enum {
    GuidLength = sizeof("{00000000-0000-0000-0000-000000000000}") - 1,
};

NTSTATUS NTAPI RtlStringFromGUID(const GUID *const Guid, PUNICODE_STRING String)
{
    CHAR Text[GuidLength + 1];

    RtlSprintf(Text, RTL_GUID_FORMAT, RTL_GUID_PARTS(Guid));
    return RtlAnsiStringToUnicodeString(String, &(ANSI_STRING){GuidLength, GuidLength, Text}, TRUE);
}

NTSTATUS NTAPI RtlGUIDFromString(PUNICODE_STRING String, GUID *Guid)
{
    static const UCHAR Widths[] = {8, 4, 4, 4, 12};
    RTL_READER *Reader = RTL_STRING_READER(String);
    ULONG64 Parts[COUNT_OF(Widths)];

    for (SIZE_T Index = 0; Index < COUNT_OF(Widths); Index++) {
        if (!RtlpTake(Reader, Index == 0 ? '{' : '-') ||
            RtlpReadDigits(Reader, 16, &Parts[Index]) != Widths[Index]) {
            return STATUS_INVALID_PARAMETER;
        }
    }
    if (!RtlpTake(Reader, '}') || RtlpPeek(Reader) != 0) {
        return STATUS_INVALID_PARAMETER;
    }
    Guid->Data1 = (ULONG)Parts[0];
    Guid->Data2 = (USHORT)Parts[1];
    Guid->Data3 = (USHORT)Parts[2];
    store64(Guid->Data4, __builtin_bswap64(Parts[3] << 48 | Parts[4]));
    return STATUS_SUCCESS;
}
