/* The list of loaded images. */
#include "fakekernel/mm/caller.h"
#include "fakekernel/mm/loader.h"

enum {
    ImageAlignment = 0x10000
};

/* On x64 that is under the same entry of the root table, which every process has copied. */
#define FAR_DISTANCE (256ULL << 30)

/*
 * An entry is never freed, and keeps its forward link when it is removed, so the kernel reads the
 * list without a lock. Drivers take the resource.
 */
STATIC_LIST(PsLoadedModuleList);
ERESOURCE PsLoadedModuleResource;
static KMUTEX MiLoaderLock;

/* Addresses are not used twice, so a pointer into an unloaded driver always faults. */
typedef struct _MI_IMAGE_SPACE {
    ULONG_PTR Start;
    SIZE_T Used;
} MI_IMAGE_SPACE;

static MI_IMAGE_SPACE MiNearSpace = {.Start = ARCH_IMAGE_SPACE};
static MI_IMAGE_SPACE MiFarSpace = {.Start = (ULONG_PTR)(ARCH_IMAGE_SPACE + FAR_DISTANCE)};
static ULONG MiTracerFile = MAXULONG;
static BOOLEAN MiIsTracerFar;

VOID MmExpectTracer(ULONG File, BOOLEAN IsFar)
{
    MiTracerFile = File;
    MiIsTracerFar = IsFar && sizeof(PVOID) == sizeof(ULONG64);
}

BOOLEAN MiIsTracer(const MM_IMAGE *Image)
{
    return Image->File == MiTracerFile;
}

VOID MiLockLoader(VOID)
{
    KiLockMutex(&MiLoaderLock);
}

VOID MiUnlockLoader(VOID)
{
    KiUnlockMutex(&MiLoaderLock);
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

MM_IMAGE *MiCreateImage(PCUNICODE_STRING Name, ULONG File, ULONG Size)
{
    static const UNICODE_STRING Folder = RTL_CONSTANT_STRING(L"" MM_DRIVER_FOLDER);
    const USHORT NameSize = (USHORT)(Folder.Length + Name->Length + sizeof(WCHAR));
    const SIZE_T Span = (SIZE_T)align_up(Size + PAGE_SIZE, ImageAlignment);
    MI_IMAGE_SPACE *Space = File == MiTracerFile && MiIsTracerFar ? &MiFarSpace : &MiNearSpace;

    if (!range_fits(Space->Used, Span, ARCH_IMAGE_SPACE_SIZE)) {
        return NULL;
    }
    MM_IMAGE *Image = MmAllocateZeroed(sizeof(*Image) + NameSize, "MmLd");
    if (!Image) {
        return NULL;
    }
    Image->Base = (PUCHAR)(Space->Start + Space->Used);
    Image->File = File;

    Image->Size = (ULONG)ROUND_TO_PAGES(Size);
    Image->References = 1;
    InitializeListHead(&Image->Claims);
    Space->Used += Span;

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
    pe_image_open(&Kernel, (PVOID)ARCH_IMAGE_SPACE, ARCH_IMAGE_SPACE_SIZE, PE_LAYOUT_MAPPED);

    MM_IMAGE *Image = MiCreateImage(&Name, 0, Kernel.optional->image_size);
    if (!Image || !MiOpenMappedImage(Image)) {
        KeBugCheck(PHASE0_INITIALIZATION_FAILED);
    }
    InsertTailList(&PsLoadedModuleList, &Image->Links);
}
