/* ExAllocateTimer's timers, which the system frees once their callback can no longer run. */
#include "fakekernel/ex/verifier.h"
#include "fakekernel/mm/verifier.h"

typedef struct _EX_TIMER {
    KTIMER Timer; /* first, since drivers wait for it */
    KDPC Dpc;
    PEXT_CALLBACK Callback;
    PVOID Context;

    KSPIN_LOCK Lock;
    BOOLEAN IsDeleted;
    _Atomic BOOLEAN AwaitsLastExpiry;
    EXT_DELETE_PARAMETERS Deletion;
    WORK_QUEUE_ITEM Reaper;
} EX_TIMER;

static VOID NTAPI ExpReapTimer(PVOID Context)
{
    EX_TIMER *Timer = Context;

    KeCancelTimer(&Timer->Timer);
    KeFlushQueuedDpcs();
    if (Timer->Deletion.DeleteCallback) {
        const KIRQL Irql = KiRaiseIrqlForDriver(DISPATCH_LEVEL);

        Timer->Deletion.DeleteCallback(Timer->Deletion.DeleteContext);
        KiSetIrql(Irql);
    }
    ExFreePool(Timer);
}

static VOID NTAPI ExpTimerExpired(PKDPC Dpc, PVOID Context, PVOID Unused1, PVOID Unused2)
{
    EX_TIMER *Timer = Context;
    const BOOLEAN IsLast = atomic_exchange(&Timer->AwaitsLastExpiry, FALSE);

    if (Timer->Callback) {
        Timer->Callback(Timer, Timer->Context);
    }
    if (IsLast) {
        ExQueueWorkItem(&Timer->Reaper, CriticalWorkQueue);
    }
}

/* Every timer here has a high resolution, and none has a reason to be late. */
PEX_TIMER NTAPI ExAllocateTimer(PEXT_CALLBACK Callback, PVOID Context, ULONG Attributes)
{
    EX_TIMER *Timer = MmShouldFailRequest(CALLER) ? NULL : MmAllocateZeroed(sizeof(*Timer), "ExTm");

    if (Timer) {
        KeInitializeTimerEx(&Timer->Timer, Attributes & EX_TIMER_NOTIFICATION
                                               ? NotificationTimer
                                               : SynchronizationTimer);
        KeInitializeDpc(&Timer->Dpc, ExpTimerExpired, Timer);
        ExInitializeWorkItem(&Timer->Reaper, ExpReapTimer, Timer);
        Timer->Callback = Callback;
        Timer->Context = Context;
        ExTrack(Callback, ExTrackedCallback);
    }
    return Timer;
}

/* The period is rounded up to milliseconds. */
BOOLEAN NTAPI ExSetTimer(PEX_TIMER Timer, LONGLONG Due, LONGLONG Period,
                         PEXT_SET_PARAMETERS Parameters)
{
    const LONGLONG Milliseconds =
        (Period + TIME_UNITS_PER_MILLISECOND - 1) / TIME_UNITS_PER_MILLISECOND;
    const KIRQL Irql = KiLock(&Timer->Lock);
    const BOOLEAN WasSet =
        !Timer->IsDeleted && KeSetTimerEx(&Timer->Timer, (LARGE_INTEGER){.QuadPart = Due},
                                          (LONG)Milliseconds, &Timer->Dpc);

    KiUnlock(&Timer->Lock, Irql);
    return WasSet;
}

BOOLEAN NTAPI ExCancelTimer(PEX_TIMER Timer, PEXT_CANCEL_PARAMETERS Parameters)
{
    const KIRQL Irql = KiLock(&Timer->Lock);
    const BOOLEAN WasSet = !Timer->IsDeleted && KeCancelTimer(&Timer->Timer);

    KiUnlock(&Timer->Lock, Irql);
    return WasSet;
}

/* A timer that is set, and not cancelled, expires once more. */
BOOLEAN NTAPI ExDeleteTimer(PEX_TIMER Timer, BOOLEAN Cancel, BOOLEAN Wait,
                            PEXT_DELETE_PARAMETERS Parameters)
{
    KiRequireIrql(PASSIVE_LEVEL, Wait ? APC_LEVEL : DISPATCH_LEVEL, VerifierWaitIrql, Timer);
    ExUntrack(Timer->Callback, ExTrackedCallback);
    if (Parameters) {
        Timer->Deletion = *Parameters;
    }
    const KIRQL Irql = KiLock(&Timer->Lock);
    const BOOLEAN WasSet = KeCancelTimer(&Timer->Timer);
    const BOOLEAN Lingers = WasSet && !Cancel && !Wait;

    Timer->IsDeleted = TRUE;
    if (Lingers) {
        const LONGLONG Left = (LONGLONG)(Timer->Timer.DueTime.QuadPart - KiQueryTime());

        Timer->AwaitsLastExpiry = TRUE;
        KeSetTimer(&Timer->Timer, (LARGE_INTEGER){.QuadPart = -max(Left, 1)}, &Timer->Dpc);
    }
    KiUnlock(&Timer->Lock, Irql);
    if (Wait) {
        ExpReapTimer(Timer);
    } else if (!Lingers) {
        ExQueueWorkItem(&Timer->Reaper, CriticalWorkQueue);
    }
    return WasSet && !Lingers;
}

/* Timers are exact, so any resolution that Windows offers is already in force. */
ULONG NTAPI ExSetTimerResolution(ULONG Desired, BOOLEAN Set)
{
    enum {
        FinestResolution = TIME_UNITS_PER_MILLISECOND / 2
    };
    return Set ? min(max(Desired, FinestResolution), TIME_UNITS_PER_TICK) : TIME_UNITS_PER_TICK;
}
