/* Mappings of pageable pages: their protection, and what a fault does with them. */
#include "fakekernel/mm/paging.h"

/* NULL unless the entry is pageable. It needs the paging lock. */
static MI_MAPPING *MiMappingOf(const MMPTE *Pte)
{
    const MMPTE Value = Pte ? *Pte : 0;

    if (!(Value & PTE_PAGEABLE)) {
        return NULL;
    }
    if (!(Value & PTE_PRESENT)) {
        return MiPointerInPte(Value);
    }
    MI_MAPPING *Mapping = MiFrameEntry(MiFrameOf(Value))->Page->Mappings;
    while (Mapping->Pte != Pte) {
        Mapping = Mapping->Next;
    }
    return Mapping;
}

static VOID MiLinkMapping(MI_MAPPING *Mapping, MI_PAGE *Page)
{
    Mapping->Page = Page;
    Mapping->Next = Page->Mappings;
    Page->Mappings = Mapping;
}

static VOID MiUnlinkMapping(const MI_MAPPING *Mapping)
{
    MI_MAPPING **Link = &Mapping->Page->Mappings;

    MiInvalidateMapping(Mapping);
    while (*Link != Mapping) {
        Link = &(*Link)->Next;
    }
    *Link = Mapping->Next;
}

/* Each copying protection is the next bit after the writable one. */
static USHORT MiWithCopying(ULONG Protection, BOOLEAN Copy)
{
    const ULONG Writing = (Protection & MiWritable) | (Protection & MiCopying) >> 1;
    return (USHORT)((Protection & ~(ULONG)(MiWritable | MiCopying)) | Writing << Copy);
}

/* As with PTE_EXECUTE_LATER, writable user memory stays no-execute until it is executed. */
static VOID MiMakePresent(const MI_MAPPING *Mapping)
{
    const BOOLEAN IsUser = !MiIsSystemAddress(Mapping->Address);
    MMPTE Bits = MiPteBits(Mapping->Protection) | PTE_PAGEABLE | (IsUser ? PTE_USER : 0);

    if ((Bits & PTE_EXECUTE_LATER) && (!IsUser || !(Bits & PTE_WRITE) || Mapping->WasExecuted)) {
        Bits &= ~PTE_NO_EXECUTE;
    }
    if (MiExchangePte(Mapping->Pte, (MMPTE)Mapping->Page->Frame << PAGE_SHIFT | Bits) & PTE_DIRTY) {
        MiMarkDirty(Mapping->Page);
    }
}

/* With a `Frame`, the entry is present now, and stays so. */
static BOOLEAN MiAddMapping(MI_MAPPING Wanted, MI_PAGE *Page, ULONG Frame)
{
    MI_MAPPING *Mapping = MiAllocateFromSlab(sizeof(*Mapping));

    if (!Mapping) {
        return FALSE;
    }
    Page = Page ? Page : MiCreatePage(FALSE);
    if (!Page) {
        MiFreeToSlab(Mapping);
        return FALSE;
    }
    const KIRQL Irql = KiLock(&MiPagingLock);

    *Mapping = Wanted;
    MiLinkMapping(Mapping, Page);
    if (Frame != 0) {
        MiAdoptFrame(Page, Frame);
        MiMakePresent(Mapping);
        MiActivatePage(Page);
    } else {
        MiExchangePte(Mapping->Pte, PTE_PAGEABLE | MiPointerToPte(Mapping));
    }
    KiUnlock(&MiPagingLock, Irql);
    return TRUE;
}

BOOLEAN MiCreateMapping(MMPTE *Pte, PVOID Address, MI_PAGE *Page, ULONG Protection)
{
    return MiAddMapping(
        (MI_MAPPING){.Pte = Pte, .Address = Address, .Protection = (USHORT)Protection}, Page, 0);
}

