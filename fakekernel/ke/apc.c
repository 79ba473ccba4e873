/* Asynchronous procedure calls. An APC with no normal routine is special. */
#include "fakekernel/ke/ke.h"

VOID NTAPI KeInitializeApc(PKAPC Apc, PKTHREAD Thread, ULONG Environment,
                           PKKERNEL_ROUTINE KernelRoutine, PKRUNDOWN_ROUTINE RundownRoutine,
                           PKNORMAL_ROUTINE NormalRoutine, KPROCESSOR_MODE Mode, PVOID Context)
{
    *Apc = (KAPC){
        .Type = ApcObject,
        .Size = sizeof(*Apc),
        .Thread = Thread,
        .KernelRoutine = KernelRoutine,
        .RundownRoutine = RundownRoutine,
        .NormalRoutine = NormalRoutine,
        .NormalContext = NormalRoutine ? Context : NULL,
        .ApcStateIndex =
            (CCHAR)(Environment == CurrentApcEnvironment ? Thread->ApcEnvironment : Environment),
        .ApcMode = (KPROCESSOR_MODE)(NormalRoutine ? Mode : KernelMode),
    };
}

VOID KiInitializeApcState(PKAPC_STATE State, PKPROCESS Process)
{
    *State = (KAPC_STATE){.Process = Process};
    InitializeListHead(&State->ApcListHead[KernelMode]);
    InitializeListHead(&State->ApcListHead[UserMode]);
}

static PKAPC KiFirstApc(const KTHREAD *Thread, KPROCESSOR_MODE Mode)
{
    const LIST_ENTRY *Queue = &KiApcState(Thread)->ApcListHead[(UCHAR)Mode];

    return IsListEmpty(Queue) ? NULL : CONTAINING_RECORD(Queue->Flink, KAPC, ApcListEntry);
}

static PKAPC KiNextKernelApc(const KTHREAD *Thread)
{
    const KAPC_STATE *State = KiApcState(Thread);

    if (Thread->GuardedRegions != 0) {
        return NULL;
    }
    FOR_EACH_ENTRY (KAPC, Apc, &State->ApcListHead[KernelMode], ApcListEntry) {
        if (!Apc->NormalRoutine) {
            return Apc;
        }
    }
    return Thread->CriticalRegions != 0 || State->KernelApcInProgress
               ? NULL
               : KiFirstApc(Thread, KernelMode);
}

BOOLEAN KiHasDeliverableApc(const KTHREAD *Thread)
{
    return KiNextKernelApc(Thread) != NULL;
}

static VOID KiAnnounceApc(PKTHREAD Thread, KPROCESSOR_MODE Mode)
{
    const KPRCB *Prcb = KiFindRunningThread(Thread);

    if (Mode != KernelMode) {
        if (Thread->Waiting && Thread->WaitMode == UserMode && Thread->Alertable) {
            KiApcState(Thread)->UserApcPending = TRUE;
            KiEndWait(Thread, STATUS_USER_APC);
        }
    } else if (Prcb) {
        KiRequestInterrupt(Prcb->Number, KiRequestApc);
    } else if (Thread->Waiting && Thread->WaitIrql == PASSIVE_LEVEL && KiNextKernelApc(Thread)) {
        KiEndWait(Thread, STATUS_KERNEL_APC);
    }
}

BOOLEAN KiInsertApc(PKAPC Apc)
{
    PKTHREAD Thread = Apc->Thread;

    if (Apc->ApcStateIndex == InsertApcEnvironment) {
        Apc->ApcStateIndex = (CCHAR)Thread->ApcEnvironment;
    }
    const UCHAR Environment = (UCHAR)Apc->ApcStateIndex;
    if (Apc->Inserted || Thread->RefusesApcs || Environment > Thread->ApcEnvironment) {
        return FALSE;
    }
    Apc->Inserted = TRUE;
    InsertTailList(&Thread->ApcStates[Environment].ApcListHead[Apc->ApcMode != KernelMode],
                   &Apc->ApcListEntry);
    if (Environment == Thread->ApcEnvironment) {
        KiAnnounceApc(Thread, Apc->ApcMode);
    }
    return TRUE;
}

BOOLEAN NTAPI KeInsertQueueApc(PKAPC Apc, PVOID Argument1, PVOID Argument2, KPRIORITY Increment)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    if (!Apc->Inserted) {
        Apc->SystemArgument1 = Argument1;
        Apc->SystemArgument2 = Argument2;
    }
    const BOOLEAN Accepted = KiInsertApc(Apc);
    KiUnlock(&KiDispatcherLock, Irql);
    return Accepted;
}

static VOID KiRemoveApc(PKAPC Apc)
{
    RemoveEntryList(&Apc->ApcListEntry);
    Apc->Inserted = FALSE;
}

