/* Locking the pages of an MDL. */
#include "fakekernel/mm/mdl.h"

/* An MDL that has a process's pages locked. */
typedef struct _MI_LOCKED_MDL {
    LIST_ENTRY Links;
    const MDL *Mdl;
    const VOID *Caller;
    ULONG Pages;
} MI_LOCKED_MDL;

enum {
    UnlockedByAnotherMdl = 0x01 /* for PROCESS_HAS_LOCKED_PAGES */
};

static KSPIN_LOCK MiLockedMdlLock;

static VOID MiUnlockMdlFrames(const MDL *Mdl, ULONG Count)
{
    for (ULONG Page = 0; Page < Count; Page++) {
        MiUnlockFrame((ULONG)MmGetMdlPfnArray(Mdl)[Page]);
    }
}

static BOOLEAN MiRememberLock(MM_SPACE *Space, const MDL *Mdl, const VOID *Caller)
{
    MI_LOCKED_MDL *Record = MiAllocateFromSlab(sizeof(*Record));

    if (Record) {
        *Record = (MI_LOCKED_MDL){.Mdl = Mdl, .Caller = Caller, .Pages = MiMdlPages(Mdl)};

        const KIRQL Irql = KiLock(&MiLockedMdlLock);
        InsertTailList(&Space->LockedMdls, &Record->Links);
        KiUnlock(&MiLockedMdlLock, Irql);
    }
    return Record != NULL;
}

static VOID MiForgetLock(const MM_SPACE *Space, const MDL *Mdl)
{
    const KIRQL Irql = KiLock(&MiLockedMdlLock);

    FOR_EACH_ENTRY (MI_LOCKED_MDL, Record, &Space->LockedMdls, Links) {
        if (Record->Mdl == Mdl) {
            RemoveEntryList(&Record->Links);
            KiUnlock(&MiLockedMdlLock, Irql);
            MiFreeToSlab(Record);
            return;
        }
    }
    KeBugCheckEx(PROCESS_HAS_LOCKED_PAGES, UnlockedByAnotherMdl, (ULONG_PTR)Mdl, 0, 0);
}

/* Where a driver made the call, the bugcheck says where, as with Windows' TrackLockedPages. */
VOID MiCheckForLockedPages(const MM_SPACE *Space)
{
    SIZE_T Pages = 0;

    FOR_EACH_ENTRY (MI_LOCKED_MDL, Record, &Space->LockedMdls, Links) {
        if (MmFindImage(Record->Caller) != MmKernelImage()) {
            KeBugCheckEx(DRIVER_LEFT_LOCKED_PAGES_IN_PROCESS, (ULONG_PTR)Record->Caller, 0,
                         (ULONG_PTR)Record->Mdl, Record->Pages);
        }
        Pages += Record->Pages;
    }
    if (Pages != 0) {
        KeBugCheckEx(PROCESS_HAS_LOCKED_PAGES, 0, (ULONG_PTR)Space->Process, Pages, 0);
    }
}

static NTSTATUS MiLockPage(PEPROCESS Process, const UCHAR *Address, MM_ACCESS Access, PULONG Frame)
{
    /* These stop the system as they would for the caller: a bad address, or paging when raised. */
    if (KeGetCurrentIrql() >= DISPATCH_LEVEL ||
        (MiIsSystemAddress(Address) && !(MiReadPte(Address) & PTE_PAGEABLE))) {
        if (!MmIsAddressValid((PVOID)Address)) {
            (VOID) * (const volatile UCHAR *)Address;
        }
    }
    return MiTouch(Process, Address, Access, MiLockIfRoom, Frame);
}

