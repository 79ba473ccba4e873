/* Spin locks. A held lock holds the address of its owner's KPRCB. */
#include "fakekernel/ke/ke.h"

static BOOLEAN KiTryToAcquireSpinLock(PKSPIN_LOCK Lock)
{
    KSPIN_LOCK Free = 0;

    return __atomic_compare_exchange_n(Lock, &Free, (KSPIN_LOCK)KeGetCurrentPrcb(), FALSE,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

VOID KiAcquireSpinLock(PKSPIN_LOCK Lock)
{
    if (KiTryToAcquireSpinLock(Lock)) {
        return;
    }
    KOBSTACLE Obstacle = {.lock = (ULONG_PTR)Lock, .kind = NOTICE_SPIN_LOCK};
    KOBSTACLE *Before = KiSetSpinObstacle(&Obstacle);

    do {
        if (*(volatile KSPIN_LOCK *)Lock == (KSPIN_LOCK)KeGetCurrentPrcb()) {
            KiStopSystem(NOTICE_SPIN_LOCK_REENTERED, (ULONG_PTR)Lock);
        }
        KiPause();
    } while (!KiTryToAcquireSpinLock(Lock));
    KiSetSpinObstacle(Before);
}

VOID KiReleaseSpinLock(PKSPIN_LOCK Lock)
{
    if (*Lock != (KSPIN_LOCK)KeGetCurrentPrcb()) {
        KeBugCheckEx(SPIN_LOCK_NOT_OWNED, (ULONG_PTR)Lock, 0, 0, 0);
    }
    __atomic_store_n(Lock, 0, __ATOMIC_RELEASE);
}

KIRQL KiLockAtIrql(PKSPIN_LOCK Lock, KIRQL Irql)
{
    const KIRQL Previous = KeGetCurrentIrql();

    if (Previous < Irql) {
        KiSetIrql(Irql);
    }
    KiAcquireSpinLock(Lock);
    return Previous;
}

VOID KiUnlock(PKSPIN_LOCK Lock, KIRQL Previous)
{
    KiReleaseSpinLock(Lock);
    KiSetIrql(Previous);
}

VOID NTAPI KiExportedInitializeSpinLock(PKSPIN_LOCK Lock)
{
    *Lock = 0;
}

KIRQL FASTCALL KeAcquireSpinLockRaiseToDpc(PKSPIN_LOCK Lock)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierAcquireSpinLockIrql, Lock);
    const KIRQL Previous = KiRaiseIrqlForDriver(DISPATCH_LEVEL);
    KiAcquireSpinLock(Lock);
    return Previous;
}

VOID FASTCALL KeReleaseSpinLock(PKSPIN_LOCK Lock, KIRQL Previous)
{
    KiRequireIrql(DISPATCH_LEVEL, DISPATCH_LEVEL, VerifierReleaseSpinLockIrql, Lock);
    KiReleaseSpinLock(Lock);
    KiLowerIrqlForDriver(Previous);
}

VOID FASTCALL KeAcquireSpinLockAtDpcLevel(PKSPIN_LOCK Lock)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierAcquireAtDpcLevelIrql, Lock);
    KiAcquireSpinLock(Lock);
}

BOOLEAN FASTCALL KeTryToAcquireSpinLockAtDpcLevel(PKSPIN_LOCK Lock)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierAcquireAtDpcLevelIrql, Lock);
    return KiTryToAcquireSpinLock(Lock);
}

VOID FASTCALL KeReleaseSpinLockFromDpcLevel(PKSPIN_LOCK Lock)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierReleaseFromDpcLevelIrql, Lock);
    KiReleaseSpinLock(Lock);
}

BOOLEAN FASTCALL KeTestSpinLock(PKSPIN_LOCK Lock)
{
    return *(volatile KSPIN_LOCK *)Lock == 0;
}

/* Queued spin locks exclude as ordinary ones do, but do not serve waiters in order. */
VOID FASTCALL KeAcquireInStackQueuedSpinLock(PKSPIN_LOCK Lock, PKLOCK_QUEUE_HANDLE Handle)
{
    Handle->LockQueue.Lock = Lock;
    Handle->OldIrql = KeAcquireSpinLockRaiseToDpc(Lock);
}

VOID FASTCALL KeReleaseInStackQueuedSpinLock(PKLOCK_QUEUE_HANDLE Handle)
{
    KeReleaseSpinLock(Handle->LockQueue.Lock, Handle->OldIrql);
}

VOID FASTCALL KeAcquireInStackQueuedSpinLockAtDpcLevel(PKSPIN_LOCK Lock, PKLOCK_QUEUE_HANDLE Handle)
{
    Handle->LockQueue.Lock = Lock;
    KeAcquireSpinLockAtDpcLevel(Lock);
}

VOID FASTCALL KeReleaseInStackQueuedSpinLockFromDpcLevel(PKLOCK_QUEUE_HANDLE Handle)
{
    KeReleaseSpinLockFromDpcLevel(Handle->LockQueue.Lock);
}

/* A threaded DPC may run at either IRQL, and the ordinary functions suit both. */
KIRQL FASTCALL KeAcquireSpinLockForDpc(PKSPIN_LOCK Lock)
{
    return KeAcquireSpinLockRaiseToDpc(Lock);
}

VOID FASTCALL KeReleaseSpinLockForDpc(PKSPIN_LOCK Lock, KIRQL Previous)
{
    KeReleaseSpinLock(Lock, Previous);
}
