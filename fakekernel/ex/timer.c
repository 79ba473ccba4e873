/* Timers as objects. One can queue an APC to the thread that set it. */
#include "fakekernel/ex/reply.h"
#include "fakekernel/ex/waitable.h"

typedef struct _ETIMER {
    KTIMER Timer;
    KDPC Dpc;
    KSPIN_LOCK Lock;
    PKTHREAD Thread; /* referenced; NULL if there is no APC to queue */
    KAPC Apc;        /* holds a reference to the timer while it is queued */
} ETIMER;

typedef struct _TIMER_BASIC_INFORMATION {
    LARGE_INTEGER RemainingTime;
    BOOLEAN TimerState;
} TIMER_BASIC_INFORMATION;

static VOID NTAPI ExpDropTimerApc(PKAPC Apc)
{
    ObDereferenceObject(CONTAINING_RECORD(Apc, ETIMER, Apc));
}

static VOID NTAPI ExpDeliverTimerApc(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context,
                                     PVOID *Argument1, PVOID *Argument2)
{
    ExpDropTimerApc(Apc);
}

/* The APC's arguments are the halves of the time at which the timer expired. */
static VOID NTAPI ExpQueueTimerApc(PKDPC Dpc, PVOID Context, PVOID Unused1, PVOID Unused2)
{
    ETIMER *Timer = Context;
    LARGE_INTEGER Now = {0};

    KeQuerySystemTime(&Now);
    const KIRQL Irql = KiLock(&Timer->Lock);
    if (Timer->Thread && ObReferenceObjectSafe(Timer) &&
        !KeInsertQueueApc(&Timer->Apc, ULongToPtr(Now.LowPart), LongToPtr(Now.HighPart),
                          IO_NO_INCREMENT)) {
        ObDereferenceObject(Timer);
    }
    KiUnlock(&Timer->Lock, Irql);
}

/* It needs the lock, and returns whether the timer was signalled. */
static BOOLEAN ExpStopTimer(ETIMER *Timer)
{
    KeCancelTimer(&Timer->Timer);
    KeRemoveQueueDpc(&Timer->Dpc);
    if (Timer->Thread) {
        if (KeRemoveQueueApc(&Timer->Apc)) {
            ExpDropTimerApc(&Timer->Apc);
        }
        ObDereferenceObjectDeferDelete(Timer->Thread);
        Timer->Thread = NULL;
    }
    return KeReadStateTimer(&Timer->Timer);
}

static BOOLEAN ExpCancelTimer(ETIMER *Timer)
{
    const KIRQL Irql = KiLock(&Timer->Lock);
    const BOOLEAN State = ExpStopTimer(Timer);

    KiUnlock(&Timer->Lock, Irql);
    return State;
}

static VOID ExpDeleteTimer(PVOID Timer)
{
    ExpCancelTimer(Timer);
    KeFlushQueuedDpcs();
}

static OBJECT_TYPE ExpTimerType =
    EX_WAITABLE_TYPE(L"Timer", EX_MODIFY_STATE, .Delete = ExpDeleteTimer, .DeleteMayWait = TRUE);

NTSTATUS NTAPI NtCreateTimer(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes,
                             TIMER_TYPE Type)
{
    if (Type != NotificationTimer && Type != SynchronizationTimer) {
        return STATUS_INVALID_PARAMETER_4;
    }
    ETIMER *Timer = ObAllocateObject(&ExpTimerType, sizeof(*Timer));
    if (Timer) {
        KeInitializeTimerEx(&Timer->Timer, Type);
        KeInitializeDpc(&Timer->Dpc, ExpQueueTimerApc, Timer);
    }
    return ObInsertForCaller(Timer, Attributes, Access, Handle);
}

NTSTATUS NTAPI NtOpenTimer(PHANDLE Handle, ACCESS_MASK Access, POBJECT_ATTRIBUTES Attributes)
{
    return ObOpenForCaller(Attributes, &ExpTimerType, Access, NULL, Handle);
}

NTSTATUS NTAPI NtSetTimer(HANDLE Handle, PLARGE_INTEGER DueTime, PTIMER_APC_ROUTINE Routine,
                          PVOID Context, BOOLEAN Resume, LONG Period, PBOOLEAN Previous)
{
    LARGE_INTEGER Due;
    ETIMER *Timer;
    NTSTATUS Status =
        Period >= 0 ? ExCopyFromCaller(&Due, DueTime, sizeof(Due)) : STATUS_INVALID_PARAMETER_6;

    if (NT_SUCCESS(Status)) {
        Status = ObReferenceForCaller(Handle, EX_MODIFY_STATE, &ExpTimerType, &Timer);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const KIRQL Irql = KiLock(&Timer->Lock);
    const BOOLEAN State = ExpStopTimer(Timer);
    if (Routine) {
        Timer->Thread = KeGetCurrentThread();
        ObReferenceObject(Timer->Thread);
        KeInitializeApc(&Timer->Apc, Timer->Thread, OriginalApcEnvironment, ExpDeliverTimerApc,
                        ExpDropTimerApc, (PVOID)Routine, ExGetPreviousMode(), Context);
    }
    KeSetTimerEx(&Timer->Timer, Due, Period, Routine ? &Timer->Dpc : NULL);
    KiUnlock(&Timer->Lock, Irql);
    ObDereferenceObject(Timer);
    return ExReturn(Resume ? STATUS_TIMER_RESUME_IGNORED : STATUS_SUCCESS, Previous, &State,
                    sizeof(State));
}

NTSTATUS NTAPI NtCancelTimer(HANDLE Handle, PBOOLEAN Current)
{
    ETIMER *Timer;
    const NTSTATUS Status = ObReferenceForCaller(Handle, EX_MODIFY_STATE, &ExpTimerType, &Timer);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const BOOLEAN State = ExpCancelTimer(Timer);
    ObDereferenceObject(Timer);
    return ExReturn(Status, Current, &State, sizeof(State));
}

static ULONG ExpDescribeTimer(PVOID Object, PVOID Buffer)
{
    PKTIMER Timer = Object;
    TIMER_BASIC_INFORMATION *Information = Buffer;
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    Information->RemainingTime.QuadPart = (LONGLONG)(Timer->DueTime.QuadPart - KiQueryTime());
    Information->TimerState = KeReadStateTimer(Timer);
    KiUnlock(&KiDispatcherLock, Irql);
    return sizeof(*Information);
}

NTSTATUS NTAPI NtQueryTimer(HANDLE Handle, ULONG Class, PVOID Buffer, ULONG Size, PULONG Needed)
{
    return ExpQueryState(Handle, &ExpTimerType, ExpDescribeTimer, Class, Buffer, Size, Needed);
}
