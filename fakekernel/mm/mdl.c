/* Memory descriptor lists. */
#include "fakekernel/mm/mm.h"

static ULONG MiMdlPages(const MDL *Mdl)
{
    return ADDRESS_AND_SIZE_TO_SPAN_PAGES(Mdl->ByteOffset, Mdl->ByteCount);
}

SIZE_T NTAPI MmSizeOfMdl(PVOID Base, SIZE_T Length)
{
    return sizeof(MDL) + sizeof(PFN_NUMBER) * ADDRESS_AND_SIZE_TO_SPAN_PAGES(Base, Length);
}

PMDL NTAPI IoAllocateMdl(PVOID Address, ULONG Length, BOOLEAN Secondary, BOOLEAN ChargeQuota,
                         PIRP Irp)
{
    PMDL Mdl = MmAllocateZeroed(MmSizeOfMdl(Address, Length), "Mdl ");

    if (!Mdl) {
        return NULL;
    }
    MmInitializeMdl(Mdl, Address, Length);
    if (Irp) {
        PMDL *Link = &Irp->MdlAddress;
        while (Secondary && *Link) {
            Link = &(*Link)->Next;
        }
        *Link = Mdl;
    }
    return Mdl;
}

VOID NTAPI IoFreeMdl(PMDL Mdl)
{
    MmPrepareMdlForReuse(Mdl);
    ExFreePool(Mdl);
}

static VOID MiFillFrameNumbers(PMDL Mdl)
{
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        const PHYSICAL_ADDRESS Frame =
            MmGetPhysicalAddress((PUCHAR)Mdl->StartVa + Page * PAGE_SIZE);
        MmGetMdlPfnArray(Mdl)[Page] = (PFN_NUMBER)(Frame.QuadPart >> PAGE_SHIFT);
    }
}

VOID NTAPI MmBuildMdlForNonPagedPool(PMDL Mdl)
{
    MiFillFrameNumbers(Mdl);
    Mdl->MappedSystemVa = MmGetMdlVirtualAddress(Mdl);
    Mdl->MdlFlags |= MDL_SOURCE_IS_NONPAGED_POOL;
}

VOID NTAPI MmProbeAndLockPages(PMDL Mdl, KPROCESSOR_MODE Mode, LOCK_OPERATION Operation)
{
    if (Mode != KernelMode) {
        ProbeForRead(MmGetMdlVirtualAddress(Mdl), Mdl->ByteCount, 1);
    }
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        PUCHAR Address = (PUCHAR)Mdl->StartVa + Page * PAGE_SIZE;

        (VOID) * (volatile UCHAR *)Address; /* A bad address faults as it would for the caller. */
        if (Operation != IoReadAccess && !(*MiGetPte(Address, FALSE) & PTE_WRITE)) {
            ExRaiseStatus(STATUS_ACCESS_VIOLATION);
        }
        MiPinPage(Address);
    }
    MiFillFrameNumbers(Mdl);
    Mdl->MdlFlags |= MDL_PAGES_LOCKED | (Operation == IoReadAccess ? 0 : MDL_WRITE_OPERATION);
}

VOID NTAPI MmUnlockPages(PMDL Mdl)
{
    enum {
        UnlockedMoreThanLocked = 0x07
    };

    if (!(Mdl->MdlFlags & MDL_PAGES_LOCKED)) {
        KeBugCheckEx(PFN_LIST_CORRUPT, UnlockedMoreThanLocked, MmGetMdlPfnArray(Mdl)[0], 0, 0);
    }
    if (Mdl->MdlFlags & MDL_MAPPED_TO_SYSTEM_VA) {
        MmUnmapLockedPages(Mdl->MappedSystemVa, Mdl);
    }
    Mdl->MdlFlags &= ~(MDL_PAGES_LOCKED | MDL_WRITE_OPERATION);
}

