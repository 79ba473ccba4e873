/* Views of images: where they go, their relocation and their protections. */
#include "cores/pe/map.h"
#include "fakekernel/mm/region.h"

typedef struct _MI_RELOCATION {
    PEPROCESS Process;
    PUCHAR Base;
    ULONG64 Delta;
    NTSTATUS Status;
} MI_RELOCATION;

ULONG MiImageProtection(const struct pe_image *Pe, ULONG Page)
{
    const ULONG SectionIsShared = 0x10000000;
    const ULONG Characteristics = pe_map_characteristics(Pe, Page * PAGE_SIZE, PAGE_SIZE);
    const BOOLEAN IsCode = (Characteristics & PE_SECTION_EXECUTE) != 0;

    if (!(Characteristics & PE_SECTION_WRITE)) {
        return IsCode ? PAGE_EXECUTE_READ : PAGE_READONLY;
    }
    if (Characteristics & SectionIsShared) {
        return IsCode ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
    }
    return IsCode ? PAGE_EXECUTE_WRITECOPY : PAGE_WRITECOPY;
}

static void MiRelocateOne(void *Context, uint32_t Rva, enum pe_relocation_type Type)
{
    MI_RELOCATION *Relocation = Context;
    const SIZE_T Size = Type == PE_RELOCATION_64 ? sizeof(ULONG64) : sizeof(ULONG);
    ULONG64 Value = 0;

    if (NT_SUCCESS(Relocation->Status)) {
        Relocation->Status =
            MmReadUserMemory(Relocation->Process, &Value, Relocation->Base + Rva, Size);
    }
    if (NT_SUCCESS(Relocation->Status)) {
        Value += Relocation->Delta;
        Relocation->Status =
            MmWriteUserMemory(Relocation->Process, Relocation->Base + Rva, &Value, Size);
    }
}

static NTSTATUS MiRelocateView(const MI_REGION *View, const struct pe_image *Pe)
{
    MI_RELOCATION Relocation = {
        .Process = View->Space->Process,
        .Base = View->Base,
        .Delta = (ULONG_PTR)View->Base - Pe->preferred_base,
    };

    if (Pe->file->characteristics & PE_FILE_RELOCS_STRIPPED) {
        return STATUS_CONFLICTING_ADDRESSES;
    }
    if (pe_relocations_visit(Pe, MiRelocateOne, &Relocation) != PE_OK) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    return NT_SUCCESS(Relocation.Status) ? STATUS_IMAGE_NOT_AT_BASE : Relocation.Status;
}

NTSTATUS MiMapImageView(MI_SECTION *Section, MM_SPACE *Space, MI_VIEW_REQUEST *Request,
                        MI_REGION **View)
{
    const struct pe_image *Pe = &Section->Segment->Pe;
    const ULONG64 Preferred = Pe->preferred_base;
    const BOOLEAN TryPreferred = !Request->Place.Base && !Request->InSystemSpace &&
                                 Preferred != 0 && Preferred % MmAllocationGranularity == 0 &&
                                 range_fits(Preferred, Section->Size, ARCH_USER_PROBE_LIMIT);

    Request->Protection = PAGE_EXECUTE_WRITECOPY;
    if (TryPreferred) {
        Request->Place.Base = (PUCHAR)(ULONG_PTR)Preferred;
    }
    NTSTATUS Status = MiCreateView(Section, Space, Request, MiImageRegion, View);
    if (TryPreferred && Status == STATUS_CONFLICTING_ADDRESSES) {
        Request->Place.Base = NULL;
        Status = MiCreateView(Section, Space, Request, MiImageRegion, View);
    }
    /* In system space an image is only there to be read. */
    if (NT_SUCCESS(Status) && !Request->InSystemSpace && (ULONG_PTR)(*View)->Base != Preferred) {
        Status = MiRelocateView(*View, Pe);
        if (!NT_SUCCESS(Status)) {
            MiDeleteRegion(*View);
        }
    }
    return Status;
}

NTSTATUS MmMapUserImage(PEPROCESS Process, PVOID Section, PVOID *Base)
{
    MI_VIEW_REQUEST Request = {.Protection = PAGE_READONLY};
    const NTSTATUS Status = MiMapView(Section, Process, &Request);

    *Base = NT_SUCCESS(Status) ? Request.Place.Base : NULL;
    return Status;
}
