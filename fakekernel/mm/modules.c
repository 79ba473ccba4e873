/* The list of loaded images. */
#include "fakekernel/mm/loader.h"

enum {
    ImageAlignment = 0x10000
};

/*
 * An entry is never freed, and keeps its forward link when it is removed, so the kernel reads the
 * list without a lock. Drivers take the resource.
 */
STATIC_LIST(PsLoadedModuleList);
ERESOURCE PsLoadedModuleResource;
static KMUTEX MiLoaderLock;

/* Addresses are not used twice, so a pointer into an unloaded driver always faults. */
static PUCHAR MiNextImageBase = (PUCHAR)ARCH_IMAGE_SPACE;

VOID MiLockLoader(VOID)
{
    KeWaitForSingleObject(&MiLoaderLock, WrMutex, KernelMode, FALSE, NULL);
}

VOID MiUnlockLoader(VOID)
{
    KeReleaseMutex(&MiLoaderLock, FALSE);
}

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

MM_IMAGE *MiCreateImage(PCUNICODE_STRING Name, ULONG Size)
{
    static const UNICODE_STRING Folder = RTL_CONSTANT_STRING(L"" MM_DRIVER_FOLDER);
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
    Image->References = 1;
    InitializeListHead(&Image->Claims);
    MiNextImageBase += Span;

    RtlInitEmptyUnicodeString(&Image->FullName, Image->NameBuffer, NameSize);
    RtlAppendUnicodeStringToString(&Image->FullName, &Folder);
    RtlAppendUnicodeStringToString(&Image->FullName, Name);
    RtlInitUnicodeString(&Image->BaseName, Image->NameBuffer + Folder.Length / sizeof(WCHAR));
    return Image;
}

static BOOLEAN MiOpenMappedImage(MM_IMAGE *Image)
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
    return TRUE;
}

BOOLEAN MiPublishImage(MM_IMAGE *Image)
{
    if (!MiOpenMappedImage(Image)) {
        return FALSE;
    }
    ExAcquireResourceExclusiveLite(&PsLoadedModuleResource, TRUE);
    InsertTailList(&PsLoadedModuleList, &Image->Links);
    ExReleaseResourceLite(&PsLoadedModuleResource);
    return TRUE;
}

VOID MiWithdrawImage(MM_IMAGE *Image)
{
    ExAcquireResourceExclusiveLite(&PsLoadedModuleResource, TRUE);
    RemoveEntryList(&Image->Links);
    ExReleaseResourceLite(&PsLoadedModuleResource);
}

VOID MmInitializeImages(VOID)
{
    static const UNICODE_STRING Name = RTL_CONSTANT_STRING(L"ntoskrnl.exe");
    struct pe_image Kernel;

    KeInitializeMutex(&MiLoaderLock, 0);
    ExInitializeResourceLite(&PsLoadedModuleResource);
    pe_image_open(&Kernel, MiNextImageBase, ARCH_IMAGE_SPACE_SIZE, PE_LAYOUT_MAPPED);

    MM_IMAGE *Image = MiCreateImage(&Name, Kernel.optional->image_size);
    if (!Image || !MiOpenMappedImage(Image)) {
        KeBugCheck(PHASE0_INITIALIZATION_FAILED);
    }
    InsertTailList(&PsLoadedModuleList, &Image->Links);
}
