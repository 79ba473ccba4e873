/* Running a function on every CPU at once. */
#include "fakekernel/ke/ke.h"

static KSPIN_LOCK KiBroadcastLock;
static PKIPI_BROADCAST_WORKER KiBroadcastWorker;
static ULONG_PTR KiBroadcastArgument;
static _Atomic KAFFINITY KiInvitedProcessors;
static _Atomic LONG KiNotArrived;
static _Atomic LONG KiNotFinished;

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

    if (atomic_fetch_and(&KiInvitedProcessors, ~Self) & Self) {
        KiJoinBroadcast();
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
    KiInvitedProcessors = KiAllProcessors() & ~KiAffinityOf(KeGetCurrentPrcb()->Number);
    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        if (Number != KeGetCurrentPrcb()->Number) {
            KiRequestInterrupt(Number, KiRequestIpi);
        }
    }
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
