/* Loading and unloading driver images. */
#include "cores/pe/map.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/ps.h"

enum {
    ImageAlignment = 0x10000
};

/* An entry is never freed, and keeps its forward link when it is removed, so readers need no lock.
 */
static KSPIN_LOCK MiModuleListLock;
STATIC_LIST(PsLoadedModuleList);

/* Addresses are not used twice, so a pointer into an unloaded driver always faults. */
static PUCHAR MiNextImageBase = (PUCHAR)ARCH_IMAGE_SPACE;

MM_IMAGE *MmKernelImage(VOID)
{
    return CONTAINING_RECORD(PsLoadedModuleList.Flink, MM_IMAGE, Links);
}

MM_IMAGE *MmFindImage(const VOID *Address)
{
    FOR_EACH_ENTRY (MM_IMAGE, Image, &PsLoadedModuleList, Links) {
        if ((ULONG_PTR)Address - (ULONG_PTR)Image->Base < Image->Size) {
            return Image;
        }
    }
    return NULL;
}

/* Describes the image that goes at the next base. */
static MM_IMAGE *MiCreateImage(PCUNICODE_STRING Name, ULONG Size)
{
    static const UNICODE_STRING Folder = RTL_CONSTANT_STRING(L"\\SystemRoot\\system32\\drivers\\");
    const USHORT NameSize = (USHORT)(Folder.Length + Name->Length + sizeof(WCHAR));
    const SIZE_T Span = (SIZE_T)align_up(Size + PAGE_SIZE, ImageAlignment);

    if (!range_fits((ULONG_PTR)MiNextImageBase - ARCH_IMAGE_SPACE, Span, ARCH_IMAGE_SPACE_SIZE)) {
        return NULL;
    }
    MM_IMAGE *Image = MmAllocateZeroed(sizeof(*Image) + NameSize, "MmLd");
    if (!Image) {
        return NULL;
    }
    Image->Base = MiNextImageBase;
    Image->Size = (ULONG)ROUND_TO_PAGES(Size);
    MiNextImageBase += Span;

    RtlInitEmptyUnicodeString(&Image->FullName, Image->NameBuffer, NameSize);
    RtlAppendUnicodeStringToString(&Image->FullName, &Folder);
    RtlAppendUnicodeStringToString(&Image->FullName, Name);
    RtlInitUnicodeString(&Image->BaseName, Image->NameBuffer + Folder.Length / sizeof(WCHAR));
    return Image;
}

static BOOLEAN MiPublishImage(MM_IMAGE *Image)
{
    if (pe_image_open(&Image->Pe, Image->Base, Image->Size, PE_LAYOUT_MAPPED) != PE_OK) {
        return FALSE;
    }
    const struct pe_directory Table = pe_image_directory(&Image->Pe, PE_DIRECTORY_EXCEPTION);

    Image->ExceptionTable = Image->Base + Table.rva;
    Image->ExceptionTableSize = Table.size;
    Image->EntryPoint = Image->Base + Image->Pe.optional->entry_point;
    Image->Links.Flink = &PsLoadedModuleList;
    atomic_thread_fence(memory_order_release);

    const KIRQL Irql = KiLock(&MiModuleListLock);
    InsertTailList(&PsLoadedModuleList, &Image->Links);
    KiUnlock(&MiModuleListLock, Irql);
    return TRUE;
}

