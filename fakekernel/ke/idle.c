/* The idle loop, which also notices when the whole system has gone quiet. */
#include "fakekernel/ke/tlb.h"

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

/*
 * A periodic timer would hide a deadlock until the budget ran out. A few long sleeps are no
 * deadlock.
 */
static VOID KiCheckForEndlessWait(VOID)
{
    enum {
        Minutes = 10,
        Wakeups = 1000,
    };
    static ULONG64 WaitStart;
    static ULONG WakeupsSince;
    const KTHREAD *First = CONTAINING_RECORD(KiThreadList.Flink, KTHREAD, ThreadListEntry);

    WakeupsSince = First->WaitStart == WaitStart ? WakeupsSince + 1 : 0;
    WaitStart = First->WaitStart;
    if (WakeupsSince >= Wakeups && !First->Timeout.Header.Inserted && !KiQuietTimer &&
        KiQueryTime() - WaitStart >= Minutes * 60ULL * TIME_UNITS_PER_SECOND) {
        KiStopSystem(NOTICE_ONLY_TIMERS_RUN, Minutes);
    }
}

/* No device interrupts this machine, so when every CPU is idle only a timer can start anything. */
static VOID KiCheckForQuiet(VOID)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    /* Before the first thread starts, the system is still booting. */
    if (KiUnfinishedDpcs == 0 && KiNoThreadCanRun() && !IsListEmpty(&KiThreadList)) {
        PKTIMER Next = KiNextTimer();

        if (!Next || Next->DueTime.QuadPart == TIME_NEVER) {
            KiStopSystem(NOTICE_ALL_THREADS_WAIT, 0);
        }
        KiCheckForEndlessWait();
        if (Next == KiQuietTimer) {
            KiRemoveTimer(Next);
            KiInsertTimer(Next, 0);
        }
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

/*
 * The idle thread is preempted from KiDpcInterrupt, but only where it halts. As on Windows, its
 * calls run at DISPATCH_LEVEL, which a driver that removes hooks relies on.
 */
VOID KiIdleLoop(VOID)
{
    for (;;) {
        KiSetIrql(DISPATCH_LEVEL);
        KiRestoreInterrupts(TRUE);
        KiCheckForQuiet();
        KiDisableInterrupts();
        KiSetIrql(PASSIVE_LEVEL);
        KiMarkTbIdle();
        KiWaitForInterrupt();
        KiDisableInterrupts();
    }
}
