/* Looking into PE images that the caller has in memory: headers, exports and resources. */
#include "fakekernel/nt.h"

#include <ntimage.h>

#include "cores/pe/linkage.h"

enum {
    NoRangeCheck = 1, /* RtlImageNtHeaderEx's only flag */
    ResourceLevels = 3,
};

NTSTATUS NTAPI RtlImageNtHeaderEx(ULONG Flags, PVOID Base, ULONG64 Size, PIMAGE_NT_HEADERS *Headers)
{
    const IMAGE_DOS_HEADER *Stub = Base;
    const ULONG64 Limit = Flags & NoRangeCheck ? MAXLONG : Size;

    if (!Headers) {
        return STATUS_INVALID_PARAMETER;
    }
    *Headers = NULL;
    if ((Flags & ~NoRangeCheck) || !Base || (LONG_PTR)Base == -1) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Limit < sizeof(*Stub) || Stub->e_magic != IMAGE_DOS_SIGNATURE ||
        !range_fits((ULONG)Stub->e_lfanew, offsetof(IMAGE_NT_HEADERS, OptionalHeader), Limit) ||
        load32((PUCHAR)Base + (ULONG)Stub->e_lfanew) != IMAGE_NT_SIGNATURE) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    *Headers = (PIMAGE_NT_HEADERS)((PUCHAR)Base + (ULONG)Stub->e_lfanew);
    return STATUS_SUCCESS;
}

PIMAGE_NT_HEADERS NTAPI RtlImageNtHeader(PVOID Base)
{
    PIMAGE_NT_HEADERS Headers;

    RtlImageNtHeaderEx(NoRangeCheck, Base, 0, &Headers);
    return Headers;
}

/* A file's size is not known here. The caller vouches that it is all there. */
static BOOLEAN RtlpOpenImage(PVOID Base, BOOLEAN IsMapped, struct pe_image *Image)
{
    const IMAGE_NT_HEADERS *Headers = RtlImageNtHeader(Base);

    return Headers &&
           pe_image_open(Image, Base, IsMapped ? Headers->OptionalHeader.SizeOfImage : MAXLONG,
                         IsMapped ? PE_LAYOUT_MAPPED : PE_LAYOUT_FILE) == PE_OK;
}

PVOID NTAPI RtlImageDirectoryEntryToData(PVOID Base, BOOLEAN IsMapped, USHORT Index, PULONG Size)
{
    struct pe_image Image;

    if (!RtlpOpenImage(Base, IsMapped, &Image) || Index >= Image.directory_count ||
        Image.directories[Index].rva == 0) {
        return NULL;
    }
    *Size = Image.directories[Index].size;
    return (PVOID)pe_image_at(&Image, Image.directories[Index].rva, 1);
}

PVOID NTAPI RtlFindExportedRoutineByName(PVOID Base, PCSTR Name)
{
    struct pe_image Image;
    const ULONG Rva = RtlpOpenImage(Base, TRUE, &Image) ? pe_export_by_name(&Image, Name) : 0;

    return Rva ? (PUCHAR)Base + Rva : NULL;
}

/* ---- Resources ---- */

/* Offsets count from the root directory. */
typedef struct _RTL_RESOURCE_ENTRY {
    ULONG Name : 31; /* a number, or the offset of a counted string */
    ULONG NameIsString : 1;
    ULONG Offset : 31;
    ULONG DataIsDirectory : 1;
} RTL_RESOURCE_ENTRY;

static const VOID *RtlpResourceAt(const struct pe_image *Image, ULONG64 Offset, ULONG64 Size)
{
    return pe_image_at(Image, Image->directories[IMAGE_DIRECTORY_ENTRY_RESOURCE].rva + Offset,
                       Size);
}

