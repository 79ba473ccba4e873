/* Between UTF-16 and the ANSI code page, which is Latin-1 and serves as the OEM page too. */
#include "fakekernel/rtl/text.h"

NTSTATUS NTAPI RtlMultiByteToUnicodeSize(PULONG Size, const CHAR *Source, ULONG SourceSize)
{
    *Size = SourceSize * sizeof(WCHAR);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlUnicodeToMultiByteSize(PULONG Size, PCWCH Source, ULONG SourceSize)
{
    *Size = SourceSize / sizeof(WCHAR);
    return STATUS_SUCCESS;
}

ULONG NTAPI RtlxAnsiStringToUnicodeSize(PCANSI_STRING String)
{
    return (String->Length + 1U) * sizeof(WCHAR);
}

ULONG NTAPI RtlxUnicodeStringToAnsiSize(PCUNICODE_STRING String)
{
    return String->Length / sizeof(WCHAR) + 1;
}

/* It goes backwards, so that text can be widened in place. */
NTSTATUS NTAPI RtlMultiByteToUnicodeN(PWCH Target, ULONG Capacity, PULONG Written,
                                      const CHAR *Source, ULONG SourceSize)
{
    const ULONG Count = min(SourceSize, Capacity / sizeof(WCHAR));

    for (ULONG Index = Count; Index-- > 0;) {
        Target[Index] = (UCHAR)Source[Index];
    }
    if (Written) {
        *Written = Count * sizeof(WCHAR);
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlUnicodeToMultiByteN(PCHAR Target, ULONG Capacity, PULONG Written, PCWCH Source,
                                      ULONG SourceSize)
{
    const ULONG Count = min(SourceSize / sizeof(WCHAR), Capacity);

    for (ULONG Index = 0; Index < Count; Index++) {
        Target[Index] = RtlpNarrow(Source[Index]);
    }
    if (Written) {
        *Written = Count;
    }
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI RtlUpcaseUnicodeToMultiByteN(PCHAR Target, ULONG Capacity, PULONG Written,
                                            PCWCH Source, ULONG SourceSize)
{
    const NTSTATUS Status = RtlUnicodeToMultiByteN(Target, Capacity, Written, Source, SourceSize);

    for (ULONG Index = 0; Index < min(SourceSize / sizeof(WCHAR), Capacity); Index++) {
        Target[Index] = RtlUpperChar(Target[Index]);
    }
    return Status;
}

NTSTATUS NTAPI RtlAnsiStringToUnicodeString(PUNICODE_STRING Target, PANSI_STRING Source,
                                            BOOLEAN Allocate)
{
    const USHORT Count = Source->Length;
    const NTSTATUS Status =
        RtlpProvideRoom((PSTRING)Target, RtlxAnsiStringToUnicodeSize(Source), Allocate);

    if (NT_SUCCESS(Status)) {
        Target->Length = (USHORT)(Count * sizeof(WCHAR));
        RtlMultiByteToUnicodeN(Target->Buffer, Target->Length, NULL, Source->Buffer, Count);
        Target->Buffer[Count] = UNICODE_NULL;
    }
    return Status;
}

/* What does not fit is cut off, with STATUS_BUFFER_OVERFLOW. */
NTSTATUS NTAPI RtlUnicodeStringToAnsiString(PANSI_STRING Target, PCUNICODE_STRING Source,
                                            BOOLEAN Allocate)
{
    const NTSTATUS Status = RtlpProvideRoom(Target, RtlxUnicodeStringToAnsiSize(Source), Allocate);
    ULONG Written;

    if (!NT_ERROR(Status) && Target->MaximumLength != 0) {
        RtlUnicodeToMultiByteN(Target->Buffer, Target->MaximumLength - 1U, &Written, Source->Buffer,
                               Source->Length);
        Target->Length = (USHORT)Written;
        Target->Buffer[Written] = '\0';
    }
    return Status;
}

WCHAR NTAPI RtlAnsiCharToUnicodeChar(PUCHAR *Source)
{
    return *(*Source)++;
}

size_t mbstowcs(wchar_t *Target, const char *Source, size_t Capacity)
{
    if (!Target) {
        return strlen(Source);
    }
    const size_t Length = strnlen(Source, Capacity);
    RtlMultiByteToUnicodeN(Target, MAXULONG, NULL, Source, (ULONG)min(Length + 1, Capacity));
    return Length;
}

size_t wcstombs(char *Target, const wchar_t *Source, size_t Capacity)
{
    if (!Target) {
        return wcslen(Source);
    }
    const size_t Length = wcsnlen(Source, Capacity);
    RtlUnicodeToMultiByteN(Target, (ULONG)min(Length + 1, Capacity), NULL, Source, MAXULONG);
    return Length;
}

/* What the DDK's macros read, to learn that no character takes two bytes. */
const BOOLEAN RtlpHasLeadBytes = FALSE;
