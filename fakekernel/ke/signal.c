/*
 * Events and semaphores.
 *
 * `Wait` promises that a wait follows at once, and lets Windows skip a reschedule. It is a hint.
 */
#include "fakekernel/ke/ke.h"

VOID NTAPI KeInitializeEvent(PRKEVENT Event, EVENT_TYPE Type, BOOLEAN State)
{
    KiInitializeHeader(&Event->Header,
                       Type == NotificationEvent ? EventNotificationObject
                                                 : EventSynchronizationObject,
                       sizeof(*Event), State != FALSE);
}

static LONG KiSignalEvent(PRKEVENT Event, BOOLEAN StaysSignalled)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierSetEventIrql, Event);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = Event->Header.SignalState;

    Event->Header.SignalState = 1;
    KiWakeWaiters(&Event->Header);
    if (!StaysSignalled) {
        Event->Header.SignalState = 0;
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

LONG NTAPI KeSetEvent(PRKEVENT Event, KPRIORITY Increment, BOOLEAN Wait)
{
    return KiSignalEvent(Event, TRUE);
}

LONG NTAPI KePulseEvent(PRKEVENT Event, KPRIORITY Increment, BOOLEAN Wait)
{
    return KiSignalEvent(Event, FALSE);
}

LONG NTAPI KeResetEvent(PRKEVENT Event)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierIrqlKeDispatchLte, Event);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = Event->Header.SignalState;

    Event->Header.SignalState = 0;
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

VOID NTAPI KeClearEvent(PRKEVENT Event)
{
    KeResetEvent(Event);
}

LONG NTAPI KeReadStateEvent(PRKEVENT Event)
{
    return Event->Header.SignalState;
}

VOID NTAPI KeInitializeSemaphore(PRKSEMAPHORE Semaphore, LONG Count, LONG Limit)
{
    KiInitializeHeader(&Semaphore->Header, SemaphoreObject, sizeof(*Semaphore), Count);
    Semaphore->Limit = Limit;
}

LONG NTAPI KeReleaseSemaphore(PRKSEMAPHORE Semaphore, KPRIORITY Increment, LONG Adjustment,
                              BOOLEAN Wait)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierIrqlKeDispatchLte, Semaphore);
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = Semaphore->Header.SignalState;

    if (Adjustment < 0 || Adjustment > Semaphore->Limit - Previous) {
        KiUnlock(&KiDispatcherLock, Irql);
        ExRaiseStatus(STATUS_SEMAPHORE_LIMIT_EXCEEDED);
    }
    Semaphore->Header.SignalState += Adjustment;
    KiWakeWaiters(&Semaphore->Header);
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

LONG NTAPI KeReadStateSemaphore(PRKSEMAPHORE Semaphore)
{
    return Semaphore->Header.SignalState;
}