BOOLEAN NTAPI KeRemoveQueueApc(PKAPC Apc)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const BOOLEAN WasQueued = Apc->Inserted;

    if (WasQueued) {
        KiRemoveApc(Apc);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return WasQueued;
}

VOID KiRequestApcIfPending(VOID)
{
    if (KiFirstApc(KeGetCurrentThread(), KernelMode)) {
        const BOOLEAN Enabled = KiDisableInterrupts(); /* so as to stay on this CPU */

        KiRequestInterrupt(KeGetCurrentPrcb()->Number, KiRequestApc);
        KiRestoreInterrupts(Enabled);
    }
}

BOOLEAN KiTakeApc(KPROCESSOR_MODE Mode, KAPC *Call)
{
    const KTHREAD *Thread = KeGetCurrentThread();
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PKAPC Apc = Mode == KernelMode ? KiNextKernelApc(Thread) : KiFirstApc(Thread, UserMode);

    if (!Apc) {
        KiUnlock(&KiDispatcherLock, Irql);
        return FALSE;
    }
    KiRemoveApc(Apc);
    *Call = *Apc; /* The kernel routine may free it. */
    KiUnlock(&KiDispatcherLock, APC_LEVEL);

    const BOOLEAN IsSpecial = Call->NormalRoutine == NULL;
    Call->KernelRoutine(Apc, &Call->NormalRoutine, &Call->NormalContext, &Call->SystemArgument1,
                        &Call->SystemArgument2);
    if (IsSpecial) {
        Call->NormalRoutine = NULL;
    }
    KiSetIrql(Irql);
    return TRUE;
}

VOID KiApcInterrupt(KIRQL Interrupted)
{
    PKAPC_STATE State = KiApcState(KeGetCurrentThread());
    KAPC Call;

    while (KiTakeApc(KernelMode, &Call)) {
        if (Call.NormalRoutine) {
            State->KernelApcInProgress = TRUE;
            KiSetIrql(PASSIVE_LEVEL);
            Call.NormalRoutine(Call.NormalContext, Call.SystemArgument1, Call.SystemArgument2);
            KiSetIrql(APC_LEVEL);
            State->KernelApcInProgress = FALSE;
        }
    }
}

VOID KeRunDownApcs(VOID)
{
    PKTHREAD Thread = KeGetCurrentThread();
    PKAPC Apc;

    KiLock(&KiDispatcherLock);
    Thread->RefusesApcs = TRUE;
    while ((Apc = KiFirstApc(Thread, UserMode)) != NULL) {
        KiRemoveApc(Apc);
        KiUnlock(&KiDispatcherLock, PASSIVE_LEVEL);
        if (Apc->RundownRoutine) {
            Apc->RundownRoutine(Apc);
        } else {
            ExFreePool(Apc);
        }
        KiLock(&KiDispatcherLock);
    }
    KiUnlock(&KiDispatcherLock, APC_LEVEL);
    KiApcInterrupt(PASSIVE_LEVEL);
    KiSetIrql(PASSIVE_LEVEL);
}

static VOID KiEnterRegion(volatile LONG *Count)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierIrqlKeApcLte2, NULL);
    ++*Count;
}

static VOID KiLeaveRegion(volatile LONG *Count)
{
    if (*Count == 0) {
        KeBugCheckEx(APC_INDEX_MISMATCH, 0, 0, 1, 0);
    }
    if (--*Count == 0) {
        KiRequestApcIfPending();
    }
}

VOID NTAPI KeEnterCriticalRegion(VOID)
{
    KiEnterRegion(&KeGetCurrentThread()->CriticalRegions);
}

VOID NTAPI KeLeaveCriticalRegion(VOID)
{
    KiLeaveRegion(&KeGetCurrentThread()->CriticalRegions);
}

VOID KiHoldThread(VOID)
{
    if (KeGetCurrentIrql() <= APC_LEVEL) {
        KeGetCurrentThread()->CriticalRegions++;
        KeGetCurrentThread()->Holds++;
    }
}

VOID KiReleaseThread(VOID)
{
    if (KeGetCurrentIrql() <= APC_LEVEL) {
        KeGetCurrentThread()->Holds--;
        KiLeaveRegion(&KeGetCurrentThread()->CriticalRegions);
    }
}

VOID NTAPI KeEnterGuardedRegion(VOID)
{
    KiEnterRegion(&KeGetCurrentThread()->GuardedRegions);
}

VOID NTAPI KeLeaveGuardedRegion(VOID)
{
    KiLeaveRegion(&KeGetCurrentThread()->GuardedRegions);
}

BOOLEAN NTAPI KeAreApcsDisabled(VOID)
{
    return KeGetCurrentThread()->CriticalRegions != 0 || KeGetCurrentThread()->GuardedRegions != 0;
}

BOOLEAN NTAPI KeAreAllApcsDisabled(VOID)
{
    return KeGetCurrentThread()->GuardedRegions != 0 || KeGetCurrentIrql() >= APC_LEVEL;
}