static VOID MiProbeAndLock(PMDL Mdl, PEPROCESS Process, KPROCESSOR_MODE Mode,
                           LOCK_OPERATION Operation, const VOID *Caller)
{
    const MM_ACCESS Access = Operation == IoReadAccess ? MmReadAccess : MmWriteAccess;
    const BOOLEAN IsUser = !MiIsSystemAddress(Mdl->StartVa);
    NTSTATUS Status = STATUS_SUCCESS;
    ULONG Locked = 0;
    ULONG Frame;

    if (Mode != KernelMode || IsUser) {
        ProbeForRead(MmGetMdlVirtualAddress(Mdl), Mdl->ByteCount, 1);
    }
    for (; Locked < MiMdlPages(Mdl); Locked++) {
        const UCHAR *Page = (PUCHAR)Mdl->StartVa + (SIZE_T)Locked * PAGE_SIZE;

        Status = MiLockPage(Process, Page, Access, &Frame);
        if (!NT_SUCCESS(Status)) {
            break;
        }
        MmGetMdlPfnArray(Mdl)[Locked] = Frame;
    }
    if (NT_SUCCESS(Status) && IsUser && !MiRememberLock(MiSpaceOf(Process), Mdl, Caller)) {
        Status = STATUS_INSUFFICIENT_RESOURCES;
    }
    if (!NT_SUCCESS(Status)) {
        MiUnlockMdlFrames(Mdl, Locked);
        ExRaiseStatus(Status);
    }
    Mdl->Process = IsUser ? Process : NULL;
    Mdl->MdlFlags |= MDL_PAGES_LOCKED | (Access == MmWriteAccess ? MDL_WRITE_OPERATION : 0);
}

static VOID MiCheckUnlocked(const MDL *Mdl, ULONG Violation)
{
    const ULONG Wrong = Mdl->MdlFlags & (MDL_PAGES_LOCKED | MDL_MAPPED_TO_SYSTEM_VA |
                                         MDL_SOURCE_IS_NONPAGED_POOL | MDL_PARTIAL);
    if (Wrong != 0) {
        MiMdlViolation(Violation, Mdl, Wrong);
    }
}

VOID NTAPI MmProbeAndLockPages(PMDL Mdl, KPROCESSOR_MODE Mode, LOCK_OPERATION Operation)
{
    MiRequireIrql(DISPATCH_LEVEL, VerifierLockPagesIrql, (ULONG_PTR)Mdl, (ULONG_PTR)Mode);
    MiCheckUnlocked(Mdl, VerifierLockWithWrongFlags);
    MiProbeAndLock(Mdl, PsGetCurrentProcess(), Mode, Operation, CALLER);
}

VOID NTAPI MmProbeAndLockProcessPages(PMDL Mdl, PEPROCESS Process, KPROCESSOR_MODE Mode,
                                      LOCK_OPERATION Operation)
{
    MiRequireIrql(DISPATCH_LEVEL, VerifierLockProcessPagesIrql, (ULONG_PTR)Mdl, (ULONG_PTR)Process);
    MiCheckUnlocked(Mdl, VerifierLockProcessWithWrongFlags);
    MiProbeAndLock(Mdl, Process, Mode, Operation, CALLER);
}

VOID NTAPI MmUnlockPages(PMDL Mdl)
{
    MiRequireIrql(DISPATCH_LEVEL, VerifierUnlockPagesIrql, (ULONG_PTR)Mdl, 0);
    if (Mdl->MdlFlags & MDL_PARTIAL) {
        MiMdlViolation(VerifierUnlockOfPartial, Mdl, MDL_PARTIAL);
    }
    if (Mdl->MdlFlags & MDL_SOURCE_IS_NONPAGED_POOL) {
        MiMdlViolation(VerifierUnlockOfNonPaged, Mdl, 0);
    }
    if (!(Mdl->MdlFlags & MDL_PAGES_LOCKED)) {
        MiMdlViolation(VerifierUnlockOfUnlocked, Mdl, 0);
    }
    if (Mdl->MdlFlags & MDL_MAPPED_TO_SYSTEM_VA) {
        MmUnmapLockedPages(Mdl->MappedSystemVa, Mdl);
    }
    if (Mdl->Process) {
        MiForgetLock(MiSpaceOf(Mdl->Process), Mdl);
    }
    MiUnlockMdlFrames(Mdl, MiMdlPages(Mdl));
    Mdl->MdlFlags &= ~(MDL_PAGES_LOCKED | MDL_WRITE_OPERATION);
}
