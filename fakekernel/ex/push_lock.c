/*
 * Push locks. Some drivers take and release them inline, so the word has Windows' meaning while
 * nobody waits. Waiters are on one list, and try again when their lock is freed.
 */
#include "fakekernel/ke/ke.h"

#define KERNEL_AUTO_BOOST_INVALID_LOCK_RELEASE 0x162U

enum {
    PushLocked = 0x1,
    PushWaiting = 0x2,
    PushReader = 0x10, /* the unit of their count */
};

typedef volatile ULONG_PTR EX_PUSH_WORD;

typedef struct _EX_PUSH_WAITER {
    LIST_ENTRY Link;
    EX_PUSH_WORD *Lock;
    KEVENT Freed;
} EX_PUSH_WAITER;

static KSPIN_LOCK ExpPushWaitersLock;
static STATIC_LIST(ExpPushWaiters);

VOID NTAPI ExpInitializePushLock(EX_PUSH_WORD *Lock)
{
    *Lock = 0;
}

/* Readers do not join while anyone waits. `Seen` is what stood in the way. */
static BOOLEAN ExpTryPushLock(EX_PUSH_WORD *Lock, BOOLEAN Exclusive, PULONG_PTR Seen)
{
    for (;;) {
        const ULONG_PTR Old = *Seen = *Lock;

        if (Old != 0 && (Exclusive || Old < PushReader || (Old & PushWaiting))) {
            return FALSE;
        }
        if (__sync_bool_compare_and_swap(Lock, Old,
                                         (Old | PushLocked) + (Exclusive ? 0 : PushReader))) {
            return TRUE;
        }
    }
}

static VOID ExpAcquirePushLock(EX_PUSH_WORD *Lock, BOOLEAN Exclusive)
{
    ULONG_PTR Seen;

    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, (PVOID)Lock);
    while (!ExpTryPushLock(Lock, Exclusive, &Seen)) {
        EX_PUSH_WAITER Waiter = {.Lock = Lock};
        const KIRQL Irql = KiLock(&ExpPushWaitersLock);
        const BOOLEAN Marked = __sync_bool_compare_and_swap(Lock, Seen, Seen | PushWaiting);

        KeInitializeEvent(&Waiter.Freed, NotificationEvent, !Marked);
        if (Marked) {
            InsertTailList(&ExpPushWaiters, &Waiter.Link);
        }
        KiUnlock(&ExpPushWaitersLock, Irql);
        KeWaitForLock(&Waiter.Freed, WrPushLock,
                      &(KOBSTACLE){.lock = (ULONG_PTR)Lock, .kind = NOTICE_PUSH_LOCK});
    }
}

static VOID ExpWakePushWaiters(const EX_PUSH_WORD *Lock)
{
    const KIRQL Irql = KiLock(&ExpPushWaitersLock);

    for (PLIST_ENTRY Entry = ExpPushWaiters.Flink; Entry != &ExpPushWaiters;) {
        EX_PUSH_WAITER *Waiter = CONTAINING_RECORD(Entry, EX_PUSH_WAITER, Link);

        Entry = Entry->Flink;
        if (Waiter->Lock == Lock) {
            RemoveEntryList(&Waiter->Link);
            KeSetEvent(&Waiter->Freed, IO_NO_INCREMENT, FALSE);
        }
    }
    KiUnlock(&ExpPushWaitersLock, Irql);
}

VOID FASTCALL ExfAcquirePushLockExclusive(EX_PUSH_WORD *Lock)
{
    ExpAcquirePushLock(Lock, TRUE);
}

VOID FASTCALL ExfAcquirePushLockShared(EX_PUSH_WORD *Lock)
{
    ExpAcquirePushLock(Lock, FALSE);
}

BOOLEAN FASTCALL ExfTryAcquirePushLockShared(EX_PUSH_WORD *Lock)
{
    return ExpTryPushLock(Lock, FALSE, &(ULONG_PTR){0});
}

/* For either way of holding it. */
VOID FASTCALL ExfReleasePushLock(EX_PUSH_WORD *Lock)
{
    ULONG_PTR Old;
    ULONG_PTR New;

    do {
        Old = *Lock;
        if (!(Old & PushLocked)) {
            KeBugCheckEx(KERNEL_AUTO_BOOST_INVALID_LOCK_RELEASE, (ULONG_PTR)KeGetCurrentThread(),
                         (ULONG_PTR)Lock, 0, 0);
        }
        New = Old / PushReader > 1 ? Old - PushReader : 0;
    } while (!__sync_bool_compare_and_swap(Lock, Old, New));

    if (New == 0 && (Old & PushWaiting)) {
        ExpWakePushWaiters(Lock);
    }
}

/* The caller has cleared PushLocked itself. */
VOID FASTCALL ExfTryToWakePushLock(EX_PUSH_WORD *Lock)
{
    if (__sync_bool_compare_and_swap(Lock, PushWaiting, 0)) {
        ExpWakePushWaiters(Lock);
    }
}

/* The forms that newer drivers import. Their flags only steer Windows' priority boosts. */
VOID FASTCALL ExAcquirePushLockExclusiveEx(EX_PUSH_WORD *Lock, ULONG Flags)
{
    ExpAcquirePushLock(Lock, TRUE);
}

VOID FASTCALL ExAcquirePushLockSharedEx(EX_PUSH_WORD *Lock, ULONG Flags)
{
    ExpAcquirePushLock(Lock, FALSE);
}

BOOLEAN FASTCALL ExTryAcquirePushLockExclusiveEx(EX_PUSH_WORD *Lock, ULONG Flags)
{
    return ExpTryPushLock(Lock, TRUE, &(ULONG_PTR){0});
}

BOOLEAN FASTCALL ExTryAcquirePushLockSharedEx(EX_PUSH_WORD *Lock, ULONG Flags)
{
    return ExfTryAcquirePushLockShared(Lock);
}

VOID FASTCALL ExReleasePushLockEx(EX_PUSH_WORD *Lock, ULONG Flags)
{
    ExfReleasePushLock(Lock);
}
