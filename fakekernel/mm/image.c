/*
 * Loading and unloading driver images.
 *
 * Control Flow Guard's pointers need nothing: as linked, they lead to stubs of the image's own that
 * allow every call. Of the dynamic relocations, it applies those for imports, and no retpolines.
 */
#include "cores/pe/map.h"
#include "cores/pe/optimize.h"
#include "fakekernel/etw/etw.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/loader.h"
#include "fakekernel/mm/pool.h"
#include "fakekernel/ps/ps.h"
#include "fakekernel/trace/trace.h"

static VOID MiAnnounceImage(const MM_IMAGE *Image, enum notice_type Type)
{
    if (KdUsesSerialPort) {
        KdReportImage(&Image->FullName, Image->Base, Image->Size, Type == NOTICE_UNLOADED);
    } else {
        KdSendNotice(Type,
                     &(struct notice_image){.base = (ULONG_PTR)Image->Base, .file = Image->File});
    }
}

/* A driver built with /GS refuses to start while its cookie has the linker's default. */
static VOID MiSetSecurityCookie(const MM_IMAGE *Image, const struct pe_image *File)
{
    const ULONG64 Cookie = pe_image_security_cookie(File);
    const ULONG_PTR Value = ARCH_SECURITY_COOKIE;

    if (Cookie != 0 && range_fits(Cookie - File->preferred_base, sizeof(Value), Image->Size)) {
        RtlCopyMemory(Image->Base + (Cookie - File->preferred_base), &Value, sizeof(Value));
    }
}

/* A missing import is out of reach, and stays as it is. */
static void MiOptimizeImport(void *Context, const struct pe_import_site *Site)
{
    PUCHAR Base = Context;

    pe_optimize_import(Base, (ULONG_PTR)Base, Site, load64(Base + Site->slot));
}

/* The loading thread may have written to the image on any CPU. */
static VOID MiProtectImage(const MM_IMAGE *Image, const struct pe_image *File)
{
    const KIRQL Irql = KiStayOnProcessor();

    for (ULONG Rva = 0; Rva < Image->Size; Rva += PAGE_SIZE) {
        const ULONG Characteristics = pe_map_characteristics(File, Rva, PAGE_SIZE);
        MMPTE *Pte = MiGetPte(Image->Base + Rva, FALSE);

        MiExchangePte(Pte, (*Pte & PTE_FRAME) | PTE_PRESENT |
                               (Characteristics & PE_SECTION_WRITE ? PTE_WRITE : 0) |
                               (Characteristics & PE_SECTION_EXECUTE ? 0 : PTE_NO_EXECUTE));
    }
    KiFlushTlb();
    KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);
    KiSetIrql(Irql);
}

static NTSTATUS MiMapImage(MM_IMAGE *Image, const struct pe_image *File)
{
    RtlZeroMemory(Image->Base, Image->Size);
    pe_map_sections(File, Image->Base);
    if (pe_map_relocate(File, Image->Base, (ULONG_PTR)Image->Base) != PE_OK) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    const NTSTATUS Status = MiBindImports(Image, File);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    pe_import_sites_visit(File, MiOptimizeImport, Image->Base);
    MiSetSecurityCookie(Image, File);
    KiWatchIrqlWrites(Image->Base, File);
    MiProtectImage(Image, File);
    return MiPublishImage(Image) ? STATUS_SUCCESS : STATUS_INVALID_IMAGE_FORMAT;
}

static NTSTATUS MiLoadImage(const struct pe_image *Pe, ULONG File, PCUNICODE_STRING Name,
                            MM_IMAGE **Loaded)
{
    MM_IMAGE *Image = MiCreateImage(Name, File, Pe->optional->image_size);

    if (!Image || !MiCommitPages(Image->Base, Image->Size / PAGE_SIZE, PTE_DATA)) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }

    Image->IsVerified = TRUE;

    const NTSTATUS Status = MiMapImage(Image, Pe);
    if (!NT_SUCCESS(Status)) {
        MiDecommitPages(Image->Base, Image->Size / PAGE_SIZE, 0);
        MiReleaseExporters(Image);
        return Status;
    }
    MiAnnounceImage(Image, NOTICE_LOADED);
    EtwTraceSystemImage(Image, TRUE);
    IptNoteEvent(PT_AT_IMAGE_LOAD);
    PsNotifyImageLoad(&Image->FullName, Image->Base, Image->Size);
    MiUpdateImagePaging(Image);
    MmTrimPageableMemory();
    *Loaded = Image;
    return STATUS_SUCCESS;
}

NTSTATUS MmLoadImage(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name,
                     MM_IMAGE **Loaded)
{
    struct pe_image Pe;

    if (pe_image_open(&Pe, Bytes, Size, PE_LAYOUT_FILE) != PE_OK ||
        Pe.file->machine != ARCH_MACHINE || Pe.optional->image_size > ARCH_IMAGE_SPACE_SIZE) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    MiLockLoader();
    *Loaded = MiTakeOverLibrary(File);
    const NTSTATUS Status = *Loaded ? STATUS_SUCCESS : MiLoadImage(&Pe, File, Name, Loaded);
    MiUnlockLoader();
    return Status;
}

/* Only pages that discardable code has to itself. Discardable data may be tables that we read. */
VOID MmDiscardInitSections(const MM_IMAGE *Image)
{
    const ULONG Mask = PE_SECTION_DISCARDABLE | PE_SECTION_EXECUTE;

    for (ULONG Index = 0; Index < Image->Pe.section_count; Index++) {
        const struct pe_section *Section = &Image->Pe.sections[Index];
        const ULONG First = (ULONG)BYTES_TO_PAGES(Section->rva);
        const ULONG End =
            (Index + 1 < Image->Pe.section_count ? Section[1].rva : Image->Size) / PAGE_SIZE;

        if ((Section->characteristics & Mask) == Mask && First < End) {
            MiDecommitPages(Image->Base + (SIZE_T)First * PAGE_SIZE, End - First, 0);
        }
    }
}

static VOID MiRemoveImage(MM_IMAGE *Image)
{
    KiTraceImageUnload(Image);
    EtwTraceSystemImage(Image, FALSE);
    MiCheckFreedMemory(Image->Base, Image->Size);
    PsCheckUnloadedImage(Image->Base, Image->Size);
    MiCheckForLeaks(Image);
    MiWithdrawImage(Image);
    MiAnnounceImage(Image, NOTICE_UNLOADED);
    MiDecommitPages(Image->Base, Image->Size / PAGE_SIZE, PTE_UNLOADED);
    MiReleaseExporters(Image);
}

VOID MmUnloadImage(MM_IMAGE *Image)
{
    MiLockLoader();
    if (--Image->References == 0 && (!Image->IsLibrary || MiStopLibrary(Image))) {
        MiRemoveImage(Image);
    }
    MiUnlockLoader();
}
