/*
 * Paging drivers. A section whose name starts with PAGE is pageable, and so is every other after
 * MmPageEntireDriver, unless the driver has locked it. A page goes only if all that shares it may.
 */
#include "fakekernel/mm/loader.h"
#include "fakekernel/mm/region.h"

static BOOLEAN MiMayBePagedOut(const MM_IMAGE *Image, ULONG Rva)
{
    BOOLEAN HasSection = FALSE;

    for (ULONG Index = 0; Index < Image->Pe.section_count; Index++) {
        const struct pe_section *Section = &Image->Pe.sections[Index];

        if (Section->rva < Rva + PAGE_SIZE && Rva < Section->rva + pe_section_size(Section)) {
            if (Image->SectionLocks[Index] != 0 ||
                !(Image->IsEntirelyPageable || pe_section_name_starts(Section, "PAGE"))) {
                return FALSE;
            }
            HasSection = TRUE;
        }
    }
    /* The kernel reads the headers at any IRQL. */
    return HasSection && Rva >= Image->Pe.optional->headers_size;
}

VOID MiUpdateImagePaging(const MM_IMAGE *Image)
{
    for (ULONG Rva = 0; Rva < Image->Size; Rva += PAGE_SIZE) {
        const MMPTE *Pte = MiGetPte(Image->Base + Rva, FALSE);

        if (*Pte & PTE_PAGEABLE) {
            MiHoldMapping(Pte, !MiMayBePagedOut(Image, Rva));
        } else if ((*Pte & PTE_PRESENT) && MiMayBePagedOut(Image, Rva)) {
            MiMakePageable(Image->Base + Rva);
        }
    }
}

/* The kernel itself always stays resident. */
static PVOID MiSetEntirelyPageable(const VOID *Address, BOOLEAN IsPageable)
{
    MM_IMAGE *Image = MmFindImage(Address);

    if (!Image || Image == MmKernelImage()) {
        return NULL;
    }
    MiLockRegions();
    Image->IsEntirelyPageable = IsPageable;
    MiUpdateImagePaging(Image);
    MiUnlockRegions();
    return Image->Base;
}

PVOID NTAPI MmPageEntireDriver(PVOID Address)
{
    return MiSetEntirelyPageable(Address, TRUE);
}

VOID NTAPI MmResetDriverPaging(PVOID Address)
{
    MiSetEntirelyPageable(Address, FALSE);
}

/* A handle is the address of the section's header, as on Windows. */
static VOID MiCountSectionLock(const struct pe_section *Handle, LONG Change)
{
    const ULONG UnlockedTooOften = 0x1010; /* for MEMORY_MANAGEMENT */
    MM_IMAGE *Image = MmFindImage(Handle);
    PULONG Locks = &Image->SectionLocks[Handle - Image->Pe.sections];

    MiLockRegions();
    if (Change < 0 && *Locks == 0) {
        KeBugCheckEx(MEMORY_MANAGEMENT, UnlockedTooOften, (ULONG_PTR)Image, (ULONG_PTR)Handle, 0);
    }
    *Locks += Change;
    if (*Locks == (Change > 0 ? 1 : 0)) {
        MiUpdateImagePaging(Image);
    }
    MiUnlockRegions();
}

VOID NTAPI MmLockPagableSectionByHandle(PVOID Handle)
{
    MiCountSectionLock(Handle, 1);
}

VOID NTAPI MmUnlockPagableImageSection(PVOID Handle)
{
    MiCountSectionLock(Handle, -1);
}

/* Drivers call it for code too. */
PVOID NTAPI MmLockPagableDataSection(PVOID Address)
{
    const ULONG NotInASection = 0x1234; /* for MEMORY_MANAGEMENT */
    const MM_IMAGE *Image = MmFindImage(Address);
    const struct pe_section *Section =
        Image ? pe_image_section(&Image->Pe, (ULONG_PTR)((PUCHAR)Address - Image->Base)) : NULL;

    if (!Section) {
        KeBugCheckEx(MEMORY_MANAGEMENT, NotInASection, (ULONG_PTR)Address, 0, 0);
    }
    MiCountSectionLock(Section, 1);
    return (PVOID)Section;
}
