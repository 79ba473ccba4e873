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
    KiCheckDpcIsNotQueued(Dpc);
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

NTSTATUS NTAPI KeSetTargetProcessorDpcEx(PKDPC Dpc, PPROCESSOR_NUMBER Processor)
{
    const ULONG Index = KeGetProcessorIndexFromNumber(Processor);

    if (Index == INVALID_PROCESSOR_INDEX) {
        return STATUS_INVALID_PARAMETER;
    }
    KeSetTargetProcessorDpc(Dpc, (CCHAR)Index);
    return STATUS_SUCCESS;
}

BOOLEAN NTAPI KeInsertQueueDpc(PRKDPC Dpc, PVOID Argument1, PVOID Argument2)
{
    const KIRQL Irql = KiSetIrql(HIGH_LEVEL);
    PKPRCB Prcb = Dpc->Number ? KiGetPrcb(Dpc->Number - FirstTargetNumber) : KeGetCurrentPrcb();

    /* DpcData names the queue that holds the DPC. Other CPUs may be inserting it into theirs. */
    KiAcquireSpinLock(&Prcb->DpcLock);
    const BOOLEAN Inserted = InterlockedCompareExchangePointer(&Dpc->DpcData, Prcb, NULL) == NULL;
    if (Inserted) {
        const BOOLEAN IsThreaded = Dpc->Type == ThreadedDpcObject && Prcb->HasDpcThread;
        PLIST_ENTRY Queue = IsThreaded ? &Prcb->ThreadedDpcQueue : &Prcb->DpcQueue;

        Dpc->SystemArgument1 = Argument1;
        Dpc->SystemArgument2 = Argument2;
        if (Dpc->Importance == HighImportance) {
            InsertHeadList(Queue, &Dpc->DpcListEntry);
        } else {
            InsertTailList(Queue, &Dpc->DpcListEntry);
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

BOOLEAN NTAPI KeRemoveQueueDpcEx(PRKDPC Dpc, BOOLEAN WaitIfActive)
{
    const BOOLEAN Removed = KeRemoveQueueDpc(Dpc);

    if (WaitIfActive) {
        KeFlushQueuedDpcs();
    }
    return Removed;
}

/* An ordinary thread runs on a CPU only once that CPU has emptied its queues. */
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

VOID KiRunDpcs(PKPRCB Prcb, PLIST_ENTRY Queue)
{
    enum {
        ChangedByDpc = 2 /* in the low byte of the bugcheck's first parameter */
    };
    const KIRQL Irql = KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);

    while (!IsListEmpty(Queue)) {
        PKDPC Dpc = CONTAINING_RECORD(RemoveHeadList(Queue), KDPC, DpcListEntry);
        const KDPC Call = *Dpc; /* Once DpcData is clear, another CPU may queue it anew. */

        Dpc->DpcData = NULL;
        KiUnlock(&Prcb->DpcLock, Irql);
        Call.DeferredRoutine(Dpc, Call.DeferredContext, Call.SystemArgument1, Call.SystemArgument2);
        if (KeGetCurrentIrql() != Irql) {
            KeBugCheckEx(IRQL_UNEXPECTED_VALUE, KeGetCurrentIrql() << 16 | Irql << 8 | ChangedByDpc,
                         (ULONG_PTR)Call.DeferredRoutine, (ULONG_PTR)Dpc, 0);
        }
        KiUnfinishedDpcs--;
        KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);
    }
    KiUnlock(&Prcb->DpcLock, Irql);
}

static VOID NTAPI KiRetireDpcList(PVOID Context)
{
    PKPRCB Prcb = Context;

    KiRequestClockBy(KiQueryTime() + TIME_UNITS_PER_TICK); /* An idle CPU was not ticking. */
    MmTrimPageableMemory();
    Prcb->InDpc = TRUE;
    KiRunDpcs(Prcb, &Prcb->DpcQueue);
    Prcb->InDpc = FALSE;
}

VOID KiDpcInterrupt(KIRQL Interrupted)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    if (Prcb->MustTrim) {
        Prcb->MustTrim = FALSE;
        MmTrimSomePages(KiReadTimeStamp());
    }
    KiAcquireSpinLock(&KiDispatcherLock);
    KiExpireTimers();
    if (!IsListEmpty(&Prcb->DpcQueue)) {
        KiReleaseSpinLock(&KiDispatcherLock);
        KiCallOnStack(Prcb, KiRetireDpcList, Prcb->DpcStack.Base);
        KiAcquireSpinLock(&KiDispatcherLock);
    }
    if (!IsListEmpty(&Prcb->ThreadedDpcQueue)) {
        Prcb->ThreadedDpcQueued.Header.SignalState = 1;
        KiWakeWaiters(&Prcb->ThreadedDpcQueued.Header);
    }
    const BOOLEAN QuantumIsOver =
        atomic_exchange(&Prcb->MustYield, FALSE) || KiQueryTime() >= Prcb->QuantumEnd;
    if (Prcb->Reschedule || QuantumIsOver) {
        KiYieldIfOutranked(QuantumIsOver);
    }
    KiReleaseSpinLock(&KiDispatcherLock);
}
