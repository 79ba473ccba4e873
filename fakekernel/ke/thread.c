/* A thread's start and end, its priority and its run time. */
#include "fakekernel/ke/ke.h"

STATIC_LIST(KiThreadList);

VOID KeInitializeThread(PKTHREAD Thread, PKPROCESS Process, KSTACK Stack,
                        VOID (*Routine)(PKTHREAD Thread))
{
    KiInitializeHeader(&Thread->Header, ThreadObject, 0, 0);
    Thread->Stack = Stack;
    Thread->SavedStack = KiInitializeThreadStack(Stack.Base);
    Thread->Priority = Process->BasePriority;
    Thread->Affinity = Process->Affinity;
    Thread->UserAffinity = Process->Affinity;
    Thread->Process = Process;
    Thread->Routine = Routine;
    KeInitializeTimer(&Thread->Timeout);
    InitializeListHead(&Thread->OwnedMutants);
    KeInitializeEvent(&Thread->Resumed, NotificationEvent, TRUE);
    KiInitializeApcState(KiApcState(Thread), Process);
}

VOID KeStartThread(PKTHREAD Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    InsertTailList(&KiThreadList, &Thread->ThreadListEntry);
    KiReadyThread(Thread);
    KiUnlock(&KiDispatcherLock, Irql);
}

VOID KiThreadStartup(VOID)
{
    PKTHREAD Thread = KeGetCurrentThread();

    KiRequestApcIfPending();
    KiUnlock(&KiDispatcherLock, PASSIVE_LEVEL);
    Thread->Routine(Thread);
    __builtin_unreachable(); /* The routine ends in KeTerminateThread. */
}

VOID KeCheckThreadCanEnd(const VOID *StartRoutine)
{
    const KTHREAD *Thread = KeGetCurrentThread();
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    if (KeIsAttachedProcess()) {
        KeBugCheckEx(INVALID_PROCESS_ATTACH_ATTEMPT, (ULONG_PTR)Thread->Process,
                     (ULONG_PTR)KeGetCurrentProcess(), Thread->ApcEnvironment, (ULONG_PTR)Thread);
    }
    FOR_EACH_ENTRY (KMUTANT, Mutant, &Thread->OwnedMutants, MutantListEntry) {
        if (Mutant->ApcDisable) {
            KeBugCheckEx(THREAD_TERMINATE_HELD_MUTEX, (ULONG_PTR)Thread, (ULONG_PTR)Mutant, 0, 0);
        }
    }
    if (Irql != PASSIVE_LEVEL || Thread->CriticalRegions != 0 || Thread->GuardedRegions != 0) {
        KeBugCheckEx(KERNEL_APC_PENDING_DURING_EXIT, 0, (ULONG)Thread->CriticalRegions, Irql,
                     (ULONG_PTR)StartRoutine);
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

VOID KeTerminateThread(PKDPC Reaper, BOOLEAN EndsProcess)
{
    PKTHREAD Thread = KeGetCurrentThread();

    KiLock(&KiDispatcherLock);
    RemoveEntryList(&Thread->ThreadListEntry);
    KiAbandonMutants(Thread);
    KiLeaveQueue(Thread);
    Thread->Header.SignalState = 1;
    KiWakeWaiters(&Thread->Header);
    if (EndsProcess) {
        Thread->Process->Header.SignalState = 1;
        KiWakeWaiters(&Thread->Process->Header);
    }
    KeInsertQueueDpc(Reaper, NULL, NULL); /* on this CPU, so not before the switch */
    KiSwitchThread();
    __builtin_unreachable();
}

BOOLEAN KeYieldExecution(VOID)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const ULONG Switches = KeGetCurrentThread()->ContextSwitches;

    KiYieldIfOutranked(TRUE);
    const BOOLEAN Yielded = KeGetCurrentThread()->ContextSwitches != Switches;
    KiUnlock(&KiDispatcherLock, Irql);
    return Yielded;
}

PKTHREAD NTAPI KiExportedGetCurrentThread(VOID)
{
    return KeGetCurrentThread();
}

KPRIORITY NTAPI KeQueryPriorityThread(PKTHREAD Thread)
{
    return Thread->Priority;
}

KPRIORITY NTAPI KeSetPriorityThread(PKTHREAD Thread, KPRIORITY Priority)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const KPRIORITY Previous = Thread->Priority;

    Thread->Priority = min(max(Priority, LOW_PRIORITY), HIGH_PRIORITY);
    KiReconsiderThread(Thread);
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

/* The priority stays within its class: below the real-time range, or in it. */
LONG NTAPI KeSetBasePriorityThread(PRKTHREAD Thread, LONG Increment)
{
    const LONG Previous = Thread->BaseIncrement;
    const KPRIORITY Base = Thread->Process->BasePriority;
    const BOOLEAN IsRealTime = Base >= LOW_REALTIME_PRIORITY;
    const KPRIORITY Lowest = IsRealTime ? LOW_REALTIME_PRIORITY : LOW_PRIORITY + 1;
    const KPRIORITY Highest = IsRealTime ? HIGH_PRIORITY : LOW_REALTIME_PRIORITY - 1;

    Thread->BaseIncrement = Increment;
    KeSetPriorityThread(Thread, Base + min(max(Increment, Lowest - Base), Highest - Base));
    return Previous;
}

ULONG64 KeQueryRunTime(const KTHREAD *Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const KPRCB *Prcb = KiFindRunningThread(Thread);
    const ULONG64 Time = Thread->RunTime + (Prcb ? KiQueryTime() - Prcb->SwitchTime : 0);

    KiUnlock(&KiDispatcherLock, Irql);
    return Time;
}

/* In ticks. All of a program's time counts as user time. */
ULONG NTAPI KeQueryRuntimeThread(PKTHREAD Thread, PULONG UserTime)
{
    const ULONG Ticks = (ULONG)(KeQueryRunTime(Thread) / TIME_UNITS_PER_TICK);

    *UserTime = Thread->Teb ? Ticks : 0;
    return Ticks - *UserTime;
}
