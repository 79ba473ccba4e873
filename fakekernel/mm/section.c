/* Section objects. */
#include "fakekernel/io/system.h"
#include "fakekernel/mm/region.h"
#include "fakekernel/ob/ob.h"

static VOID MiDeleteSection(PVOID Object)
{
    const MI_SECTION *Section = Object;

    if (Section->Segment) {
        ObDereferenceObject(Section->Segment);
    }
}

static OBJECT_TYPE MiSectionType = {
    .Self = &MiSectionType,
    .Name = L"Section",
    .Mapping =
        {
            .GenericRead = STANDARD_RIGHTS_READ | SECTION_QUERY | SECTION_MAP_READ,
            .GenericWrite = STANDARD_RIGHTS_WRITE | SECTION_MAP_WRITE,
            .GenericExecute = STANDARD_RIGHTS_EXECUTE | SECTION_MAP_EXECUTE,
            .GenericAll = SECTION_ALL_ACCESS,
        },
    .ValidAccess = SECTION_ALL_ACCESS | SECTION_MAP_EXECUTE_EXPLICIT,
    .Delete = MiDeleteSection,
};
POBJECT_TYPE MmSectionObjectType = &MiSectionType;

ACCESS_MASK MiAccessForProtection(ULONG Protection)
{
    const ACCESS_MASK Access = (Protection & MiWritable ? SECTION_MAP_WRITE : 0) |
                               (Protection & MiExecutable ? SECTION_MAP_EXECUTE : 0);

    return Access | (Protection & (MiWritable | PAGE_EXECUTE) ? 0 : SECTION_MAP_READ);
}

/* With a `Size` of 0, it becomes the file's. A section that can be written extends its file. */
static NTSTATUS MiOpenDataFile(PFILE_OBJECT File, PULONG64 Size, ULONG Protection,
                               MI_SEGMENT **Segment)
{
    ULONG64 FileSize;
    NTSTATUS Status = IoQueryFileSize(File, &FileSize);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *Size = *Size != 0 ? *Size : FileSize;
    if (*Size == 0) {
        return STATUS_MAPPED_FILE_SIZE_ZERO;
    }
    if (*Size > FileSize) {
        Status = (Protection & MiWritable) && *Size <= MiLargestSection ? IoSetFileSize(File, *Size)
                                                                        : STATUS_SECTION_TOO_BIG;
    }
    return NT_SUCCESS(Status) ? MiOpenFileSegment(File, *Size, Segment) : Status;
}

static NTSTATUS MiBackSection(MI_SECTION *Section, PFILE_OBJECT File)
{
    if (!File) {
        if (Section->Attributes & SEC_IMAGE) {
            return STATUS_INVALID_FILE_FOR_SECTION;
        }
        if (Section->Size == 0) {
            return STATUS_INVALID_PARAMETER_4;
        }
        Section->Size =
            Section->Size > MiLargestSection ? Section->Size : ROUND_TO_PAGES(Section->Size);
        return MiCreateSegment(Section->Size, (Section->Attributes & SEC_COMMIT) != 0,
                               &Section->Segment);
    }
    if (!File->SectionObjectPointer) {
        return STATUS_INVALID_FILE_FOR_SECTION;
    }
    Section->Attributes = (Section->Attributes & ~(ULONG)(SEC_COMMIT | SEC_RESERVE)) | SEC_FILE;
    if (!(Section->Attributes & SEC_IMAGE)) {
        return MiOpenDataFile(File, &Section->Size, Section->Protection, &Section->Segment);
    }
    const NTSTATUS Status = MiOpenImageSegment(File, &Section->Segment);
    if (NT_SUCCESS(Status)) {
        Section->Size = (ULONG64)Section->Segment->PageCount << PAGE_SHIFT;
    }
    return Status;
}

NTSTATUS MiCreateSection(const LARGE_INTEGER *MaximumSize, ULONG Protection, ULONG Attributes,
                         PFILE_OBJECT File, MI_SECTION **Result)
{
    const ULONG Kind = Attributes & (SEC_COMMIT | SEC_RESERVE | SEC_IMAGE);

    if (!MiIsOneBit(Kind) || (Attributes & ~(Kind | SEC_NOCACHE))) {
        return STATUS_INVALID_PARAMETER_6;
    }
    if (!MiIsOneBit(Protection) || Protection == PAGE_NOACCESS ||
        Protection > PAGE_EXECUTE_WRITECOPY) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    MI_SECTION *Section = ObAllocateObject(&MiSectionType, sizeof(*Section));
    if (!Section) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Section->Size = MaximumSize ? (ULONG64)MaximumSize->QuadPart : 0;
    Section->Attributes = Attributes;
    Section->Protection = Protection;

    const NTSTATUS Status = MiBackSection(Section, File);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Section);
        return Status;
    }
    *Result = Section;
    return Status;
}

NTSTATUS MiExtendSection(MI_SECTION *Section, PULONG64 Size)
{
    MI_SEGMENT *Same;

    if ((Section->Attributes & (SEC_FILE | SEC_IMAGE)) != SEC_FILE) {
        return STATUS_SECTION_NOT_EXTENDED;
    }
    if (*Size > Section->Size) {
        const NTSTATUS Status =
            MiOpenDataFile(Section->Segment->File, Size, Section->Protection, &Same);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
        ObDereferenceObject(Same);
    }
    MiLockRegions();
    *Size = Section->Size = max(Section->Size, *Size);
    MiUnlockRegions();
    return STATUS_SUCCESS;
}

NTSTATUS MiCreatePhysicalSection(VOID)
{
    static const UNICODE_STRING Name = RTL_CONSTANT_STRING(L"\\Device\\PhysicalMemory");
    MI_SECTION *Section = ObAllocateObject(&MiSectionType, sizeof(*Section));

    if (!Section) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    /* All that an entry can address, since devices lie beyond the memory. */
    Section->Size = 1ULL << 36;
    Section->Protection = PAGE_EXECUTE_READWRITE;
    ObpHeaderOf(Section)->Permanent = TRUE;
    return ObInsertName(Section, &Name);
}

NTSTATUS MmCreateImageSectionFromFile(PFILE_OBJECT File, PVOID *Section)
{
    return MiCreateSection(NULL, PAGE_EXECUTE, SEC_IMAGE, File, (MI_SECTION **)Section);
}

const struct pe_image *MmSectionImage(PVOID Section)
{
    const MI_SECTION *Own = Section;
    return Own->Attributes & SEC_IMAGE ? &Own->Segment->Pe : NULL;
}

PFILE_OBJECT MmSectionFile(PVOID Section)
{
    const MI_SECTION *Own = Section;
    return Own->Segment ? Own->Segment->File : NULL;
}
