/* The idle loop, which also notices when the whole system has gone quiet. */
#include "fakekernel/ke/ke.h"

static PKTIMER KiQuietTimer;

VOID KeWaitForQuiet(ULONG64 Duration)
{
    KTIMER Timer;

    KeInitializeTimer(&Timer);
    KeSetTimer(&Timer, (LARGE_INTEGER){.QuadPart = -(LONGLONG)Duration}, NULL);
    KiQuietTimer = &Timer;
    KeWaitForSingleObject(&Timer, Executive, KernelMode, FALSE, NULL);
    KiQuietTimer = NULL;
}

/* No device interrupts this machine, so when every CPU is idle only a timer can start anything. */
static VOID KiCheckForQuiet(VOID)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    /* Before the first thread starts, the system is still booting. */
    if (KiUnfinishedDpcs == 0 && KiNoThreadCanRun() && !IsListEmpty(&KiThreadList)) {
        PKTIMER Next = KiNextTimer();

        if (!Next) {
            KiStopSystem(NOTICE_ALL_THREADS_WAIT, 0);
        }
        if (Next == KiQuietTimer) {
            KiRemoveTimer(Next);
            KiInsertTimer(Next, 0);
        }
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

/* The idle thread is preempted like any other, from KiDpcInterrupt. */
VOID KiIdleLoop(VOID)
{
    const KPRCB *Prcb = KeGetCurrentPrcb();

    KiSetIrql(PASSIVE_LEVEL);
    for (;;) {
        const ULONG InterruptCount = Prcb->DpcInterruptCount;

        KiCheckForQuiet();
        KiDisableInterrupts();
        if (InterruptCount == Prcb->DpcInterruptCount) {
            KiWaitForInterrupt();
        } else {
            KiRestoreInterrupts(TRUE); /* Something ran since the check. Look again. */
        }
    }
}
