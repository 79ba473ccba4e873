/*
 * Spin locks for many readers or one writer. A writer claims the lock, and then waits for readers.
 */
#include "fakekernel/ke/ke.h"

#define SPIN_WRITER  NOTICE_SPIN_WRITER
#define SPIN_READERS ((1U << NOTICE_SPIN_WRITER_SHIFT) - 1)

typedef _Atomic ULONG EX_SPIN_WORD;

static ULONG ExpWriterMark(VOID)
{
    return SPIN_WRITER | KeGetCurrentPrcb()->Number << NOTICE_SPIN_WRITER_SHIFT;
}

/* Adds to the word, once it has no writer. */
static VOID ExpEnterSpinLock(EX_SPIN_WORD *Lock, ULONG Addend)
{
    KOBSTACLE Obstacle = {.lock = (ULONG_PTR)Lock, .kind = NOTICE_SHARED_SPIN_LOCK};
    KOBSTACLE *Before = KiSetSpinObstacle(&Obstacle);

    for (;; KiPause()) {
        ULONG Old = *Lock;

        if ((Old & ~SPIN_READERS) == ExpWriterMark()) {
            KiStopSystem(NOTICE_SPIN_LOCK_REENTERED, (ULONG_PTR)Lock);
        }
        if (!(Old & SPIN_WRITER) && atomic_compare_exchange_strong(Lock, &Old, Old + Addend)) {
            KiSetSpinObstacle(Before);
            return;
        }
    }
}

static VOID ExpAwaitReaders(const EX_SPIN_WORD *Lock)
{
    KOBSTACLE Obstacle = {.lock = (ULONG_PTR)Lock, .kind = NOTICE_SPIN_READERS};
    KOBSTACLE *Before = KiSetSpinObstacle(&Obstacle);

    while (*Lock & SPIN_READERS) {
        KiPause();
    }
    KiSetSpinObstacle(Before);
}

VOID NTAPI ExAcquireSpinLockSharedAtDpcLevel(EX_SPIN_WORD *Lock)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierAcquireAtDpcLevelIrql, Lock);
    ExpEnterSpinLock(Lock, 1);
}

VOID NTAPI ExAcquireSpinLockExclusiveAtDpcLevel(EX_SPIN_WORD *Lock)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierAcquireAtDpcLevelIrql, Lock);
    ExpEnterSpinLock(Lock, ExpWriterMark());
    ExpAwaitReaders(Lock);
}

static KIRQL ExpRaiseForSpinLock(const EX_SPIN_WORD *Lock)
{
    KiRequireIrql(PASSIVE_LEVEL, DISPATCH_LEVEL, VerifierAcquireSpinLockIrql, Lock);
    return KiRaiseIrqlForDriver(DISPATCH_LEVEL);
}

KIRQL NTAPI ExAcquireSpinLockShared(EX_SPIN_WORD *Lock)
{
    const KIRQL Irql = ExpRaiseForSpinLock(Lock);

    ExAcquireSpinLockSharedAtDpcLevel(Lock);
    return Irql;
}

KIRQL NTAPI ExAcquireSpinLockExclusive(EX_SPIN_WORD *Lock)
{
    const KIRQL Irql = ExpRaiseForSpinLock(Lock);

    ExAcquireSpinLockExclusiveAtDpcLevel(Lock);
    return Irql;
}

/* It fails if another writer has a claim. */
LOGICAL NTAPI ExTryConvertSharedSpinLockExclusive(EX_SPIN_WORD *Lock)
{
    for (ULONG Old = *Lock; !(Old & SPIN_WRITER);) {
        if (atomic_compare_exchange_strong(Lock, &Old, Old - 1 + ExpWriterMark())) {
            ExpAwaitReaders(Lock);
            return TRUE;
        }
    }
    return FALSE;
}

static VOID ExpLeaveSpinLock(EX_SPIN_WORD *Lock, BOOLEAN Holds, ULONG Share)
{
    KiRequireIrql(DISPATCH_LEVEL, HIGH_LEVEL, VerifierReleaseFromDpcLevelIrql, Lock);
    if (!Holds) {
        KeBugCheckEx(SPIN_LOCK_NOT_OWNED, (ULONG_PTR)Lock, 0, 0, 0);
    }
    *Lock -= Share;
}

VOID NTAPI ExReleaseSpinLockSharedFromDpcLevel(EX_SPIN_WORD *Lock)
{
    ExpLeaveSpinLock(Lock, (*Lock & SPIN_READERS) != 0, 1);
}

VOID NTAPI ExReleaseSpinLockExclusiveFromDpcLevel(EX_SPIN_WORD *Lock)
{
    ExpLeaveSpinLock(Lock, *Lock == ExpWriterMark(), ExpWriterMark());
}

VOID NTAPI ExReleaseSpinLockShared(EX_SPIN_WORD *Lock, KIRQL Irql)
{
    ExReleaseSpinLockSharedFromDpcLevel(Lock);
    KiLowerIrqlForDriver(Irql);
}

VOID NTAPI ExReleaseSpinLockExclusive(EX_SPIN_WORD *Lock, KIRQL Irql)
{
    ExReleaseSpinLockExclusiveFromDpcLevel(Lock);
    KiLowerIrqlForDriver(Irql);
}
