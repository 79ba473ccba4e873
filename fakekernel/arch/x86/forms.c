/*
 * Functions that x86 drivers import and x64 drivers have inline, and the older stdcall forms of
 * fastcall functions. The DDK has macros by their names, so exports.inc renames them.
 */
#include "fakekernel/ke/ke.h"

/* The DDK's inline functions call this one. */
PKTHREAD(NTAPI KeGetCurrentThread)(VOID)
{
    return KeGetCurrentThread();
}

VOID NTAPI KiStdcallRaiseIrql(KIRQL Irql, PKIRQL Previous)
{
    KeRaiseIrql(Irql, Previous);
}

VOID NTAPI KiStdcallLowerIrql(KIRQL Irql)
{
    KeLowerIrql(Irql);
}

VOID NTAPI KiStdcallAcquireSpinLock(PKSPIN_LOCK Lock, PKIRQL Previous)
{
    KeAcquireSpinLock(Lock, Previous);
}

VOID NTAPI KiStdcallReleaseSpinLock(PKSPIN_LOCK Lock, KIRQL Previous)
{
    KeReleaseSpinLock(Lock, Previous);
}

VOID NTAPI KiStdcallAcquireSpinLockAtDpcLevel(PKSPIN_LOCK Lock)
{
    KeAcquireSpinLockAtDpcLevel(Lock);
}

VOID NTAPI KiStdcallReleaseSpinLockFromDpcLevel(PKSPIN_LOCK Lock)
{
    KeReleaseSpinLockFromDpcLevel(Lock);
}

PLIST_ENTRY NTAPI KiStdcallInsertHeadList(PLIST_ENTRY Head, PLIST_ENTRY Entry, PKSPIN_LOCK Lock)
{
    return ExInterlockedInsertHeadList(Head, Entry, Lock);
}

PLIST_ENTRY NTAPI KiStdcallInsertTailList(PLIST_ENTRY Head, PLIST_ENTRY Entry, PKSPIN_LOCK Lock)
{
    return ExInterlockedInsertTailList(Head, Entry, Lock);
}

PLIST_ENTRY NTAPI KiStdcallRemoveHeadList(PLIST_ENTRY Head, PKSPIN_LOCK Lock)
{
    return ExInterlockedRemoveHeadList(Head, Lock);
}

LONG FASTCALL KiInterlockedIncrement(volatile LONG *Value)
{
    return __sync_add_and_fetch(Value, 1);
}

LONG FASTCALL KiInterlockedDecrement(volatile LONG *Value)
{
    return __sync_sub_and_fetch(Value, 1);
}

LONG FASTCALL KiInterlockedExchange(volatile LONG *Value, LONG New)
{
    return __atomic_exchange_n(Value, New, __ATOMIC_SEQ_CST);
}

LONG FASTCALL KiInterlockedExchangeAdd(volatile LONG *Value, LONG Increment)
{
    return __sync_fetch_and_add(Value, Increment);
}

LONG FASTCALL KiInterlockedCompareExchange(volatile LONG *Value, LONG New, LONG Expected)
{
    return __sync_val_compare_and_swap(Value, Expected, New);
}

LONGLONG FASTCALL KiInterlockedCompareExchange64(volatile LONGLONG *Value, const LONGLONG *New,
                                                 const LONGLONG *Expected)
{
    return __sync_val_compare_and_swap(Value, *Expected, *New);
}

/* Every CPU here has cmpxchg8b, so the lock is not needed. */
LONGLONG FASTCALL KiInterlockedCompareExchange64WithLock(volatile LONGLONG *Value,
                                                         const LONGLONG *New,
                                                         const LONGLONG *Expected, PKSPIN_LOCK Lock)
{
    return KiInterlockedCompareExchange64(Value, New, Expected);
}

VOID FASTCALL KiInterlockedAddLargeStatistic(PLARGE_INTEGER Value, ULONG Increment)
{
    __sync_fetch_and_add(&Value->QuadPart, Increment);
}

PSLIST_ENTRY FASTCALL KiPushEntrySListWithLock(PSLIST_HEADER Head, PSLIST_ENTRY Entry,
                                               PKSPIN_LOCK Lock)
{
    return InterlockedPushEntrySList(Head, Entry);
}

PSLIST_ENTRY FASTCALL KiPopEntrySListWithLock(PSLIST_HEADER Head, PKSPIN_LOCK Lock)
{
    return InterlockedPopEntrySList(Head);
}
