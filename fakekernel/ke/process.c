/* Which address space a CPU has loaded, and attaching a thread to another process's. */
#include "fakekernel/ke/ke.h"

/* What KeStackAttachProcess leaves in its caller's state, unless the thread was attached before. */
#define WAS_NOT_ATTACHED ((PKPROCESS)NULL)
#define NOTHING_CHANGED  ((PKPROCESS)1)

enum {
    NormalPriority = 8
};

VOID KeInitializeProcess(PKPROCESS Process)
{
    KiInitializeHeader(&Process->Header, ProcessObject, 0, 0);
    Process->BasePriority = NormalPriority;
    Process->Affinity = KiAllProcessors();
}

VOID KeInitializeSystemProcess(PKPROCESS Process)
{
    KeInitializeProcess(Process);
    Process->RootTable = KiCurrentRootTable();
    Process->ActiveProcessors = KiAllProcessors();
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        PKPRCB Prcb = KiGetPrcb(Number);

        Prcb->Process = Process;
        Prcb->IdleThread->Process = Process;
        KiApcState(Prcb->IdleThread)->Process = Process;
    }
}

VOID KiLoadProcess(PKPROCESS Process)
{
    PKPRCB Prcb = KeGetCurrentPrcb();
    PKPROCESS Previous = Prcb->Process;

    if (Process != Previous) {
        Process->ActiveProcessors |= KiAffinityOf(Prcb->Number);
        Prcb->Process = Process;
        KiLoadRootTable(Process->RootTable);
        Previous->ActiveProcessors &= ~KiAffinityOf(Prcb->Number);
    }
}

BOOLEAN NTAPI KeIsAttachedProcess(VOID)
{
    return KeGetCurrentThread()->ApcEnvironment == AttachedApcEnvironment;
}

static VOID KiMoveApcState(PKAPC_STATE To, PKAPC_STATE From)
{
    *To = *From;
    for (ULONG Mode = 0; Mode < MaximumMode; Mode++) {
        InsertTailList(&From->ApcListHead[Mode], &To->ApcListHead[Mode]);
        RemoveEntryList(&From->ApcListHead[Mode]);
    }
}

static DECLSPEC_NORETURN VOID KiRefuseAttach(PKPROCESS Process)
{
    KeBugCheckEx(INVALID_PROCESS_ATTACH_ATTEMPT, (ULONG_PTR)Process,
                 (ULONG_PTR)KeGetCurrentProcess(), KeGetCurrentThread()->ApcEnvironment,
                 KeIsExecutingDpc());
}

VOID NTAPI KeStackAttachProcess(PKPROCESS Process, PKAPC_STATE Saved)
{
    PKTHREAD Thread = KeGetCurrentThread();

    if (KeIsExecutingDpc()) {
        KiRefuseAttach(Process);
    }
    if (Process == KeGetCurrentProcess()) {
        Saved->Process = NOTHING_CHANGED;
        return;
    }
    Saved->Process = WAS_NOT_ATTACHED;

    const KIRQL Irql = KiLock(&KiDispatcherLock);
    if (KeIsAttachedProcess()) {
        KiMoveApcState(Saved, KiApcState(Thread));
    }
    KiInitializeApcState(&Thread->ApcStates[AttachedApcEnvironment], Process);
    Thread->ApcEnvironment = AttachedApcEnvironment;
    KiLoadProcess(Process);
    KiUnlock(&KiDispatcherLock, Irql);
}

/* Takes the dispatcher lock at a moment when no APC for the attached process is still to run. */
static KIRQL KiLockForDetach(const KTHREAD *Thread)
{
    KIRQL Irql = KiLock(&KiDispatcherLock);

    while (Irql == PASSIVE_LEVEL && KiHasDeliverableApc(Thread)) {
        KiRequestApcIfPending();
        KiUnlock(&KiDispatcherLock, Irql);
        Irql = KiLock(&KiDispatcherLock);
    }
    const KAPC_STATE *State = KiApcState(Thread);
    if (!KeIsAttachedProcess() || State->KernelApcInProgress ||
        !IsListEmpty(&State->ApcListHead[KernelMode]) ||
        !IsListEmpty(&State->ApcListHead[UserMode])) {
        KeBugCheck(INVALID_PROCESS_DETACH_ATTEMPT);
    }
    return Irql;
}

VOID NTAPI KeUnstackDetachProcess(PKAPC_STATE Saved)
{
    PKTHREAD Thread = KeGetCurrentThread();

    if (Saved->Process == NOTHING_CHANGED) {
        return;
    }
    const KIRQL Irql = KiLockForDetach(Thread);
    if (Saved->Process == WAS_NOT_ATTACHED) {
        Thread->ApcEnvironment = OriginalApcEnvironment;
    } else {
        KiMoveApcState(KiApcState(Thread), Saved);
    }
    KiLoadProcess(KeGetCurrentProcess());
    KiRequestApcIfPending();
    KiUnlock(&KiDispatcherLock, Irql);
}

VOID NTAPI KeAttachProcess(PKPROCESS Process)
{
    KAPC_STATE Unused;

    if (KeIsAttachedProcess() && Process != KeGetCurrentProcess()) {
        KiRefuseAttach(Process);
    }
    KeStackAttachProcess(Process, &Unused);
}

VOID NTAPI KeDetachProcess(VOID)
{
    if (KeIsAttachedProcess()) {
        KeUnstackDetachProcess(&(KAPC_STATE){.Process = WAS_NOT_ATTACHED});
    }
}
