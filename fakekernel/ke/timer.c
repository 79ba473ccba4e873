/* Timers. The CPU that sets the earliest one arms its clock, and any CPU may expire it. */
#include "fakekernel/ke/ke.h"

/* By rising due time. */
STATIC_LIST(KiTimerList);

PKTIMER KiNextTimer(VOID)
{
    return IsListEmpty(&KiTimerList) ? NULL
                                     : CONTAINING_RECORD(KiTimerList.Flink, KTIMER, TimerListEntry);
}

VOID KiInsertTimer(PKTIMER Timer, ULONG64 Due)
{
    PLIST_ENTRY Before = KiTimerList.Blink;

    while (Before != &KiTimerList &&
           CONTAINING_RECORD(Before, KTIMER, TimerListEntry)->DueTime.QuadPart > Due) {
        Before = Before->Blink;
    }
    Timer->DueTime.QuadPart = Due;
    Timer->Header.SignalState = 0;
    Timer->Header.Inserted = TRUE;
    InsertHeadList(Before, &Timer->TimerListEntry);
    KiRequestClockBy(Due);
}

BOOLEAN KiRemoveTimer(PKTIMER Timer)
{
    if (!Timer->Header.Inserted) {
        return FALSE;
    }
    Timer->Header.Inserted = FALSE;
    RemoveEntryList(&Timer->TimerListEntry);
    return TRUE;
}

/* Lateness does not add up, and periods that were missed are not made up for. */
static ULONG64 KiNextPeriod(const KTIMER *Timer, ULONG64 Now)
{
    const ULONG64 Period = (ULONG64)Timer->Period * TIME_UNITS_PER_MILLISECOND;
    const ULONG64 Due = Timer->DueTime.QuadPart + Period;

    return Due > Now ? Due : Now + Period;
}

VOID KiExpireTimers(VOID)
{
    const ULONG64 Now = KiQueryTime();
    PKTIMER Timer;

    while ((Timer = KiNextTimer()) != NULL && Timer->DueTime.QuadPart <= Now) {
        KiPublishTimeBy(Timer->DueTime.QuadPart);
        KiRemoveTimer(Timer);
        if (Timer->Period != 0) {
            KiInsertTimer(Timer, KiNextPeriod(Timer, Now));
        }
        Timer->Header.SignalState = 1;
        KiWakeWaiters(&Timer->Header);
        /* Last, since the DPC may run on another CPU at once, and free the timer. */
        if (Timer->Dpc) {
            KeInsertQueueDpc(Timer->Dpc, NULL, NULL);
        }
    }
    if (Timer) {
        KiRequestClockBy(Timer->DueTime.QuadPart);
    }
}

VOID NTAPI KeInitializeTimerEx(PKTIMER Timer, TIMER_TYPE Type)
{
    /* The flag may be junk, so only the list can tell. */
    if (Timer->Header.Inserted && KeGetCurrentIrql() <= DISPATCH_LEVEL) {
        KeCheckForTimer(Timer, sizeof(*Timer));
    }
    *Timer = (KTIMER){0};
    KiInitializeHeader(&Timer->Header,
                       Type == NotificationTimer ? TimerNotificationObject
                                                 : TimerSynchronizationObject,
                       sizeof(*Timer), 0);
}

VOID NTAPI KeInitializeTimer(PKTIMER Timer)
{
    KeInitializeTimerEx(Timer, NotificationTimer);
}

BOOLEAN NTAPI KeSetTimerEx(PKTIMER Timer, LARGE_INTEGER DueTime, LONG Period, PKDPC Dpc)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierIrqlKeDispatchLte, Timer);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const BOOLEAN WasSet = KiRemoveTimer(Timer);

    Timer->Period = (ULONG)Period;
    Timer->Dpc = Dpc;
    KiInsertTimer(Timer, KiDueTime(DueTime));
    KiUnlock(&KiDispatcherLock, Irql);
    return WasSet;
}

BOOLEAN NTAPI KeSetTimer(PKTIMER Timer, LARGE_INTEGER DueTime, PKDPC Dpc)
{
    return KeSetTimerEx(Timer, DueTime, 0, Dpc);
}

/* The timer may be late by `Tolerance`, and here it never is. */
BOOLEAN NTAPI KeSetCoalescableTimer(PKTIMER Timer, LARGE_INTEGER DueTime, ULONG Period,
                                    ULONG Tolerance, PKDPC Dpc)
{
    return KeSetTimerEx(Timer, DueTime, (LONG)Period, Dpc);
}

BOOLEAN NTAPI KeCancelTimer(PKTIMER Timer)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierIrqlKeDispatchLte, Timer);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const BOOLEAN WasSet = KiRemoveTimer(Timer);

    KiUnlock(&KiDispatcherLock, Irql);
    return WasSet;
}

BOOLEAN NTAPI KeReadStateTimer(PKTIMER Timer)
{
    return Timer->Header.SignalState != 0;
}
