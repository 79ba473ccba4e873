/* Kernel-mode asynchronous procedure calls. An APC with no normal routine is special. */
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
        .ApcMode = (KPROCESSOR_MODE)(NormalRoutine ? Mode : KernelMode),
    };
}

static PKAPC KiNextApc(const KTHREAD *Thread)
{
    if (Thread->GuardedRegions != 0) {
        return NULL;
    }
    FOR_EACH_ENTRY (KAPC, Apc, &Thread->ApcQueue, ApcListEntry) {
        if (!Apc->NormalRoutine) {
            return Apc;
        }
    }
    if (IsListEmpty(&Thread->ApcQueue) || Thread->CriticalRegions != 0 || Thread->InNormalApc) {
        return NULL;
    }
    return CONTAINING_RECORD(Thread->ApcQueue.Flink, KAPC, ApcListEntry);
}

BOOLEAN KiHasDeliverableApc(const KTHREAD *Thread)
{
    return KiNextApc(Thread) != NULL;
}

/* Fails for a user-mode APC, since no thread ever goes to user mode. */
BOOLEAN NTAPI KeInsertQueueApc(PKAPC Apc, PVOID Argument1, PVOID Argument2, KPRIORITY Increment)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PKTHREAD Thread = Apc->Thread;
    const BOOLEAN Accepted =
        !Apc->Inserted && Apc->ApcMode == KernelMode && Thread->Header.SignalState == 0;

    if (Accepted) {
        const KPRCB *Prcb = KiFindRunningThread(Thread);

        Apc->SystemArgument1 = Argument1;
        Apc->SystemArgument2 = Argument2;
        Apc->Inserted = TRUE;
        InsertTailList(&Thread->ApcQueue, &Apc->ApcListEntry);
        if (Prcb) {
            KiRequestInterrupt(Prcb->Number, KiRequestApc);
        } else if (Thread->Waiting && Thread->WaitIrql == PASSIVE_LEVEL && KiNextApc(Thread)) {
            KiEndWait(Thread, STATUS_KERNEL_APC);
        }
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Accepted;
}

VOID KiRequestApcIfPending(VOID)
{
    if (!IsListEmpty(&KeGetCurrentThread()->ApcQueue)) {
        const BOOLEAN Enabled = KiDisableInterrupts(); /* so as to stay on this CPU */

        KiRequestInterrupt(KeGetCurrentPrcb()->Number, KiRequestApc);
        KiRestoreInterrupts(Enabled);
    }
}

static VOID KiDeliverApc(PKTHREAD Thread, PKAPC Apc, KAPC *Call)
{
    const BOOLEAN IsNormal = Call->NormalRoutine != NULL;

    Call->KernelRoutine(Apc, &Call->NormalRoutine, &Call->NormalContext, &Call->SystemArgument1,
                        &Call->SystemArgument2);
    if (IsNormal && Call->NormalRoutine) {
        Thread->InNormalApc = TRUE;
        KiSetIrql(PASSIVE_LEVEL);
        Call->NormalRoutine(Call->NormalContext, Call->SystemArgument1, Call->SystemArgument2);
        KiSetIrql(APC_LEVEL);
        Thread->InNormalApc = FALSE;
    }
}

VOID KiApcInterrupt(KIRQL Interrupted)
{
    PKTHREAD Thread = KeGetCurrentThread();
    PKAPC Apc;

    KiLock(&KiDispatcherLock);
    while ((Apc = KiNextApc(Thread)) != NULL) {
        KAPC Call = *Apc; /* The kernel routine may free it. */

        RemoveEntryList(&Apc->ApcListEntry);
        Apc->Inserted = FALSE;
        KiUnlock(&KiDispatcherLock, APC_LEVEL);
        KiDeliverApc(Thread, Apc, &Call);
        KiLock(&KiDispatcherLock);
    }
    KiUnlock(&KiDispatcherLock, APC_LEVEL);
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
    KeGetCurrentThread()->CriticalRegions++;
}

VOID NTAPI KeLeaveCriticalRegion(VOID)
{
    KiLeaveRegion(&KeGetCurrentThread()->CriticalRegions);
}

VOID NTAPI KeEnterGuardedRegion(VOID)
{
    KeGetCurrentThread()->GuardedRegions++;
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
