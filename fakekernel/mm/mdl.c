/* Memory descriptor lists: making and shaping them. */
#include "fakekernel/mm/mdl.h"

SIZE_T NTAPI MmSizeOfMdl(PVOID Base, SIZE_T Length)
{
    return sizeof(MDL) + sizeof(PFN_NUMBER) * ADDRESS_AND_SIZE_TO_SPAN_PAGES(Base, Length);
}

PMDL MiAllocateMdl(PVOID Address, SIZE_T Length, const VOID *Caller)
{
    PMDL Mdl = Length <= MAXULONG - PAGE_SIZE - BYTE_OFFSET(Address) + 1
                   ? MmAllocateForCaller(MmSizeOfMdl(Address, Length), "Mdl ", Caller)
                   : NULL;

    if (Mdl) {
        MmInitializeMdl(Mdl, Address, Length);
    }
    return Mdl;
}

PMDL NTAPI MmCreateMdl(PMDL Mdl, PVOID Base, SIZE_T Length)
{
    if (!Mdl) {
        return MiAllocateMdl(Base, Length, CALLER);
    }
    MmInitializeMdl(Mdl, Base, Length);
    return Mdl;
}

PMDL NTAPI IoAllocateMdl(PVOID Address, ULONG Length, BOOLEAN Secondary, BOOLEAN ChargeQuota,
                         PIRP Irp)
{
    PMDL Mdl = MiAllocateMdl(Address, Length, CALLER);

    if (Mdl && Irp) {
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
    const ULONG Mask = MDL_MAPPED_TO_SYSTEM_VA | MDL_PARTIAL | MDL_SOURCE_IS_NONPAGED_POOL;

    if ((Mdl->MdlFlags & Mask) == MDL_MAPPED_TO_SYSTEM_VA) {
        MiMdlViolation(VerifierFreeOfMapped, Mdl, 0);
    }
    MmPrepareMdlForReuse(Mdl);
    ExFreePool(Mdl);
}

VOID NTAPI MmBuildMdlForNonPagedPool(PMDL Mdl)
{
    for (SIZE_T Page = 0; Page < MiMdlPages(Mdl); Page++) {
        PUCHAR Address = (PUCHAR)Mdl->StartVa + Page * PAGE_SIZE;
        const MMPTE Value = MiReadPte(Address);

        if (!(Value & PTE_PRESENT) ||
            ((Value & PTE_PAGEABLE) && !MiIsFrameLocked(MiFrameOf(Value)))) {
            KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, VerifierMdlOfPagedPool,
                         KeGetCurrentIrql(), (ULONG_PTR)Mdl, (USHORT)Mdl->MdlFlags);
        }
        MmGetMdlPfnArray(Mdl)[Page] = (PFN_NUMBER)(MiTranslate(Value, Address) >> PAGE_SHIFT);
    }
    Mdl->MappedSystemVa = MmGetMdlVirtualAddress(Mdl);
    Mdl->MdlFlags |= MDL_SOURCE_IS_NONPAGED_POOL;
}

VOID NTAPI IoBuildPartialMdl(PMDL Source, PMDL Target, PVOID Address, ULONG Length)
{
    const ULONG InvalidMdlRange = 0x12e;
    const SIZE_T Offset = (SIZE_T)((PUCHAR)Address - (PUCHAR)MmGetMdlVirtualAddress(Source));
    const SIZE_T FirstPage = (Source->ByteOffset + Offset) >> PAGE_SHIFT;
    const CSHORT Inherited =
        (CSHORT)(Source->MdlFlags & (MDL_SOURCE_IS_NONPAGED_POOL | MDL_MAPPED_TO_SYSTEM_VA));

    if (!range_fits(Offset, Length, Source->ByteCount)) {
        KeBugCheckEx(InvalidMdlRange, (ULONG_PTR)Source, (ULONG_PTR)Target, (ULONG_PTR)Address,
                     Length);
    }
    Target->StartVa = PAGE_ALIGN(Address);
    Target->ByteOffset = BYTE_OFFSET(Address);
    Target->ByteCount = Length ? Length : Source->ByteCount - (ULONG)Offset;
    Target->Process = Source->Process;
    Target->MappedSystemVa = (PUCHAR)Source->MappedSystemVa + Offset;
    Target->MdlFlags =
        (CSHORT)(MDL_PARTIAL | Inherited |
                 (Inherited & MDL_MAPPED_TO_SYSTEM_VA ? MDL_PARENT_MAPPED_SYSTEM_VA : 0));
    RtlCopyMemory(MmGetMdlPfnArray(Target), MmGetMdlPfnArray(Source) + FirstPage,
                  MiMdlPages(Target) * sizeof(PFN_NUMBER));
}
