/*
 * Fast and guarded mutexes. Drivers initialize them inline, with a count of 1 and a synchronization
 * event. Here the count falls by one for the owner and for each waiter.
 */
#include "fakekernel/ex/ex.h"

VOID FASTCALL ExAcquireFastMutexUnsafe(PFAST_MUTEX Mutex)
{
    if (InterlockedDecrement(&Mutex->Count) != 0) {
        Mutex->Contention++;
        KeWaitForLock(&Mutex->Event, WrMutex,
                      &(KOBSTACLE){(ULONG_PTR)Mutex, (ULONG_PTR)&Mutex->Owner, NOTICE_FAST_MUTEX});
    }
    Mutex->Owner = KeGetCurrentThread();
}

VOID FASTCALL ExReleaseFastMutexUnsafe(PFAST_MUTEX Mutex)
{
    if (Mutex->Owner != KeGetCurrentThread()) {
        KeBugCheckEx(THREAD_NOT_MUTEX_OWNER, (ULONG_PTR)Mutex, 0, 0, 0);
    }
    Mutex->Owner = NULL;
    if (InterlockedIncrement(&Mutex->Count) != 1) {
        KeSetEvent(&Mutex->Event, IO_NO_INCREMENT, FALSE);
    }
}

VOID FASTCALL ExAcquireFastMutex(PFAST_MUTEX Mutex)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierFastMutexIrql, Mutex);
    const KIRQL Irql = KiSetIrql(APC_LEVEL);

    ExAcquireFastMutexUnsafe(Mutex);
    Mutex->OldIrql = Irql;
}

BOOLEAN FASTCALL ExTryToAcquireFastMutex(PFAST_MUTEX Mutex)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierFastMutexIrql, Mutex);
    const KIRQL Irql = KiSetIrql(APC_LEVEL);

    if (InterlockedCompareExchange(&Mutex->Count, 0, 1) != 1) {
        KiSetIrql(Irql);
        return FALSE;
    }
    Mutex->Owner = KeGetCurrentThread();
    Mutex->OldIrql = Irql;
    return TRUE;
}

VOID FASTCALL ExReleaseFastMutex(PFAST_MUTEX Mutex)
{
    const KIRQL Irql = (KIRQL)Mutex->OldIrql;

    ExReleaseFastMutexUnsafe(Mutex);
    KiLowerIrqlForDriver(Irql);
}

/* Since Windows 8 a guarded mutex is a fast mutex, and exports.inc makes them one. */
VOID FASTCALL KeInitializeGuardedMutex(PKGUARDED_MUTEX Mutex)
{
    ExInitializeFastMutex((PFAST_MUTEX)Mutex);
}
