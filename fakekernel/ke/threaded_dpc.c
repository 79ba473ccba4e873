/*
 * Threaded DPCs. Each CPU's thread starts when a driver first initializes one at PASSIVE_LEVEL. A
 * CPU without it runs them as ordinary DPCs, as Windows may.
 */
#include "fakekernel/ps/ps.h"

static VOID NTAPI KiDpcThread(PVOID Context)
{
    PKPRCB Prcb = Context;

    for (;;) {
        KeWaitForSingleObject(&Prcb->ThreadedDpcQueued, Executive, KernelMode, FALSE, NULL);
        KiRunDpcs(Prcb, &Prcb->ThreadedDpcQueue);
    }
}

static VOID KiStartDpcThreads(VOID)
{
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        PKPRCB Prcb = KiGetPrcb(Number);
        PKTHREAD Thread;

        if (NT_SUCCESS(PsStartThread(KiDpcThread, Prcb, &Thread))) {
            KeSetAffinityThread(Thread, KiAffinityOf(Number));
            KeSetPriorityThread(Thread, HIGH_PRIORITY);
            ObDereferenceObject(Thread);
            Prcb->HasDpcThread = TRUE;
        }
    }
}

VOID NTAPI KeInitializeThreadedDpc(PRKDPC Dpc, PKDEFERRED_ROUTINE Routine, PVOID Context)
{
    static atomic_flag Started;

    KeInitializeDpc(Dpc, Routine, Context);
    Dpc->Type = ThreadedDpcObject;
    if (KeGetCurrentIrql() == PASSIVE_LEVEL && !atomic_flag_test_and_set(&Started)) {
        KiStartDpcThreads();
    }
}
