/* Building names. */
#include "fakekernel/io/io.h"
#include "fakekernel/rtl/rtl.h"

NTSTATUS IoFormatString(PUNICODE_STRING Result, PCWSTR Format, ...)
{
    RTL_TEXT Text = {.Encoding = RtlUtf16};
    va_list Arguments;

    *Result = (UNICODE_STRING){0};
    va_start(Arguments, Format);
    RtlFormat(&Text, Format, Arguments);
    va_end(Arguments);

    const SIZE_T Size = (Text.Length + 1) * sizeof(WCHAR);
    if (Size > MAXUSHORT) {
        return STATUS_NAME_TOO_LONG;
    }
    Text = (RTL_TEXT){MmAllocateZeroed(Size, "IoNm"), Text.Length, 0, RtlUtf16};
    if (!Text.Buffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    va_start(Arguments, Format);
    RtlFormat(&Text, Format, Arguments);
    va_end(Arguments);
    *Result = (UNICODE_STRING){(USHORT)(Size - sizeof(WCHAR)), (USHORT)Size, Text.Buffer};
    return STATUS_SUCCESS;
}

UNICODE_STRING IoLastComponent(PCUNICODE_STRING Path)
{
    SIZE_T Start = Path->Length / sizeof(WCHAR);

    while (Start != 0 && Path->Buffer[Start - 1] != L'\\') {
        Start--;
    }
    return IoSkipCharacters(Path, Start);
}

VOID IoFlattenName(UNICODE_STRING Name)
{
    for (SIZE_T Index = 0; Index < Name.Length / sizeof(WCHAR); Index++) {
        if (Name.Buffer[Index] == L'\\') {
            Name.Buffer[Index] = L'#';
        }
    }
}