VOID MiMakePageable(PVOID Address)
{
    static const USHORT Protections[2][2] = {
        {PAGE_READONLY, PAGE_READWRITE},
        {PAGE_EXECUTE_READ, PAGE_EXECUTE_READWRITE},
    };
    MMPTE *Pte = MiGetPte(Address, FALSE);
    const MMPTE Value = *Pte;
    const USHORT Protection =
        Protections[MiPteAllows(Value, MmExecuteAccess)][MiPteAllows(Value, MmWriteAccess)];

    MiAddMapping((MI_MAPPING){.Pte = Pte, .Address = Address, .Protection = Protection}, NULL,
                 MiFrameOf(Value));
}

VOID MiRemoveMapping(MMPTE *Pte, MMPTE Marker, MI_MAPPING **Removed)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    MI_MAPPING *Mapping = MiMappingOf(Pte);

    MiUnlinkMapping(Mapping);
    MiExchangePte(Pte, Marker);
    if (Mapping->IsHeld) {
        MiRemoveFrameLock(Mapping->Page->Frame);
    }
    KiUnlock(&MiPagingLock, Irql);
    Mapping->Next = *Removed;
    *Removed = Mapping;
}

VOID MiDeleteMappings(MI_MAPPING *Removed)
{
    for (MI_MAPPING *Next; Removed; Removed = Next) {
        Next = Removed->Next;
        if (!Removed->Page->IsShared) {
            MiDeletePage(Removed->Page);
        }
        MiFreeToSlab(Removed);
    }
}

VOID MiProtectMapping(const MMPTE *Pte, ULONG Protection, BOOLEAN Copy)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    MI_MAPPING *Mapping = MiMappingOf(Pte);

    Mapping->Protection = MiWithCopying(Protection, Copy && Mapping->Page->IsShared);
    MiInvalidateMapping(Mapping);
    KiUnlock(&MiPagingLock, Irql);
}

ULONG MiMappingProtection(const MMPTE *Pte)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    const MI_MAPPING *Mapping = MiMappingOf(Pte);
    const ULONG Protection = Mapping ? Mapping->Protection : 0;

    KiUnlock(&MiPagingLock, Irql);
    return Protection;
}

ULONG MiMappingFrame(const MMPTE *Pte)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    const MI_MAPPING *Mapping = MiMappingOf(Pte);
    const ULONG Frame = Mapping ? Mapping->Page->Frame : 0;

    KiUnlock(&MiPagingLock, Irql);
    return Frame;
}

static NTSTATUS MiPageIn(const MI_MAPPING *Mapping, ULONG Flags)
{
    MI_PAGE *Page = Mapping->Page;
    NTSTATUS Status = STATUS_SUCCESS;

    MiBringIn(Page);
    if ((Flags & (MiLockBriefly | MiLockIfRoom)) &&
        !MiAddFrameLock(Page->Frame, (Flags & MiLockIfRoom) != 0)) {
        Status = STATUS_WORKING_SET_QUOTA;
    }
    if (!(Mapping->Protection & (PAGE_NOACCESS | PAGE_GUARD))) {
        MiMakePresent(Mapping);
    }
    MiActivatePage(Page);
    return Status;
}

NTSTATUS MiHoldMapping(const MMPTE *Pte, BOOLEAN Hold)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    MI_MAPPING *Mapping = MiMappingOf(Pte);
    NTSTATUS Status = STATUS_SUCCESS;

    if (Mapping->IsHeld == Hold) {
        Status = Hold ? STATUS_WAS_LOCKED : STATUS_NOT_LOCKED;
    } else if (Hold) {
        Status =
            MiPageIn(Mapping, MiIsSystemAddress(Mapping->Address) ? MiLockBriefly : MiLockIfRoom);
        Mapping->IsHeld = NT_SUCCESS(Status);
    } else {
        MiRemoveFrameLock(Mapping->Page->Frame);
        Mapping->IsHeld = FALSE;
    }
    KiUnlock(&MiPagingLock, Irql);
    return Status;
}

