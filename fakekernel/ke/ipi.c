/* Running a function on every CPU at once, and bringing them all to rest. */
#include "fakekernel/ke/ke.h"

static KSPIN_LOCK KiBroadcastLock;
static PKIPI_BROADCAST_WORKER KiBroadcastWorker;
static ULONG_PTR KiBroadcastArgument;
static _Atomic KAFFINITY KiInvitedProcessors;
static _Atomic LONG KiNotArrived;
static _Atomic LONG KiNotFinished;
static _Atomic KAFFINITY KiProcessorsToPark;

static ULONG_PTR KiJoinBroadcast(VOID)
{
    KiNotArrived--;
    while (KiNotArrived != 0) {
        KiPause();
    }
    const ULONG_PTR Result = KiBroadcastWorker(KiBroadcastArgument);
    KiNotFinished--;
    return Result;
}

/* It may also have come only to flush the TLB, which every interrupt does. */
VOID KiIpiInterrupt(KIRQL Interrupted)
{
    const KAFFINITY Self = KiAffinityOf(KeGetCurrentPrcb()->Number);

    if (KiProcessorsToPark & Self) {
        KiDisableInterrupts();
        KiProcessorsToPark &= ~Self;
        KiHaltProcessor();
    }
    if (atomic_fetch_and(&KiInvitedProcessors, ~Self) & Self) {
        KiJoinBroadcast();
    }
}

VOID KiInterruptProcessors(KAFFINITY Processors, KINTERRUPT_REQUEST Request)
{
    for (KAFFINITY Rest = Processors; Rest != 0; Rest &= Rest - 1) {
        KiRequestInterrupt((ULONG)__builtin_ctzll(Rest), Request);
    }
}

KAFFINITY KiOtherProcessors(VOID)
{
    return KiAllProcessors() & ~KiAffinityOf(KeGetCurrentPrcb()->Number);
}

static VOID KiInviteOtherProcessors(_Atomic KAFFINITY *Invited)
{
    *Invited = KiOtherProcessors();
    KiInterruptProcessors(KiOtherProcessors(), KiRequestIpi);
}

/*
 * An NMI could stop a CPU in the middle of writing a trace event, which an IPI cannot. So only
 * those that do not answer get one. The lock keeps a broadcast from waiting for a parked CPU.
 */
VOID KiParkOtherProcessors(VOID)
{
    KiLock(&KiBroadcastLock);
    KiDisableInterrupts();
    KiInviteOtherProcessors(&KiProcessorsToPark);

    /*
     * A busy host can hold up a CPU for a good part of a second. The loop reads the time stamp
     * and not KiQueryTime, since the simulator skips ahead only through a short loop.
     */
    const ULONG64 Deadline = KiReadTimeStamp() + 2 * KiTimeStampFrequency;
    while (KiProcessorsToPark != 0 && KiReadTimeStamp() < Deadline) {
        KiPause();
    }
    if (KiProcessorsToPark != 0) {
        KiFreezeOtherProcessors();
    }
}

ULONG_PTR NTAPI KeIpiGenericCall(PKIPI_BROADCAST_WORKER Worker, ULONG_PTR Argument)
{
    /* Spin below IPI_LEVEL, to serve the broadcast of whoever holds the lock. */
    const KIRQL Irql = KiLock(&KiBroadcastLock);

    KiBroadcastWorker = Worker;
    KiBroadcastArgument = Argument;
    KiNotArrived = (UCHAR)KeNumberProcessors;
    KiNotFinished = (UCHAR)KeNumberProcessors;
    KiSetIrql(IPI_LEVEL);
    KiInviteOtherProcessors(&KiInvitedProcessors);
    const ULONG_PTR Result = KiJoinBroadcast();
    while (KiNotFinished != 0) {
        KiPause();
    }
    KiUnlock(&KiBroadcastLock, Irql);
    return Result;
}

static ULONG_PTR NTAPI KiFlushTbWorker(ULONG_PTR Unused)
{
    KiFlushTlb();
    return 0;
}

VOID KeFlushEntireTb(VOID)
{
    KeIpiGenericCall(KiFlushTbWorker, 0);
}
