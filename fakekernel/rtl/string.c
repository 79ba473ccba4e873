/* Counted strings. */
#include "fakekernel/rtl/text.h"

enum {
    LongestUnicode = 0xfffc, /* bytes, without the terminator */
    LongestAnsi = 0xfffe,

    /* RtlDuplicateUnicodeString's flags. */
    DuplicateTerminated = 1,
    DuplicateEvenEmpty = 2,

    HashMultiplier = 65599,
};

VOID NTAPI RtlInitUnicodeString(PUNICODE_STRING String, PCWSTR Text)
{
    String->Buffer = (PWCH)Text;
    String->Length = Text ? (USHORT)(wcsnlen(Text, LongestUnicode / 2) * sizeof(WCHAR)) : 0;
    String->MaximumLength = Text ? (USHORT)(String->Length + sizeof(WCHAR)) : 0;
}

VOID NTAPI RtlInitAnsiString(PANSI_STRING String, PCSZ Text)
{
    String->Buffer = (PCHAR)Text;
    String->Length = Text ? (USHORT)strnlen(Text, LongestAnsi) : 0;
    String->MaximumLength = Text ? String->Length + 1 : 0;
}

NTSTATUS NTAPI RtlInitUnicodeStringEx(PUNICODE_STRING String, PCWSTR Text)
{
    if (Text && wcslen(Text) > LongestUnicode / sizeof(WCHAR)) {
        return STATUS_NAME_TOO_LONG;
    }
    RtlInitUnicodeString(String, Text);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlInitAnsiStringEx(PANSI_STRING String, PCSZ Text)
{
    if (Text && strlen(Text) > LongestAnsi) {
        return STATUS_NAME_TOO_LONG;
    }
    RtlInitAnsiString(String, Text);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlValidateUnicodeString(ULONG Flags, PCUNICODE_STRING String)
{
    return Flags != 0 || (String && ((String->Length | String->MaximumLength) % sizeof(WCHAR) ||
                                     String->Length > String->MaximumLength ||
                                     (!String->Buffer && String->MaximumLength != 0)))
               ? STATUS_INVALID_PARAMETER
               : STATUS_SUCCESS;
}

VOID NTAPI RtlFreeUnicodeString(PUNICODE_STRING String)
{
    if (String->Buffer) {
        ExFreePool(String->Buffer);
    }
    *String = (UNICODE_STRING){0};
}

VOID NTAPI RtlFreeAnsiString(PANSI_STRING String)
{
    RtlFreeUnicodeString((PUNICODE_STRING)String);
}

static VOID RtlpAppendBytes(PUNICODE_STRING String, PCWCH Text, USHORT Size)
{
    RtlMoveMemory((PUCHAR)String->Buffer + String->Length, Text, Size);
    String->Length += Size;
    if (String->Length + sizeof(WCHAR) <= String->MaximumLength) {
        String->Buffer[String->Length / sizeof(WCHAR)] = UNICODE_NULL;
    }
}

VOID NTAPI RtlCopyUnicodeString(PUNICODE_STRING Target, PCUNICODE_STRING Source)
{
    const USHORT Size = Source ? min(Source->Length, Target->MaximumLength) : 0;

    Target->Length = 0;
    if (Source) {
        RtlpAppendBytes(Target, Source->Buffer, Size);
    }
}

NTSTATUS NTAPI RtlAppendUnicodeStringToString(PUNICODE_STRING Target, PCUNICODE_STRING Source)
{
    if (Target->Length + Source->Length > Target->MaximumLength) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    if (Source->Length != 0) {
        RtlpAppendBytes(Target, Source->Buffer, Source->Length);
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlAppendUnicodeToString(PUNICODE_STRING Target, PCWSTR Text)
{
    UNICODE_STRING Source;

    return NT_SUCCESS(RtlInitUnicodeStringEx(&Source, Text))
               ? RtlAppendUnicodeStringToString(Target, &Source)
               : STATUS_BUFFER_TOO_SMALL;
}

NTSTATUS NTAPI RtlAppendStringToString(PSTRING Target, const STRING *Source)
{
    if (Target->Length + Source->Length > Target->MaximumLength) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    RtlMoveMemory(Target->Buffer + Target->Length, Source->Buffer, Source->Length);
    Target->Length += Source->Length;
    return STATUS_SUCCESS;
}

VOID NTAPI RtlCopyString(PSTRING Target, PSTRING Source)
{
    Target->Length = Source ? min(Source->Length, Target->MaximumLength) : 0;
    if (Source) {
        RtlMoveMemory(Target->Buffer, Source->Buffer, Target->Length);
    }
}

/* ---- Comparing ---- */

static LONG RtlpCompareCharacters(WCHAR Left, WCHAR Right, BOOLEAN IgnoreCase)
{
    return IgnoreCase && Left != Right ? RtlUpcaseUnicodeChar(Left) - RtlUpcaseUnicodeChar(Right)
                                       : Left - Right;
}

LONG NTAPI RtlCompareUnicodeStrings(PCWCH Left, SIZE_T LeftCount, PCWCH Right, SIZE_T RightCount,
                                    BOOLEAN IgnoreCase)
{
    for (SIZE_T Index = 0; Index < min(LeftCount, RightCount); Index++) {
        const LONG Order = RtlpCompareCharacters(Left[Index], Right[Index], IgnoreCase);

        if (Order != 0) {
            return Order;
        }
    }
    return (LONG)(LeftCount - RightCount);
}

LONG NTAPI RtlCompareUnicodeString(PCUNICODE_STRING Left, PCUNICODE_STRING Right,
                                   BOOLEAN IgnoreCase)
{
    return RtlCompareUnicodeStrings(Left->Buffer, Left->Length / sizeof(WCHAR), Right->Buffer,
                                    Right->Length / sizeof(WCHAR), IgnoreCase);
}

BOOLEAN NTAPI RtlEqualUnicodeString(PCUNICODE_STRING Left, PCUNICODE_STRING Right,
                                    BOOLEAN IgnoreCase)
{
    return Left->Length == Right->Length && RtlCompareUnicodeString(Left, Right, IgnoreCase) == 0;
}

BOOLEAN NTAPI RtlPrefixUnicodeString(PCUNICODE_STRING Prefix, PCUNICODE_STRING String,
                                     BOOLEAN IgnoreCase)
{
    UNICODE_STRING Start = *String;

    Start.Length = min(String->Length, Prefix->Length);
    return RtlEqualUnicodeString(Prefix, &Start, IgnoreCase);
}

BOOLEAN NTAPI RtlSuffixUnicodeString(PCUNICODE_STRING Suffix, PCUNICODE_STRING String,
                                     BOOLEAN IgnoreCase)
{
    UNICODE_STRING End = *String;

    End.Length = min(String->Length, Suffix->Length);
    End.Buffer += (String->Length - End.Length) / sizeof(WCHAR);
    return RtlEqualUnicodeString(Suffix, &End, IgnoreCase);
}

LONG NTAPI RtlCompareString(PSTRING Left, PSTRING Right, BOOLEAN IgnoreCase)
{
    for (SIZE_T Index = 0; Index < min(Left->Length, Right->Length); Index++) {
        const LONG Order = RtlpCompareCharacters((UCHAR)Left->Buffer[Index],
                                                 (UCHAR)Right->Buffer[Index], IgnoreCase);
        if (Order != 0) {
            return Order;
        }
    }
    return Left->Length - Right->Length;
}

BOOLEAN NTAPI RtlEqualString(PSTRING Left, PSTRING Right, BOOLEAN IgnoreCase)
{
    return RtlCompareString(Left, Right, IgnoreCase) == 0;
}

BOOLEAN NTAPI RtlPrefixString(PSTRING Prefix, PSTRING String, BOOLEAN IgnoreCase)
{
    STRING Start = *String;

    Start.Length = min(String->Length, Prefix->Length);
    return RtlEqualString(Prefix, &Start, IgnoreCase);
}

NTSTATUS NTAPI RtlHashUnicodeString(PCUNICODE_STRING String, BOOLEAN IgnoreCase, ULONG Algorithm,
                                    PULONG Hash)
{
    if (!String || !Hash || Algorithm > HASH_STRING_ALGORITHM_X65599) {
        return STATUS_INVALID_PARAMETER;
    }
    *Hash = 0;
    for (SIZE_T Index = 0; Index < String->Length / sizeof(WCHAR); Index++) {
        const WCHAR Character = String->Buffer[Index];
        *Hash = *Hash * HashMultiplier + (IgnoreCase ? RtlUpcaseUnicodeChar(Character) : Character);
    }
    return STATUS_SUCCESS;
}

/* ---- Allocating ---- */

NTSTATUS RtlpProvideRoom(PSTRING String, SIZE_T Size, BOOLEAN Allocate)
{
    if (Size > MAXUSHORT) {
        return STATUS_INVALID_PARAMETER_2;
    }
    if (!Allocate) {
        return Size <= String->MaximumLength ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
    }
    String->MaximumLength = (USHORT)Size;
    String->Buffer = ExAllocatePoolWithTag(PagedPool, max(Size, 1), POOL_TAG("Strg"));
    return String->Buffer ? STATUS_SUCCESS : STATUS_NO_MEMORY;
}

NTSTATUS NTAPI RtlDuplicateUnicodeString(ULONG Flags, PCUNICODE_STRING Source,
                                         PUNICODE_STRING Target)
{
    const ULONG Both = DuplicateTerminated | DuplicateEvenEmpty;
    const UNICODE_STRING Original = Source ? *Source : (UNICODE_STRING){0};

    if (!Target || Flags > Both || Flags == DuplicateEvenEmpty ||
        !NT_SUCCESS(RtlValidateUnicodeString(0, Source))) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Flags != 0 && Original.Length > LongestUnicode) {
        return STATUS_NAME_TOO_LONG;
    }
    *Target = (UNICODE_STRING){0};
    if (Original.Length == 0 && Flags != Both) {
        return STATUS_SUCCESS;
    }

    const NTSTATUS Status =
        RtlpProvideRoom((PSTRING)Target, Original.Length + (Flags ? sizeof(WCHAR) : 0), TRUE);
    if (NT_SUCCESS(Status)) {
        RtlCopyUnicodeString(Target, &Original);
    }
    return Status;
}

BOOLEAN NTAPI RtlCreateUnicodeString(PUNICODE_STRING Target, PCWSTR Text)
{
    UNICODE_STRING Source;

    return NT_SUCCESS(RtlInitUnicodeStringEx(&Source, Text)) &&
           NT_SUCCESS(RtlDuplicateUnicodeString(DuplicateTerminated | DuplicateEvenEmpty, &Source,
                                                Target));
}
