/* Choosing which thread runs. Every function here needs the dispatcher lock. */
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/ke/ke.h"

#define QUANTUM (2ULL * TIME_UNITS_PER_TICK)

KSPIN_LOCK KiDispatcherLock;

/* By falling priority; equals in the order in which they became ready. */
static STATIC_LIST(KiReadyList);

static BOOLEAN KiIsIdle(const KPRCB *Prcb)
{
    return Prcb->CurrentThread == Prcb->IdleThread;
}

static VOID KiRequestReschedule(PKPRCB Prcb)
{
    Prcb->Reschedule = TRUE;
    KiRequestInterrupt(Prcb->Number, KiRequestDispatch);
}

/* Interrupts the CPU with the least important thread that this one outranks, if there is one. */
static VOID KiFindProcessorFor(const KTHREAD *Thread)
{
    KPRIORITY Lowest = Thread->Priority;
    PKPRCB Victim = NULL;

    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        PKPRCB Prcb = KiGetPrcb(Number);

        if ((Thread->Affinity & KiAffinityOf(Number)) && !Prcb->Reschedule &&
            Prcb->CurrentThread->Priority < Lowest) {
            Lowest = Prcb->CurrentThread->Priority;
            Victim = Prcb;
        }
    }
    if (Victim) {
        KiRequestReschedule(Victim);
    }
}

static VOID KiEnqueueThread(PKTHREAD Thread, BOOLEAN AheadOfEquals)
{
    PLIST_ENTRY Successor = &KiReadyList;

    FOR_EACH_ENTRY (KTHREAD, Other, &KiReadyList, ReadyListEntry) {
        if (Other->Priority < Thread->Priority + AheadOfEquals) {
            Successor = &Other->ReadyListEntry;
            break;
        }
    }
    InsertTailList(Successor, &Thread->ReadyListEntry);
}

VOID KiReadyThread(PKTHREAD Thread)
{
    IptNoteEvent(PT_AT_READY_THREAD);
    KiEnqueueThread(Thread, FALSE);
    KiFindProcessorFor(Thread);
}

static PKTHREAD KiBestThreadFor(const KPRCB *Prcb)
{
    FOR_EACH_ENTRY (KTHREAD, Thread, &KiReadyList, ReadyListEntry) {
        if (Thread->Affinity & KiAffinityOf(Prcb->Number)) {
            return Thread;
        }
    }
    return Prcb->IdleThread;
}

/* This CPU may have been called on for a thread that it did not take, so offer those to others. */
static VOID KiPlaceReadyThreads(PKPRCB Prcb)
{
    if (KeNumberProcessors > 1) {
        Prcb->Reschedule = TRUE; /* keeps this CPU out of the choice */
        FOR_EACH_ENTRY (KTHREAD, Thread, &KiReadyList, ReadyListEntry) {
            KiFindProcessorFor(Thread);
        }
    }
    Prcb->Reschedule = FALSE;
}

/* The current thread has been put where it belongs: on the ready list, in a wait, or nowhere. */
VOID KiSwitchThread(VOID)
{
    PKPRCB Prcb = KeGetCurrentPrcb();
    PKTHREAD Current = Prcb->CurrentThread;
    PKTHREAD Next = KiBestThreadFor(Prcb);
    const ULONG64 Now = KiQueryTime();

    if (Next != Prcb->IdleThread) {
        RemoveEntryList(&Next->ReadyListEntry);
        Next->ReadyListEntry.Flink = NULL;
        Prcb->QuantumEnd = Now + QUANTUM;
        KiRequestClockBy(Now + TIME_UNITS_PER_TICK);
    }
    KiPlaceReadyThreads(Prcb);
    if (Next != Current) {
        Current->RunTime += Now - Prcb->SwitchTime;
        Prcb->SwitchTime = Now;
        Next->ContextSwitches++;
        if (IptIsInUse) {
            IptSwitchThread(Next);
        }
        KiLoadProcess(KiApcState(Next)->Process);
        KiLoadUserState(Next);
        SwapContext(&Current->SavedStack, Next->SavedStack, Next);
        KiRequestApcIfPending();
    }
}

VOID KiYieldIfOutranked(BOOLEAN ToEquals)
{
    PKPRCB Prcb = KeGetCurrentPrcb();
    PKTHREAD Current = Prcb->CurrentThread;

    if (KiIsIdle(Prcb)) {
        KiSwitchThread();
    } else if (!(Current->Affinity & KiAffinityOf(Prcb->Number)) ||
               KiBestThreadFor(Prcb)->Priority + ToEquals > Current->Priority) {
        KiEnqueueThread(Current, !ToEquals);
        KiSwitchThread();
    } else {
        KiPlaceReadyThreads(Prcb);
    }
}

PKPRCB KiFindRunningThread(const KTHREAD *Thread)
{
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        if (KiGetPrcb(Number)->CurrentThread == Thread) {
            return KiGetPrcb(Number);
        }
    }
    return NULL;
}

/* The thread's priority or affinity has changed. */
VOID KiReconsiderThread(PKTHREAD Thread)
{
    PKPRCB Prcb = KiFindRunningThread(Thread);

    if (Prcb) {
        KiRequestReschedule(Prcb);
    } else if (Thread->ReadyListEntry.Flink) {
        RemoveEntryList(&Thread->ReadyListEntry);
        KiReadyThread(Thread);
    }
}

BOOLEAN KiNoThreadCanRun(VOID)
{
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        if (!KiIsIdle(KiGetPrcb(Number))) {
            return FALSE;
        }
    }
    return IsListEmpty(&KiReadyList);
}
