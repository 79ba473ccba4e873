/* Counted strings. */
#include "fakekernel/rtl/rtl.h"

enum {
    LongestUnicode = 0xfffc, /* bytes, without the terminator */
    LongestAnsi = 0xfffe,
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

    RtlInitUnicodeString(&Source, Text);
    return RtlAppendUnicodeStringToString(Target, &Source);
}

/* Case is known for Latin-1 only. */
WCHAR NTAPI RtlUpcaseUnicodeChar(WCHAR Character)
{
    const BOOLEAN IsLower = (Character >= L'a' && Character <= L'z') ||
                            (Character >= 0xe0 && Character <= 0xfe && Character != 0xf7);
    return IsLower ? Character - 0x20 : Character;
}

static LONG RtlpCompareCharacters(WCHAR Left, WCHAR Right, BOOLEAN IgnoreCase)
{
    return IgnoreCase ? RtlUpcaseUnicodeChar(Left) - RtlUpcaseUnicodeChar(Right) : Left - Right;
}

LONG NTAPI RtlCompareUnicodeString(PCUNICODE_STRING Left, PCUNICODE_STRING Right,
                                   BOOLEAN IgnoreCase)
{
    for (SIZE_T Index = 0; Index < min(Left->Length, Right->Length) / sizeof(WCHAR); Index++) {
        const LONG Order =
            RtlpCompareCharacters(Left->Buffer[Index], Right->Buffer[Index], IgnoreCase);
        if (Order != 0) {
            return Order;
        }
    }
    return (Left->Length - Right->Length) / (LONG)sizeof(WCHAR);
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

/* Makes sure that `String`, of either width, has room for `Size` bytes. */
static NTSTATUS RtlpProvideRoom(PSTRING String, SIZE_T Size, BOOLEAN Allocate)
{
    if (Size > MAXUSHORT) {
        return STATUS_INVALID_PARAMETER_2;
    }
    if (!Allocate) {
        return Size <= String->MaximumLength ? STATUS_SUCCESS : STATUS_BUFFER_OVERFLOW;
    }
    String->MaximumLength = (USHORT)Size;
    String->Buffer = ExAllocatePoolWithTag(PagedPool, Size, POOL_TAG("Strg"));
    return String->Buffer ? STATUS_SUCCESS : STATUS_NO_MEMORY;
}

NTSTATUS NTAPI RtlUpcaseUnicodeString(PUNICODE_STRING Target, PCUNICODE_STRING Source,
                                      BOOLEAN Allocate)
{
    const NTSTATUS Status = RtlpProvideRoom((PSTRING)Target, Source->Length, Allocate);

    if (NT_SUCCESS(Status)) {
        for (SIZE_T Index = 0; Index < Source->Length / sizeof(WCHAR); Index++) {
            Target->Buffer[Index] = RtlUpcaseUnicodeChar(Source->Buffer[Index]);
        }
        Target->Length = Source->Length;
    }
    return Status;
}

NTSTATUS NTAPI RtlAnsiStringToUnicodeString(PUNICODE_STRING Target, PANSI_STRING Source,
                                            BOOLEAN Allocate)
{
    const SIZE_T Count = Source->Length;
    const NTSTATUS Status = RtlpProvideRoom((PSTRING)Target, (Count + 1) * sizeof(WCHAR), Allocate);

    if (NT_SUCCESS(Status)) {
        for (SIZE_T Index = 0; Index < Count; Index++) {
            Target->Buffer[Index] = (UCHAR)Source->Buffer[Index];
        }
        Target->Buffer[Count] = UNICODE_NULL;
        Target->Length = (USHORT)(Count * sizeof(WCHAR));
    }
    return Status;
}

/* What does not fit is cut off, with STATUS_BUFFER_OVERFLOW. */
NTSTATUS NTAPI RtlUnicodeStringToAnsiString(PANSI_STRING Target, PCUNICODE_STRING Source,
                                            BOOLEAN Allocate)
{
    const SIZE_T Wanted = Source->Length / sizeof(WCHAR);
    const NTSTATUS Status = RtlpProvideRoom(Target, Wanted + 1, Allocate);

    if (!NT_ERROR(Status) && Target->MaximumLength != 0) {
        Target->Length = (USHORT)min(Wanted, Target->MaximumLength - 1U);
        for (SIZE_T Index = 0; Index < Target->Length; Index++) {
            Target->Buffer[Index] = RtlpNarrow(Source->Buffer[Index]);
        }
        Target->Buffer[Target->Length] = '\0';
    }
    return Status;
}
