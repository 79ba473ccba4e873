/* A thread's start and end, its priority, its affinity and its stack. */
#include "fakekernel/ke/ke.h"
#include "fakekernel/mm/mm.h"

enum {
    BasePriority = 8
};

STATIC_LIST(KiThreadList);

VOID KeInitializeThread(PKTHREAD Thread, PKPROCESS Process, KSTACK Stack,
                        VOID (*Routine)(PKTHREAD Thread))
{
    KiInitializeHeader(&Thread->Header, ThreadObject, 0, 0);
    Thread->Stack = Stack;
    Thread->SavedStack = KiInitializeThreadStack(Stack.Base);
    Thread->Priority = BasePriority;
    Thread->Affinity = KiAllProcessors();
    Thread->UserAffinity = KiAllProcessors();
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

VOID KeTerminateThread(PKDPC Reaper)
{
    PKTHREAD Thread = KeGetCurrentThread();

    KiLock(&KiDispatcherLock);
    RemoveEntryList(&Thread->ThreadListEntry);
    KiAbandonMutants(Thread);
    KiLeaveQueue(Thread);
    Thread->Header.SignalState = 1;
    KiWakeWaiters(&Thread->Header);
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

/* Returns 0 if the thread could run anywhere before. */
KAFFINITY NTAPI KeSetSystemAffinityThreadEx(KAFFINITY Affinity)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PKTHREAD Thread = KeGetCurrentThread();
    const KAFFINITY Previous = Thread->Affinity == KiAllProcessors() ? 0 : Thread->Affinity;

    if (Affinity & KiAllProcessors()) {
        Thread->Affinity = Affinity & KiAllProcessors();
        KiReconsiderThread(Thread);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

VOID NTAPI KeSetSystemAffinityThread(KAFFINITY Affinity)
{
    KeSetSystemAffinityThreadEx(Affinity);
}

VOID NTAPI KeRevertToUserAffinityThreadEx(KAFFINITY Affinity)
{
    KeSetSystemAffinityThreadEx(Affinity ? Affinity : KiAllProcessors());
}

VOID NTAPI KeRevertToUserAffinityThread(VOID)
{
    KeRevertToUserAffinityThreadEx(0);
}

VOID NTAPI IoGetStackLimits(PULONG_PTR Low, PULONG_PTR High)
{
    const KSTACK *Stack =
        KeIsExecutingDpc() ? &KeGetCurrentPrcb()->DpcStack : &KeGetCurrentThread()->Stack;

    *High = (ULONG_PTR)Stack->Base;
    *Low = *High - Stack->Size;
}

NTSTATUS NTAPI KeExpandKernelStackAndCallout(PEXPAND_STACK_CALLOUT Callout, PVOID Parameter,
                                             SIZE_T Size)
{
    PKTHREAD Thread = KeGetCurrentThread();
    const KSTACK Original = Thread->Stack;

    if (Size > MAXIMUM_EXPANSION_SIZE) {
        return STATUS_INVALID_PARAMETER_3;
    }
    const KSTACK Large = MmCreateKernelStack(ARCH_LARGE_STACK_SIZE);
    if (!Large.Base) {
        return STATUS_NO_MEMORY;
    }
    Thread->Stack = Large;
    KiCallOnStack(Parameter, Callout, Large.Base);
    Thread->Stack = Original;
    MmDeleteKernelStack(Large);
    return STATUS_SUCCESS;
}
