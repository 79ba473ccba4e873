/* Interrupting another thread: alerts, suspension, and the request that it end. */
#include "fakekernel/ke/ke.h"

enum {
    SuspendLimit = 127
};

BOOLEAN NTAPI KeAlertThread(PKTHREAD Thread, KPROCESSOR_MODE Mode)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    BOOLEAN *Alerted = &Thread->Alerted[Mode != KernelMode];
    const BOOLEAN WasAlerted = *Alerted;

    if (!WasAlerted && Thread->Waiting && Thread->Alertable && Mode <= Thread->WaitMode) {
        KiEndWait(Thread, STATUS_ALERTED);
    } else {
        *Alerted = TRUE;
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return WasAlerted;
}

/* Lets the thread's user APCs, if it has any, run on its next return to user mode. */
static BOOLEAN KiReleaseUserApcs(const KTHREAD *Thread)
{
    PKAPC_STATE State = KiApcState(Thread);

    State->UserApcPending = !IsListEmpty(&State->ApcListHead[UserMode]);
    return State->UserApcPending;
}

static BOOLEAN KiClearAlert(PKTHREAD Thread, KPROCESSOR_MODE Mode)
{
    BOOLEAN *Alerted = &Thread->Alerted[Mode != KernelMode];
    const BOOLEAN WasAlerted = *Alerted;

    *Alerted = FALSE;
    return WasAlerted;
}

BOOLEAN NTAPI KeTestAlertThread(KPROCESSOR_MODE Mode)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PKTHREAD Thread = KeGetCurrentThread();
    const BOOLEAN WasAlerted = KiClearAlert(Thread, Mode);

    if (!WasAlerted && Mode == UserMode) {
        KiReleaseUserApcs(Thread);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return WasAlerted;
}

NTSTATUS KiTakeAlert(PKTHREAD Thread, KPROCESSOR_MODE Mode, BOOLEAN Alertable)
{
    if (Mode == UserMode && Thread->MustEnd) {
        return STATUS_USER_APC;
    }
    if (!Alertable) {
        return STATUS_SUCCESS;
    }
    if (KiClearAlert(Thread, Mode)) {
        return STATUS_ALERTED;
    }
    if (Mode == UserMode && KiReleaseUserApcs(Thread)) {
        return STATUS_USER_APC;
    }
    return KiClearAlert(Thread, KernelMode) ? STATUS_ALERTED : STATUS_SUCCESS;
}

static VOID NTAPI KiKeepApc(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context, PVOID *Argument1,
                            PVOID *Argument2)
{
}

static VOID NTAPI KiSuspendThread(PVOID Context, PVOID Argument1, PVOID Argument2)
{
    KeWaitForSingleObject(&KeGetCurrentThread()->Resumed, Suspended, KernelMode, FALSE, NULL);
}

LONG KeSuspendThread(PKTHREAD Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const BOOLEAN Refused =
        Thread->SuspendCount == SuspendLimit || Thread->MustEnd || Thread->RefusesApcs;
    const LONG Previous = Refused ? -1 : (LONG)Thread->SuspendCount++;

    if (Previous == 0) {
        Thread->Resumed.Header.SignalState = 0;
        if (!Thread->SuspendApc.Inserted) {
            KeInitializeApc(&Thread->SuspendApc, Thread, OriginalApcEnvironment, KiKeepApc, NULL,
                            KiSuspendThread, KernelMode, NULL);
            KiInsertApc(&Thread->SuspendApc);
        }
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

static VOID KiEndSuspension(PKTHREAD Thread)
{
    Thread->SuspendCount = 0;
    Thread->Resumed.Header.SignalState = 1;
    KiWakeWaiters(&Thread->Resumed.Header);
}

LONG KeResumeThread(PKTHREAD Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = (LONG)Thread->SuspendCount;

    if (Previous > 1) {
        Thread->SuspendCount--;
    } else {
        KiEndSuspension(Thread);
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

VOID KeRequestThreadEnd(PKTHREAD Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const KPRCB *Prcb = KiFindRunningThread(Thread);

    Thread->MustEnd = TRUE;
    KiEndSuspension(Thread);
    if (Prcb) {
        KiRequestInterrupt(Prcb->Number, KiRequestApc); /* to fetch it from user mode */
    } else if (Thread->Waiting && Thread->WaitMode == UserMode) {
        KiEndWait(Thread, STATUS_USER_APC);
    }
    KiUnlock(&KiDispatcherLock, Irql);
}
