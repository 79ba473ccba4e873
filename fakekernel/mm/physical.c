/* Physical memory for drivers: device mappings, contiguous blocks and loose pages. */
#include "fakekernel/mm/mm.h"

PVOID NTAPI MmMapIoSpace(PHYSICAL_ADDRESS Physical, SIZE_T Size, MEMORY_CACHING_TYPE Caching)
{
    const ULONG Pages = ADDRESS_AND_SIZE_TO_SPAN_PAGES(Physical.LowPart, Size);
    PUCHAR Address = MiReservePages(Pages);

    if (!Address) {
        return NULL;
    }
    for (SIZE_T Offset = 0; Offset < (SIZE_T)Pages * PAGE_SIZE; Offset += PAGE_SIZE) {
        *MiGetPte(Address + Offset, FALSE) = (((ULONG64)Physical.QuadPart + Offset) & PTE_FRAME) |
                                             PTE_DATA | (Caching == MmCached ? 0 : PTE_UNCACHED);
    }
    return Address + BYTE_OFFSET(Physical.LowPart);
}

VOID NTAPI MmUnmapIoSpace(PVOID Address, SIZE_T Size)
{
    const ULONG Pages = ADDRESS_AND_SIZE_TO_SPAN_PAGES(Address, Size);
    PUCHAR Start = PAGE_ALIGN(Address);

    for (SIZE_T Page = 0; Page < Pages; Page++) {
        MiReplacePte(Start + Page * PAGE_SIZE, 0);
    }
    MiReleasePages(Start, Pages);
}

/* The page before the block records its size. The block is used through the direct map. */
PVOID NTAPI MmAllocateContiguousMemory(SIZE_T Size, PHYSICAL_ADDRESS Highest)
{
    if (Size >= (SIZE_T)SharedUserData->NumberOfPhysicalPages * PAGE_SIZE) {
        return NULL;
    }
    const ULONG Count = (ULONG)BYTES_TO_PAGES(Size) + 1;
    const ULONG64 First = MiAllocateFrames(Count);

    if (First == 0) {
        return NULL;
    }
    if (First + (ULONG64)Count * PAGE_SIZE - 1 > (ULONG64)Highest.QuadPart) {
        MiFreeFrames(First, Count);
        return NULL;
    }
    *(PULONG)MiDirectAddress(First) = Count;
    return MiDirectAddress(First + PAGE_SIZE);
}

VOID NTAPI MmFreeContiguousMemory(PVOID Address)
{
    const ULONG64 First = (ULONG64)MmGetPhysicalAddress(Address).QuadPart - PAGE_SIZE;

    MiFreeFrames(First, *(PULONG)MiDirectAddress(First));
}

/* Gives the lowest free pages as far as they lie in the range. The MDL may describe fewer. */
PMDL NTAPI MmAllocatePagesForMdlEx(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest,
                                   PHYSICAL_ADDRESS Skip, SIZE_T Size, MEMORY_CACHING_TYPE Caching,
                                   ULONG Flags)
{
    const ULONG Wanted = (ULONG)min(BYTES_TO_PAGES(Size), SharedUserData->NumberOfPhysicalPages);
    PMDL Mdl = IoAllocateMdl(NULL, Wanted * PAGE_SIZE, FALSE, FALSE, NULL);
    ULONG Count = 0;

    if (!Mdl) {
        return NULL;
    }
    for (ULONG64 Frame; Count < Wanted && (Frame = MiAllocateFrames(1)) != 0; Count++) {
        if (Frame < (ULONG64)Lowest.QuadPart || Frame + PAGE_SIZE - 1 > (ULONG64)Highest.QuadPart) {
            MiFreeFrames(Frame, 1);
            break;
        }
        RtlZeroMemory(MiDirectAddress(Frame), PAGE_SIZE);
        MmGetMdlPfnArray(Mdl)[Count] = (PFN_NUMBER)(Frame >> PAGE_SHIFT);
    }
    Mdl->ByteCount = (ULONG)min((SIZE_T)Count * PAGE_SIZE, Size);
    Mdl->MdlFlags |= MDL_PAGES_LOCKED;
    if (Count == 0 || (Count < Wanted && (Flags & MM_ALLOCATE_FULLY_REQUIRED))) {
        MmFreePagesFromMdl(Mdl);
        ExFreePool(Mdl);
        return NULL;
    }
    return Mdl;
}

PMDL NTAPI MmAllocatePagesForMdl(PHYSICAL_ADDRESS Lowest, PHYSICAL_ADDRESS Highest,
                                 PHYSICAL_ADDRESS Skip, SIZE_T Size)
{
    return MmAllocatePagesForMdlEx(Lowest, Highest, Skip, Size, MmCached, 0);
}

VOID NTAPI MmFreePagesFromMdl(PMDL Mdl)
{
    MmUnlockPages(Mdl);
    for (ULONG Page = 0; Page < BYTES_TO_PAGES(Mdl->ByteCount); Page++) {
        MiFreeFrames((ULONG64)MmGetMdlPfnArray(Mdl)[Page] << PAGE_SHIFT, 1);
    }
}