VOID MmInitializeImages(VOID)
{
    static const UNICODE_STRING Name = RTL_CONSTANT_STRING(L"ntoskrnl.exe");
    struct pe_image Kernel;

    pe_image_open(&Kernel, MiNextImageBase, ARCH_IMAGE_SPACE_SIZE, PE_LAYOUT_MAPPED);
    MM_IMAGE *Image = MiCreateImage(&Name, Kernel.optional->image_size);
    if (!Image || !MiPublishImage(Image)) {
        KeBugCheck(PHASE0_INITIALIZATION_FAILED);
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

static VOID MiProtectImage(const MM_IMAGE *Image, const struct pe_image *File)
{
    for (ULONG Rva = 0; Rva < Image->Size; Rva += PAGE_SIZE) {
        const ULONG Characteristics = pe_map_characteristics(File, Rva, PAGE_SIZE);
        MMPTE Pte = *MiGetPte(Image->Base + Rva, FALSE);

        if (!(Characteristics & PE_SECTION_WRITE)) {
            Pte &= ~PTE_WRITE;
        }
        if (Characteristics & PE_SECTION_EXECUTE) {
            Pte &= ~PTE_NO_EXECUTE;
        }
        MiReplacePte(Image->Base + Rva, Pte);
    }
    KeFlushEntireTb();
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
    MiSetSecurityCookie(Image, File);
    MiProtectImage(Image, File);
    return MiPublishImage(Image) ? STATUS_SUCCESS : STATUS_INVALID_IMAGE_FORMAT;
}

NTSTATUS MmLoadImage(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name,
                     MM_IMAGE **Loaded)
{
    struct pe_image Pe;

    if (pe_image_open(&Pe, Bytes, Size, PE_LAYOUT_FILE) != PE_OK ||
        Pe.file->machine != ARCH_MACHINE || Pe.optional->image_size > ARCH_IMAGE_SPACE_SIZE) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    MM_IMAGE *Image = MiCreateImage(Name, Pe.optional->image_size);
    if (!Image || !MiCommitPages(Image->Base, Image->Size / PAGE_SIZE, PTE_DATA)) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Image->File = File;

    const NTSTATUS Status = MiMapImage(Image, &Pe);
    if (!NT_SUCCESS(Status)) {
        MiDecommitPages(Image->Base, Image->Size / PAGE_SIZE, 0);
        return Status;
    }
    KdSendNotice(NOTICE_LOADED,
                 &(struct notice_image){.base = (ULONG_PTR)Image->Base, .file = File});
    PsNotifyImageLoad(&Image->FullName, Image->Base, Image->Size);
    *Loaded = Image;
    return STATUS_SUCCESS;
}

static VOID MiDiscardPages(PUCHAR Start, const UCHAR *End, MMPTE Marker)
{
    if (Start < End) {
        MiDecommitPages(Start, (ULONG)((End - Start) / PAGE_SIZE), Marker);
        KeFlushEntireTb();
    }
}

/* Only pages that discardable code has to itself. Discardable data may be tables that we read. */
VOID MmDiscardInitSections(const MM_IMAGE *Image)
{
    const ULONG Mask = PE_SECTION_DISCARDABLE | PE_SECTION_EXECUTE;

    for (ULONG Index = 0; Index < Image->Pe.section_count; Index++) {
        const struct pe_section *Section = &Image->Pe.sections[Index];
        const ULONG End = Index + 1 < Image->Pe.section_count ? Section[1].rva : Image->Size;

        if ((Section->characteristics & Mask) == Mask) {
            MiDiscardPages(Image->Base + ROUND_TO_PAGES(Section->rva),
                           PAGE_ALIGN(Image->Base + End), 0);
        }
    }
}

VOID MmUnloadImage(MM_IMAGE *Image)
{
    KeCheckForTimer(Image->Base, Image->Size);

    const KIRQL Irql = KiLock(&MiModuleListLock);
    RemoveEntryList(&Image->Links);
    KiUnlock(&MiModuleListLock, Irql);

    KdSendNotice(NOTICE_UNLOADED,
                 &(struct notice_image){.base = (ULONG_PTR)Image->Base, .file = Image->File});
    MiDiscardPages(Image->Base, Image->Base + Image->Size, PTE_UNLOADED);
}

/* Drivers stay resident. Both calls only allow paging, and promise none. */
PVOID NTAPI MmPageEntireDriver(PVOID Address)
{
    const MM_IMAGE *Image = MmFindImage(Address);
    return Image ? Image->Base : NULL;
}

VOID NTAPI MmResetDriverPaging(PVOID Address)
{
}