VOID NTAPI IoBuildPartialMdl(PMDL Source, PMDL Target, PVOID Address, ULONG Length)
{
    const SIZE_T Offset = (SIZE_T)((PUCHAR)Address - (PUCHAR)MmGetMdlVirtualAddress(Source));
    const SIZE_T FirstPage = (Source->ByteOffset + Offset) >> PAGE_SHIFT;

    Target->StartVa = PAGE_ALIGN(Address);
    Target->ByteOffset = BYTE_OFFSET(Address);
    Target->ByteCount = Length ? Length : Source->ByteCount - (ULONG)Offset;
    Target->Process = Source->Process;
    Target->MappedSystemVa = (PUCHAR)Source->MappedSystemVa + Offset;
    Target->MdlFlags =
        (CSHORT)(MDL_PARTIAL |
                 (Source->MdlFlags & (MDL_SOURCE_IS_NONPAGED_POOL | MDL_MAPPED_TO_SYSTEM_VA)));
    RtlCopyMemory(MmGetMdlPfnArray(Target), MmGetMdlPfnArray(Source) + FirstPage,
                  MiMdlPages(Target) * sizeof(PFN_NUMBER));
}

/* There are no user address spaces, so a mapping into one fails. */
PVOID NTAPI MmMapLockedPagesSpecifyCache(PMDL Mdl, KPROCESSOR_MODE Mode,
                                         MEMORY_CACHING_TYPE Caching, PVOID Requested,
                                         ULONG BugCheckOnFailure, MM_PAGE_PRIORITY Priority)
{
    const ULONG NoWrite = 0x80000000;
    const ULONG NoExecute = 0x40000000;
    MMPTE Protection = PTE_DATA | (Priority & NoExecute ? 0 : PTE_EXECUTE_LATER);

    if (Mode != KernelMode) {
        ExRaiseStatus(STATUS_INSUFFICIENT_RESOURCES);
    }
    if (Priority & NoWrite) {
        Protection &= ~PTE_WRITE;
    }
    PUCHAR Address = MiReservePages(MiMdlPages(Mdl));
    if (!Address) {
        if (BugCheckOnFailure) {
            KeBugCheckEx(NO_MORE_SYSTEM_PTES, 0, MiMdlPages(Mdl), 0, 0);
        }
        return NULL;
    }
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        *MiGetPte(Address + Page * PAGE_SIZE, FALSE) =
            (MMPTE)MmGetMdlPfnArray(Mdl)[Page] << PAGE_SHIFT | Protection;
    }
    Mdl->MappedSystemVa = Address + Mdl->ByteOffset;
    Mdl->MdlFlags |=
        MDL_MAPPED_TO_SYSTEM_VA | (Mdl->MdlFlags & MDL_PARTIAL ? MDL_PARTIAL_HAS_BEEN_MAPPED : 0);
    return Mdl->MappedSystemVa;
}

PVOID NTAPI MmMapLockedPages(PMDL Mdl, KPROCESSOR_MODE Mode)
{
    return MmMapLockedPagesSpecifyCache(Mdl, Mode, MmCached, NULL, TRUE, HighPagePriority);
}

VOID NTAPI MmUnmapLockedPages(PVOID Address, PMDL Mdl)
{
    MmUnmapIoSpace(Address, Mdl->ByteCount);
    Mdl->MdlFlags &= ~(MDL_MAPPED_TO_SYSTEM_VA | MDL_PARTIAL_HAS_BEEN_MAPPED);
}

NTSTATUS NTAPI MmProtectMdlSystemAddress(PMDL Mdl, ULONG Protection)
{
    const ULONG Writable = PAGE_READWRITE | PAGE_EXECUTE_READWRITE;
    const ULONG Executable = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE;

    if (!(Mdl->MdlFlags & MDL_MAPPED_TO_SYSTEM_VA)) {
        return STATUS_NOT_MAPPED_VIEW;
    }
    if (!(Protection & (PAGE_NOACCESS | PAGE_READONLY | Writable | Executable)) ||
        (Protection & (Protection - 1))) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        MiReplacePte((PUCHAR)Mdl->MappedSystemVa + Page * PAGE_SIZE,
                     (MMPTE)MmGetMdlPfnArray(Mdl)[Page] << PAGE_SHIFT | PTE_NO_EXECUTE |
                         (Protection == PAGE_NOACCESS ? 0 : PTE_PRESENT) |
                         (Protection & Writable ? PTE_WRITE : 0) |
                         (Protection & Executable ? PTE_EXECUTE_LATER : 0));
    }
    KeFlushEntireTb();
    return STATUS_SUCCESS;
}
