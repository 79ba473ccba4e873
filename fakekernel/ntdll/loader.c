/* Finding modules and their exports. The list never changes, so it needs no lock. */
#include "cores/pe/linkage.h"
#include "fakekernel/ntdll/internal.h"

/* In load order. */
static struct pe_image LdrpImages[LdrModuleLimit];

VOID LdrpOpenImages(VOID)
{
    struct pe_image *Image = LdrpImages;

    FOR_EACH_MODULE (Entry) {
        if (pe_image_open(Image++, Entry->DllBase, Entry->SizeOfImage, PE_LAYOUT_MAPPED) != PE_OK) {
            NtTerminateProcess(NtCurrentProcess(), STATUS_INVALID_IMAGE_FORMAT);
        }
    }
}

const struct pe_image *RtlpImageAt(const VOID *Address, PUCHAR *Base)
{
    for (const struct pe_image *Image = LdrpImages;
         Image < LdrpImages + LdrModuleLimit && Image->data; Image++) {
        if ((ULONG_PTR)Address - (ULONG_PTR)Image->data < Image->size) {
            *Base = (PUCHAR)Image->data;
            return Image;
        }
    }
    return NULL;
}

const struct pe_image *LdrpImageOf(const LDR_DATA_TABLE_ENTRY *Entry)
{
    PUCHAR Base;

    return RtlpImageAt(Entry->DllBase, &Base);
}

NTSTATUS NTAPI LdrFindEntryForAddress(const VOID *Address, LDR_DATA_TABLE_ENTRY **Found)
{
    FOR_EACH_MODULE (Entry) {
        if ((ULONG_PTR)Address - (ULONG_PTR)Entry->DllBase < Entry->SizeOfImage) {
            *Found = Entry;
            return STATUS_SUCCESS;
        }
    }
    return STATUS_NO_MORE_ENTRIES;
}

static BOOLEAN LdrpHasName(const LDR_DATA_TABLE_ENTRY *Entry, PCUNICODE_STRING Name)
{
    PCWSTR Own = Entry->BaseDllName.Buffer;

    if (RtlPrefixUnicodeString(Name, &Entry->BaseDllName, TRUE)) {
        Own += Name->Length / sizeof(WCHAR);
        return *Own == 0 || _wcsicmp(Own, L".dll") == 0;
    }
    return RtlEqualUnicodeString(Name, &Entry->FullDllName, TRUE);
}

static LDR_DATA_TABLE_ENTRY *LdrpFindModule(PCUNICODE_STRING Name)
{
    FOR_EACH_MODULE (Entry) {
        if (LdrpHasName(Entry, Name)) {
            return Entry;
        }
    }
    return NULL;
}

LDR_DATA_TABLE_ENTRY *LdrpFindModuleByAnsiName(PCSTR Name)
{
    WCHAR Buffer[MAXIMUM_FILENAME_LENGTH];
    UNICODE_STRING Wide = {0, sizeof(Buffer), Buffer};
    ANSI_STRING Narrow;

    RtlInitAnsiString(&Narrow, Name);
    return NT_SUCCESS(RtlAnsiStringToUnicodeString(&Wide, &Narrow, FALSE)) ? LdrpFindModule(&Wide)
                                                                           : NULL;
}

NTSTATUS NTAPI LdrGetDllHandle(PCWSTR SearchPath, PULONG Characteristics, PCUNICODE_STRING Name,
                               PVOID *Base)
{
    const LDR_DATA_TABLE_ENTRY *Entry = LdrpFindModule(Name);

    if (!Entry) {
        return STATUS_DLL_NOT_FOUND;
    }
    *Base = Entry->DllBase;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI LdrGetProcedureAddress(PVOID Base, const ANSI_STRING *Name, ULONG Ordinal,
                                      PVOID *Address)
{
    PUCHAR Start;
    const struct pe_image *Image = RtlpImageAt(Base, &Start);
    CHAR Text[PE_MAX_NAME];

    if (!Image || Start != Base) {
        return STATUS_DLL_NOT_FOUND;
    }
    if (Name && Name->Length >= sizeof(Text)) {
        return STATUS_NAME_TOO_LONG;
    }
    if (Name) {
        RtlCopyMemory(Text, Name->Buffer, Name->Length);
        Text[Name->Length] = 0;
    }
    struct pe_import Wanted = {.name = Name ? Text : NULL, .ordinal = (USHORT)Ordinal};
    CHAR Module[PE_MAX_FORWARDED_MODULE];

    for (ULONG Forwards = 0;
         Forwards < PE_MAX_FORWARDS && pe_follow_forwarder(Image, &Wanted, Module); Forwards++) {
        const LDR_DATA_TABLE_ENTRY *Entry = LdrpFindModuleByAnsiName(Module);

        if (!Entry) {
            return STATUS_DLL_NOT_FOUND;
        }
        Image = RtlpImageAt(Entry->DllBase, &Start);
    }
    const ULONG Rva = Name || Ordinal <= MAXUSHORT ? pe_export_for(Image, &Wanted) : 0;
    if (Rva == 0) {
        return Name ? STATUS_PROCEDURE_NOT_FOUND : STATUS_ORDINAL_NOT_FOUND;
    }
    *Address = Start + Rva;
    return STATUS_SUCCESS;
}
