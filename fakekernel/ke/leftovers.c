/* Finding what a driver has left with the kernel, in memory that is going away. */
#include "fakekernel/ke/ke.h"

/* The first parameter of TIMER_OR_DPC_INVALID. */
enum {
    LeftTimer,
    LeftDpc,
    LeftDpcRoutine,
};

static BOOLEAN KiIsWithin(const VOID *Address, const VOID *Start, SIZE_T Size)
{
    return (ULONG_PTR)Address - (ULONG_PTR)Start < Size;
}

static VOID KiCheckPart(ULONG Kind, const VOID *Part, const VOID *Start, SIZE_T Size)
{
    if (KiIsWithin(Part, Start, Size)) {
        KeBugCheckEx(TIMER_OR_DPC_INVALID, Kind, (ULONG_PTR)Part, (ULONG_PTR)Start,
                     (ULONG_PTR)Start + Size);
    }
}

/* The routine first, since it says the most. */
static VOID KiCheckDpc(const KDPC *Dpc, const VOID *Start, SIZE_T Size)
{
    KiCheckPart(LeftDpcRoutine, (PVOID)Dpc->DeferredRoutine, Start, Size);
    KiCheckPart(LeftDpc, Dpc, Start, Size);
}

static VOID KiCheckDpcQueues(PKPRCB Prcb, const VOID *Start, SIZE_T Size)
{
    const LIST_ENTRY *Queues[] = {&Prcb->DpcQueue, &Prcb->ThreadedDpcQueue};
    const KIRQL Irql = KiLockAtIrql(&Prcb->DpcLock, HIGH_LEVEL);

    for (ULONG Index = 0; Index < COUNT_OF(Queues); Index++) {
        FOR_EACH_ENTRY (KDPC, Dpc, Queues[Index], DpcListEntry) {
            KiCheckDpc(Dpc, Start, Size);
        }
    }
    KiUnlock(&Prcb->DpcLock, Irql);
}

VOID KiCheckDpcIsNotQueued(const KDPC *Dpc)
{
    for (ULONG Number = 0; Dpc->DpcData && Number < (ULONG)KeNumberProcessors; Number++) {
        if (Dpc->DpcData == KiGetPrcb(Number)) {
            KiCheckDpcQueues(KiGetPrcb(Number), Dpc, sizeof(*Dpc));
        }
    }
}

VOID KeCheckForTimer(const VOID *Start, SIZE_T Size)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    FOR_EACH_ENTRY (KTIMER, Timer, &KiTimerList, TimerListEntry) {
        if (Timer->Dpc) {
            KiCheckDpc(Timer->Dpc, Start, Size);
        }
        KiCheckPart(LeftTimer, Timer, Start, Size);
    }
    for (ULONG Number = 0; KiUnfinishedDpcs != 0 && Number < (ULONG)KeNumberProcessors; Number++) {
        KiCheckDpcQueues(KiGetPrcb(Number), Start, Size);
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

/* Windows stops in this way later, when the routine next runs. */
VOID KeCheckForRoutine(const VOID *Routine, const VOID *Start, SIZE_T Size)
{
    if (KiIsWithin(Routine, Start, Size)) {
        KeBugCheckEx(DRIVER_UNLOADED_WITHOUT_CANCELLING_PENDING_OPERATIONS, (ULONG_PTR)Routine, 0,
                     (ULONG_PTR)Routine, 0);
    }
}