/* `Name` is a number below 65536, or a string. */
static BOOLEAN RtlpResourceIs(const struct pe_image *Image, const RTL_RESOURCE_ENTRY *Entry,
                              ULONG_PTR Name)
{
    if (Name <= MAXUSHORT || !Entry->NameIsString) {
        return !Entry->NameIsString && Entry->Name == Name;
    }
    const SIZE_T Length = wcslen((PCWSTR)Name);
    const USHORT *Counted = RtlpResourceAt(Image, Entry->Name, (1 + Length) * sizeof(WCHAR));

    return Counted && Counted[0] == Length &&
           RtlCompareUnicodeStrings(Counted + 1, Length, (PCWSTR)Name, Length, TRUE) == 0;
}

static const RTL_RESOURCE_ENTRY *RtlpFindResourceEntry(const struct pe_image *Image, ULONG Offset,
                                                       ULONG_PTR Name, BOOLEAN IsLanguage)
{
    const IMAGE_RESOURCE_DIRECTORY *Directory = RtlpResourceAt(Image, Offset, sizeof(*Directory));
    const SIZE_T Count =
        Directory ? Directory->NumberOfNamedEntries + Directory->NumberOfIdEntries : 0;
    const RTL_RESOURCE_ENTRY *Entries =
        RtlpResourceAt(Image, Offset + sizeof(*Directory), Count * sizeof(*Entries));

    for (SIZE_T Index = 0; Entries && Index < Count; Index++) {
        if (RtlpResourceIs(Image, &Entries[Index], Name)) {
            return &Entries[Index];
        }
    }
    /* A neutral language takes any. */
    return IsLanguage && Count != 0 && PRIMARYLANGID(Name) == LANG_NEUTRAL ? Entries : NULL;
}

/* `Path` has the type, the name and the language. */
NTSTATUS NTAPI LdrFindResource_U(PVOID Base, const ULONG_PTR *Path, ULONG Levels,
                                 const IMAGE_RESOURCE_DATA_ENTRY **Data)
{
    static const NTSTATUS Missing[ResourceLevels] = {STATUS_RESOURCE_TYPE_NOT_FOUND,
                                                     STATUS_RESOURCE_NAME_NOT_FOUND,
                                                     STATUS_RESOURCE_LANG_NOT_FOUND};
    struct pe_image Image;
    ULONG Offset = 0;

    if (Levels != ResourceLevels) {
        return STATUS_INVALID_PARAMETER;
    }
    if (!RtlpOpenImage(Base, TRUE, &Image) ||
        Image.directory_count <= IMAGE_DIRECTORY_ENTRY_RESOURCE ||
        Image.directories[IMAGE_DIRECTORY_ENTRY_RESOURCE].rva == 0) {
        return STATUS_RESOURCE_DATA_NOT_FOUND;
    }
    for (ULONG Level = 0; Level < ResourceLevels; Level++) {
        const BOOLEAN IsLast = Level == ResourceLevels - 1;
        const RTL_RESOURCE_ENTRY *Entry =
            RtlpFindResourceEntry(&Image, Offset, Path[Level], IsLast);

        if (!Entry || Entry->DataIsDirectory == IsLast) {
            return Missing[Level];
        }
        Offset = Entry->Offset;
    }
    *Data = RtlpResourceAt(&Image, Offset, sizeof(**Data));
    return *Data ? STATUS_SUCCESS : STATUS_RESOURCE_DATA_NOT_FOUND;
}

NTSTATUS NTAPI LdrAccessResource(PVOID Base, const IMAGE_RESOURCE_DATA_ENTRY *Data,
                                 const VOID **Address, PULONG Size)
{
    struct pe_image Image;
    const VOID *Bytes = RtlpOpenImage(Base, TRUE, &Image)
                            ? pe_image_at(&Image, Data->OffsetToData, Data->Size)
                            : NULL;

    if (!Bytes) {
        return STATUS_RESOURCE_DATA_NOT_FOUND;
    }
    if (Address) {
        *Address = Bytes;
    }
    if (Size) {
        *Size = Data->Size;
    }
    return STATUS_SUCCESS;
}
