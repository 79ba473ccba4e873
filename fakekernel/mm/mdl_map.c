/* Mapping the pages of an MDL: into system space, into a process, or into a reserved range. */
#include "fakekernel/mm/mdl.h"

/* Flags in a mapping's priority. */
static const ULONG MappingNoWrite = 0x80000000;
static const ULONG MappingNoExecute = 0x40000000;

static DECLSPEC_NORETURN VOID MiNotMapped(const MDL *Mdl, const VOID *Address)
{
    KeBugCheckEx(SYSTEM_PTE_MISUSE, MdlIsNotMapped, (ULONG_PTR)Mdl, (ULONG_PTR)Address,
                 MiMdlPages(Mdl));
}

static VOID MiCheckMappable(const MDL *Mdl, KPROCESSOR_MODE Mode)
{
    const ULONG Resident = MDL_PAGES_LOCKED | MDL_SOURCE_IS_NONPAGED_POOL | MDL_PARTIAL;
    const ULONG Mask = MDL_MAPPED_TO_SYSTEM_VA | MDL_SOURCE_IS_NONPAGED_POOL;

    if (!(Mdl->MdlFlags & Resident)) {
        MiMdlViolation(VerifierMapOfUnlocked, Mdl, Resident);
    }
    if (Mode == KernelMode && (Mdl->MdlFlags & Mask) == MDL_MAPPED_TO_SYSTEM_VA) {
        MiMdlViolation(VerifierMapOfMapped, Mdl, MDL_MAPPED_TO_SYSTEM_VA);
    }
}

static PVOID MiFillMapping(PMDL Mdl, PUCHAR Address, MMPTE Bits)
{
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        MiExchangePte(MiGetPte(Address + Page * PAGE_SIZE, FALSE),
                      (MMPTE)MmGetMdlPfnArray(Mdl)[Page] << PAGE_SHIFT | Bits);
    }
    Mdl->MappedSystemVa = Address + Mdl->ByteOffset;
    Mdl->MdlFlags |=
        MDL_MAPPED_TO_SYSTEM_VA | (Mdl->MdlFlags & MDL_PARTIAL ? MDL_PARTIAL_HAS_BEEN_MAPPED : 0);
    return Mdl->MappedSystemVa;
}

static VOID MiEmptyMapping(PMDL Mdl, PVOID Address, KFLUSH_URGENCY Urgency)
{
    const ULONG Mask = MDL_MAPPED_TO_SYSTEM_VA | MDL_PARENT_MAPPED_SYSTEM_VA;

    if ((Mdl->MdlFlags & Mask) != MDL_MAPPED_TO_SYSTEM_VA ||
        PAGE_ALIGN(Address) != PAGE_ALIGN(Mdl->MappedSystemVa)) {
        MiNotMapped(Mdl, Address);
    }
    MiUnmapFrames(PAGE_ALIGN(Address), MiMdlPages(Mdl), Urgency);
    Mdl->MdlFlags &= ~(MDL_MAPPED_TO_SYSTEM_VA | MDL_PARTIAL_HAS_BEEN_MAPPED);
    if (Mdl->MdlFlags & MDL_SOURCE_IS_NONPAGED_POOL) {
        Mdl->MappedSystemVa = MmGetMdlVirtualAddress(Mdl);
    }
}

static PVOID MiMapIntoProcess(const MDL *Mdl, PVOID Requested, ULONG Protection)
{
    const MI_PLACE Place = {
        .Base = PAGE_ALIGN(Requested),
        .Size = (SIZE_T)max(MiMdlPages(Mdl), 1) * PAGE_SIZE,
    };
    MI_REGION *Region;
    PUCHAR Address = NULL;

    if (!MiIsUserRange(Place.Base, Place.Size)) {
        ExRaiseStatus(STATUS_CONFLICTING_ADDRESSES);
    }
    MiLockRegions();
    NTSTATUS Status =
        MiCreateRegion(MiSpaceOf(PsGetCurrentProcess()), Place, MiFrameRegion, Protection, &Region);
    if (NT_SUCCESS(Status)) {
        Region->Mdl = Mdl;
        Address = Region->Base + Mdl->ByteOffset;
    }
    for (SIZE_T Page = 0; NT_SUCCESS(Status) && Page < MiMdlPages(Mdl); Page++) {
        if (!MiMapUserFrame(Region, Page, MmGetMdlPfnArray(Mdl)[Page])) {
            MiDeleteRegion(Region);
            Status = STATUS_INSUFFICIENT_RESOURCES;
        }
    }
    MiUnlockRegions();
    if (!NT_SUCCESS(Status)) {
        ExRaiseStatus(Status);
    }
    return Address;
}

