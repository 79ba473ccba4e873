/*
 * Rundown protection. The word holds the count of users, above EX_RUNDOWN_ACTIVE. Once that is set,
 * it holds instead the address of the waiter's record, or nothing if the wait is over.
 */
#include "fakekernel/mm/verifier.h"

typedef struct {
    volatile LONG Users;
    KEVENT Gone;
} RUNDOWN_WAITER;

static BOOLEAN ExpReplaceRundown(PEX_RUNDOWN_REF Rundown, ULONG_PTR Old, ULONG_PTR New)
{
    return __sync_bool_compare_and_swap(&Rundown->Count, Old, New);
}

VOID FASTCALL ExInitializeRundownProtection(PEX_RUNDOWN_REF Rundown)
{
    Rundown->Count = 0;
}

BOOLEAN FASTCALL ExAcquireRundownProtectionEx(PEX_RUNDOWN_REF Rundown, ULONG Count)
{
    for (;;) {
        const ULONG_PTR Old = Rundown->Count;

        if (Old & EX_RUNDOWN_ACTIVE) {
            return FALSE;
        }
        if (ExpReplaceRundown(Rundown, Old, Old + (ULONG_PTR)Count * EX_RUNDOWN_COUNT_INC)) {
            return TRUE;
        }
    }
}

VOID FASTCALL ExReleaseRundownProtectionEx(PEX_RUNDOWN_REF Rundown, ULONG Count)
{
    for (;;) {
        const ULONG_PTR Old = Rundown->Count;

        if (Old & EX_RUNDOWN_ACTIVE) {
            RUNDOWN_WAITER *Waiter = (RUNDOWN_WAITER *)(Old - EX_RUNDOWN_ACTIVE);

            if (InterlockedExchangeAdd(&Waiter->Users, -(LONG)Count) == (LONG)Count) {
                KeSetEvent(&Waiter->Gone, IO_NO_INCREMENT, FALSE);
            }
            return;
        }
        if (ExpReplaceRundown(Rundown, Old, Old - (ULONG_PTR)Count * EX_RUNDOWN_COUNT_INC)) {
            return;
        }
    }
}

BOOLEAN FASTCALL ExAcquireRundownProtection(PEX_RUNDOWN_REF Rundown)
{
    return ExAcquireRundownProtectionEx(Rundown, 1);
}

VOID FASTCALL ExReleaseRundownProtection(PEX_RUNDOWN_REF Rundown)
{
    ExReleaseRundownProtectionEx(Rundown, 1);
}

VOID FASTCALL ExRundownCompleted(PEX_RUNDOWN_REF Rundown)
{
    Rundown->Count = EX_RUNDOWN_ACTIVE;
}

VOID FASTCALL ExWaitForRundownProtectionRelease(PEX_RUNDOWN_REF Rundown)
{
    RUNDOWN_WAITER Waiter;
    ULONG_PTR Old;

    KeInitializeEvent(&Waiter.Gone, NotificationEvent, FALSE);
    do {
        Old = Rundown->Count;
        if (Old & EX_RUNDOWN_ACTIVE) {
            return;
        }
        Waiter.Users = (LONG)(Old >> EX_RUNDOWN_COUNT_SHIFT);
    } while (!ExpReplaceRundown(Rundown, Old, (ULONG_PTR)&Waiter + EX_RUNDOWN_ACTIVE));

    if (Old != 0) {
        KeWaitForLock(&Waiter.Gone, Executive,
                      &(KOBSTACLE){.lock = (ULONG_PTR)Rundown, .kind = NOTICE_RUNDOWN});
    }
    ExRundownCompleted(Rundown);
}

/* A cache-aware reference is a plain one here, so exports.inc has aliases for the rest. */
SIZE_T NTAPI ExSizeOfRundownProtectionCacheAware(VOID)
{
    return sizeof(EX_RUNDOWN_REF);
}

VOID NTAPI ExInitializeRundownProtectionCacheAware(PEX_RUNDOWN_REF_CACHE_AWARE Rundown, SIZE_T Size)
{
    ExInitializeRundownProtection((PEX_RUNDOWN_REF)Rundown);
}

PEX_RUNDOWN_REF_CACHE_AWARE NTAPI ExAllocateCacheAwareRundownProtection(POOL_TYPE Type, ULONG Tag)
{
    return MmAllocateForCaller(sizeof(EX_RUNDOWN_REF), (PCSTR)&Tag, CALLER);
}
