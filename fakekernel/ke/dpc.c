/* Deferred procedure calls, and the interrupt that runs them and preempts threads. */
#include "fakekernel/ke/ke.h"
#include "fakekernel/mm/mm.h"

enum {
    /* KDPC.Number is 0, or this plus the target CPU, as on Windows. */
    FirstTargetNumber = 0x500,
};

/* Queued or running, on all CPUs. */
_Atomic ULONG KiUnfinishedDpcs;

VOID NTAPI KeInitializeDpc(PRKDPC Dpc, PKDEFERRED_ROUTINE Routine, PVOID Context)
{
    *Dpc = (KDPC){
        .Type = DpcObject,
        .Importance = MediumImportance,
        .DeferredRoutine = Routine,
        .DeferredContext = Context,
    };
}

VOID NTAPI KeSetImportanceDpc(PRKDPC Dpc, KDPC_IMPORTANCE Importance)
{
    Dpc->Importance = (UCHAR)Importance;
}

VOID NTAPI KeSetTargetProcessorDpc(PRKDPC Dpc, CCHAR Number)
{
    if ((UCHAR)Number >= (UCHAR)KeNumberProcessors) {
        KeBugCheckEx(INVALID_AFFINITY_SET, (ULONG_PTR)Dpc, (UCHAR)Number, 0, 0);
    }
    Dpc->Number = (USHORT)(FirstTargetNumber + Number);
}

BOOLEAN NTAPI KeInsertQueueDpc(PRKDPC Dpc, PVOID Argument1, PVOID Argument2)
{
    const KIRQL Irql = KiSetIrql(HIGH_LEVEL);
    PKPRCB Prcb = Dpc->Number ? KiGetPrcb(Dpc->Number - FirstTargetNumber) : KeGetCurrentPrcb();

    /* DpcData names the queue that holds the DPC. Other CPUs may be inserting it into theirs. */
    KiAcquireSpinLock(&Prcb->DpcLock);
    const BOOLEAN Inserted = InterlockedCompareExchangePointer(&Dpc->DpcData, Prcb, NULL) == NULL;
    if (Inserted) {
        Dpc->SystemArgument1 = Argument1;
        Dpc->SystemArgument2 = Argument2;
        if (Dpc->Importance == HighImportance) {
            InsertHeadList(&Prcb->DpcQueue, &Dpc->DpcListEntry);
        } else {
            InsertTailList(&Prcb->DpcQueue, &Dpc->DpcListEntry);
        }
        KiUnfinishedDpcs++;
        KiRequestInterrupt(Prcb->Number, KiRequestDispatch);
    }
    KiUnlock(&Prcb->DpcLock, Irql);
    return Inserted;
}

BOOLEAN NTAPI KeRemoveQueueDpc(PRKDPC Dpc)
{
    PKPRCB Prcb = Dpc->DpcData;

    if (!Prcb) {
        return FALSE;
    }
    const KIRQL Irql = KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);
    const BOOLEAN Removed = Dpc->DpcData == Prcb;
    if (Removed) {
        RemoveEntryList(&Dpc->DpcListEntry);
        Dpc->DpcData = NULL;
        KiUnfinishedDpcs--;
    }
    KiUnlock(&Prcb->DpcLock, Irql);
    return Removed;
}

/* A thread runs on a CPU only once that CPU has emptied its queue. */
VOID NTAPI KeFlushQueuedDpcs(VOID)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, NULL);
    const KAFFINITY Original = KeSetSystemAffinityThreadEx(KiAllProcessors());

    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        KeSetSystemAffinityThreadEx(KiAffinityOf(Number));
    }
    KeRevertToUserAffinityThreadEx(Original);
}

LOGICAL NTAPI KeIsExecutingDpc(VOID)
{
    return KeGetCurrentIrql() >= DISPATCH_LEVEL && KeGetCurrentPrcb()->InDpc;
}

static VOID NTAPI KiRetireDpcList(PVOID Context)
{
    PKPRCB Prcb = Context;

    MmTrimPageableMemory();
    Prcb->InDpc = TRUE;
    KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);
    while (!IsListEmpty(&Prcb->DpcQueue)) {
        PKDPC Dpc = CONTAINING_RECORD(RemoveHeadList(&Prcb->DpcQueue), KDPC, DpcListEntry);
        const KDPC Call = *Dpc; /* Once DpcData is clear, another CPU may queue it anew. */

        Dpc->DpcData = NULL;
        KiUnlock(&Prcb->DpcLock, DISPATCH_LEVEL);
        Call.DeferredRoutine(Dpc, Call.DeferredContext, Call.SystemArgument1, Call.SystemArgument2);
        if (KeGetCurrentIrql() != DISPATCH_LEVEL) {
            KeBugCheckEx(IRQL_UNEXPECTED_VALUE, KeGetCurrentIrql() << 16 | DISPATCH_LEVEL << 8 | 2,
                         (ULONG_PTR)Call.DeferredRoutine, (ULONG_PTR)Dpc, 0);
        }
        KiUnfinishedDpcs--;
        KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);
    }
    KiUnlock(&Prcb->DpcLock, DISPATCH_LEVEL);
    Prcb->InDpc = FALSE;
}

VOID KiDpcInterrupt(KIRQL Interrupted)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    Prcb->DpcInterruptCount++;
    KiAcquireSpinLock(&KiDispatcherLock);
    KiExpireTimers();
    if (!IsListEmpty(&Prcb->DpcQueue)) {
        KiReleaseSpinLock(&KiDispatcherLock);
        KiCallOnStack(Prcb, KiRetireDpcList, Prcb->DpcStack.Base);
        KiAcquireSpinLock(&KiDispatcherLock);
    }
    const BOOLEAN QuantumIsOver = KiQueryTime() >= Prcb->QuantumEnd;
    if (Prcb->Reschedule || QuantumIsOver) {
        KiYieldIfOutranked(QuantumIsOver);
    }
    KiReleaseSpinLock(&KiDispatcherLock);
}