/* A mapping into a process is never executable. */
static PVOID MiMapMdl(PMDL Mdl, KPROCESSOR_MODE Mode, MEMORY_CACHING_TYPE Caching, PVOID Requested,
                      ULONG Priority)
{
    ULONG Protection = Priority & MappingNoWrite ? PAGE_READONLY : PAGE_READWRITE;

    MiCheckMappable(Mdl, Mode);
    Protection |= Caching == MmCached ? 0 : PAGE_NOCACHE;
    if (Mode != KernelMode) {
        return MiMapIntoProcess(Mdl, Requested, Protection);
    }
    const MMPTE Bits =
        MiPteBits(Protection) | (Priority & MappingNoExecute ? 0 : PTE_EXECUTE_LATER);
    PUCHAR Address = MiReservePages(MiMdlPages(Mdl));

    return Address ? MiFillMapping(Mdl, Address, Bits) : NULL;
}

static VOID MiRequireMappingIrql(ULONG Violation, KPROCESSOR_MODE Mode, const VOID *First,
                                 ULONG_PTR Second)
{
    const BOOLEAN IsUser = Mode != KernelMode;
    MiRequireIrql(IsUser ? APC_LEVEL : DISPATCH_LEVEL, Violation + IsUser, (ULONG_PTR)First,
                  Second);
}

static PVOID MiRequireMapping(PVOID Address, const MDL *Mdl)
{
    if (!Address) {
        KeBugCheckEx(NO_MORE_SYSTEM_PTES, 0, MiMdlPages(Mdl), 0, 0);
    }
    return Address;
}

PVOID NTAPI MmMapLockedPagesSpecifyCache(PMDL Mdl, KPROCESSOR_MODE Mode,
                                         MEMORY_CACHING_TYPE Caching, PVOID Requested,
                                         ULONG BugCheckOnFailure, MM_PAGE_PRIORITY Priority)
{
    MiRequireMappingIrql(VerifierMapPagesIrql, Mode, Mdl, (ULONG_PTR)Mode);
    if ((Mode != KernelMode || !BugCheckOnFailure) && MmShouldFailRequest(CALLER)) {
        if (Mode != KernelMode) {
            ExRaiseStatus(STATUS_INSUFFICIENT_RESOURCES);
        }
        return NULL;
    }
    PVOID Address = MiMapMdl(Mdl, Mode, Caching, Requested, Priority);
    return BugCheckOnFailure ? MiRequireMapping(Address, Mdl) : Address;
}

PVOID NTAPI MmMapLockedPages(PMDL Mdl, KPROCESSOR_MODE Mode)
{
    MiRequireMappingIrql(VerifierOldMapPagesIrql, Mode, Mdl, (ULONG_PTR)Mode);
    PVOID Address = MiMapMdl(Mdl, Mode, MmCached, NULL, 0);
    return Mdl->MdlFlags & MDL_MAPPING_CAN_FAIL ? Address : MiRequireMapping(Address, Mdl);
}

VOID NTAPI MmUnmapLockedPages(PVOID Address, PMDL Mdl)
{
    const KPROCESSOR_MODE Mode = MiIsSystemAddress(Address) ? KernelMode : UserMode;

    MiRequireMappingIrql(VerifierUnmapPagesIrql, Mode, Address, (ULONG_PTR)Mdl);
    if (Mode == KernelMode) {
        MiEmptyMapping(Mdl, Address, KiFlushSoon);
        MiReleasePages(PAGE_ALIGN(Address), MiMdlPages(Mdl));
        return;
    }
    MiLockRegions();
    MI_REGION *Region = MiFindRegion(MiSpaceOf(PsGetCurrentProcess()), Address);

    if (!Region || !Region->Mdl || Region->Base != PAGE_ALIGN(Address)) {
        MiNotMapped(Mdl, Address);
    }
    MiDeleteRegion(Region);
    MiUnlockRegions();
}

