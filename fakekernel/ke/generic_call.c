/* Running a DPC on every CPU. */
#include "fakekernel/ke/ke.h"

typedef struct _KCALL_BARRIER {
    _Atomic ULONG Arrivals; /* over all rounds */
} KCALL_BARRIER;

/* The routine's last two arguments are for KeSignalCallDpcDone and KeSignalCallDpcSynchronize. */
VOID NTAPI KeGenericCallDpc(PKDEFERRED_ROUTINE Routine, PVOID Context)
{
    /*
     * Two calls must reach every CPU in the same order, or each would wait at the other's barrier.
     */
    static KSPIN_LOCK OrderLock;
    KDPC Dpcs[BOOT_MAX_CPUS];
    _Atomic ULONG Unfinished = (ULONG)KeNumberProcessors;
    KCALL_BARRIER Barrier = {0};

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, NULL);
    const KIRQL Irql = KiLock(&OrderLock);
    for (CCHAR Number = 0; Number < KeNumberProcessors; Number++) {
        PKDPC Dpc = &Dpcs[(UCHAR)Number];

        KeInitializeDpc(Dpc, Routine, Context);
        KeSetTargetProcessorDpc(Dpc, Number);
        KeInsertQueueDpc(Dpc, (PVOID)&Unfinished, &Barrier);
    }
    KiUnlock(&OrderLock, Irql);
    while (Unfinished != 0) {
        KiPause();
    }
}

VOID NTAPI KeSignalCallDpcDone(PVOID Unfinished)
{
    --*(_Atomic ULONG *)Unfinished;
}

/* Returns once every CPU has called it: TRUE on the last to arrive. */
LOGICAL NTAPI KeSignalCallDpcSynchronize(PVOID Context)
{
    KCALL_BARRIER *Barrier = Context;
    const ULONG Count = (ULONG)KeNumberProcessors;
    const ULONG Ticket = Barrier->Arrivals++;
    const ULONG RoundEnd = Ticket - Ticket % Count + Count;

    while (Barrier->Arrivals < RoundEnd) {
        KiPause();
    }
    return Ticket + 1 == RoundEnd;
}