static VOID MiCopyOnWrite(MI_MAPPING *Mapping, MI_PAGE *Copy)
{
    MI_PAGE *Original = Mapping->Page;

    MiBringIn(Original);
    MiBringIn(Copy);
    RtlCopyMemory(MiFrameAddress(Copy->Frame), MiFrameAddress(Original->Frame), PAGE_SIZE);
    MiActivatePage(Original);
    MiUnlinkMapping(Mapping);
    KeFlushOtherTbs(KiAllProcessors(), KiFlushNow);

    MiLinkMapping(Mapping, Copy);
    Mapping->Protection = MiWithCopying(Mapping->Protection, FALSE);
    if (Mapping->IsHeld) {
        MiRemoveFrameLock(Original->Frame);
        MiAddFrameLock(Copy->Frame, FALSE);
    }
}

static NTSTATUS MiCheckAccess(MI_MAPPING *Mapping, MM_ACCESS Access)
{
    const ULONG Protection = Mapping->Protection;

    if (Protection & PAGE_GUARD) {
        Mapping->Protection = (USHORT)(Protection & ~(ULONG)PAGE_GUARD);
        return STATUS_GUARD_PAGE_VIOLATION;
    }
    if ((Protection & PAGE_NOACCESS) ||
        (Access == MmWriteAccess && !(Protection & (MiWritable | MiCopying))) ||
        (Access == MmExecuteAccess && !(Protection & MiExecutable))) {
        return STATUS_ACCESS_VIOLATION;
    }
    Mapping->WasExecuted |= Access == MmExecuteAccess;
    return STATUS_SUCCESS;
}

/* A copy on write uses up `*Spare`. Without one, it fails with STATUS_NO_MEMORY. */
static NTSTATUS MiResolveMapping(MI_MAPPING *Mapping, MM_ACCESS Access, ULONG Flags,
                                 MI_PAGE **Spare)
{
    const NTSTATUS Status =
        Flags & MiIgnoreProtection ? STATUS_SUCCESS : MiCheckAccess(Mapping, Access);

    if (Status != STATUS_SUCCESS) {
        return Status;
    }
    if (Access == MmWriteAccess) {
        if (Mapping->Page->IsShared && !(Mapping->Protection & MiWritable)) {
            if (!*Spare) {
                return STATUS_NO_MEMORY;
            }
            MiCopyOnWrite(Mapping, *Spare);
            *Spare = NULL;
        }
        Mapping->Page->IsModified = TRUE;
    }
    return MiPageIn(Mapping, Flags);
}

static NTSTATUS MiTryToResolve(const MMPTE *Pte, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                               PULONG Frame, MI_PAGE **Spare)
{
    const KIRQL Irql = KiLock(&MiPagingLock);
    MI_MAPPING *Mapping = MiMappingOf(Pte);
    const MMPTE Value = Pte ? *Pte : 0;
    NTSTATUS Status = STATUS_SUCCESS;

    if (Mapping) {
        Status = MiResolveMapping(Mapping, Access, Flags, Spare);
        *Frame = Mapping->Page->Frame;
    } else if (MiPteAllows(Value, Access)) {
        *Frame = MiFrameOf(MiTranslate(Value, Address));
        if (Flags & (MiLockBriefly | MiLockIfRoom)) {
            MiAddFrameLock(*Frame, FALSE);
        }
    } else {
        Status = STATUS_ACCESS_VIOLATION;
    }
    KiUnlock(&MiPagingLock, Irql);
    return Status;
}

NTSTATUS MiResolve(const MMPTE *Pte, const VOID *Address, MM_ACCESS Access, ULONG Flags,
                   PULONG Frame)
{
    MI_PAGE *Spare = NULL;
    NTSTATUS Status = MiTryToResolve(Pte, Address, Access, Flags, Frame, &Spare);

    /* A page cannot be created under the paging lock. */
    if (Status == STATUS_NO_MEMORY) {
        Spare = MiCreatePage(FALSE);
        Status = MiTryToResolve(Pte, Address, Access, Flags, Frame, &Spare);
    }
    if (Spare) {
        MiDeletePage(Spare);
    }
    return Status;
}