NTSTATUS NTAPI MmProtectMdlSystemAddress(PMDL Mdl, ULONG Protection)
{
    const MMPTE Bits = MiPteBits(Protection);
    MMPTE Lost = 0;

    if (!(Mdl->MdlFlags & MDL_MAPPED_TO_SYSTEM_VA)) {
        return STATUS_NOT_MAPPED_VIEW;
    }
    if (!MiIsOneBit(Protection) || Protection > PAGE_EXECUTE_READWRITE ||
        (Protection & MiCopying)) {
        return STATUS_INVALID_PAGE_PROTECTION;
    }
    const KIRQL Irql = KiStayOnProcessor();

    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        const UCHAR *Address = (PUCHAR)Mdl->MappedSystemVa + Page * PAGE_SIZE;
        MMPTE *Pte = MiGetPte(Address, FALSE);
        const MMPTE Old = MiExchangePte(Pte, (*Pte & (PTE_FRAME | PTE_UNCACHED)) | Bits);

        KiInvalidatePage(Address);
        Lost |= (Old & ~Bits & (PTE_PRESENT | PTE_WRITE)) | (~Old & PTE_NO_EXECUTE);
    }
    if (Lost != 0) {
        KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);
    }
    KiSetIrql(Irql);
    return STATUS_SUCCESS;
}

PVOID NTAPI MmAllocateMappingAddress(SIZE_T Size, ULONG Tag)
{
    const VOID *Caller = CALLER;

    if (Size == 0 || Size >= ARCH_SPACE_SIZE || MmShouldFailRequest(Caller)) {
        return NULL;
    }
    MI_CLAIM *Claim = MiAllocateFromSlab(sizeof(*Claim));
    PUCHAR Address = Claim ? MiReservePages((ULONG)BYTES_TO_PAGES(Size)) : NULL;

    if (Address) {
        *Claim = (MI_CLAIM){.Caller = Caller, .Address = Address, .Size = Size, .Tag = Tag};
        *MiGetPte(Address - PAGE_SIZE, FALSE) = PTE_MAPPING_GUARD | MiPointerToPte(Claim);
        MiAddClaim(Claim);
    } else if (Claim) {
        MiFreeToSlab(Claim);
    }
    return Address;
}

static MI_CLAIM *MiFindReservedMapping(const VOID *Address, ULONG Tag, ULONG IfNone, ULONG IfNotOwn)
{
    const MMPTE Guard = MiReadPte((const UCHAR *)Address - PAGE_SIZE);
    MI_CLAIM *Claim = MiPointerInPte(Guard);

    if (!(Guard & PTE_MAPPING_GUARD)) {
        KeBugCheckEx(SYSTEM_PTE_MISUSE, IfNone, (ULONG_PTR)Address, Tag, 0);
    }
    if (Claim->Tag != Tag) {
        KeBugCheckEx(SYSTEM_PTE_MISUSE, IfNotOwn, (ULONG_PTR)Address, Tag, Claim->Tag);
    }
    return Claim;
}

static VOID MiCheckMappingIsEmpty(const MI_CLAIM *Claim, ULONG Misuse)
{
    if (MiReadPte(Claim->Address) != 0) {
        KeBugCheckEx(SYSTEM_PTE_MISUSE, Misuse, (ULONG_PTR)Claim->Address, Claim->Tag,
                     BYTES_TO_PAGES(Claim->Size));
    }
}

VOID NTAPI MmFreeMappingAddress(PVOID Address, ULONG Tag)
{
    MI_CLAIM *Claim =
        MiFindReservedMapping(Address, Tag, MappingFreedIsNone, MappingFreedWithWrongTag);

    MiCheckMappingIsEmpty(Claim, MappingFreedWhileInUse);
    *MiGetPte(Claim->Address - PAGE_SIZE, FALSE) = 0;
    MiReleasePages(Claim->Address, (ULONG)BYTES_TO_PAGES(Claim->Size));
    MiRemoveClaim(Claim);
    MiFreeToSlab(Claim);
}

PVOID NTAPI MmMapLockedPagesWithReservedMapping(PVOID Address, ULONG Tag, PMDL Mdl,
                                                MEMORY_CACHING_TYPE Caching)
{
    const MI_CLAIM *Claim =
        MiFindReservedMapping(Address, Tag, MappingUsedIsNone, MappingUsedWithWrongTag);

    MiCheckMappingIsEmpty(Claim, MappingUsedWhileInUse);
    MiCheckMappable(Mdl, KernelMode);
    return MiMdlPages(Mdl) <= BYTES_TO_PAGES(Claim->Size)
               ? MiFillMapping(Mdl, Claim->Address, PTE_DATA | MiCachingBits(Caching))
               : NULL;
}

/* The addresses may be used again at once, so no CPU may remember them. */
VOID NTAPI MmUnmapReservedMapping(PVOID Address, ULONG Tag, PMDL Mdl)
{
    MiFindReservedMapping(Address, Tag, MappingUnmappedIsNone, MappingUnmappedWithWrongTag);
    MiEmptyMapping(Mdl, Address, KiFlushNow);
}
