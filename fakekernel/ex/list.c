/* Lists and numbers that several CPUs share under a spin lock. */
#include "fakekernel/ex/ex.h"

/* The lock may also be taken by interrupt routines. */
static KIRQL ExpLockList(PKSPIN_LOCK Lock)
{
    return KiLockAtIrql(Lock, HIGH_LEVEL);
}

/* Returns the entry that was at that end before, or NULL. */
static PLIST_ENTRY ExpInsertAtEnd(PLIST_ENTRY Head, PLIST_ENTRY Entry, PKSPIN_LOCK Lock,
                                  BOOLEAN AtTail)
{
    const KIRQL Irql = ExpLockList(Lock);
    PLIST_ENTRY Previous = AtTail ? Head->Blink : Head->Flink;

    InsertHeadList(AtTail ? Head->Blink : Head, Entry);
    KiUnlock(Lock, Irql);
    return Previous == Head ? NULL : Previous;
}

PLIST_ENTRY FASTCALL ExInterlockedInsertHeadList(PLIST_ENTRY Head, PLIST_ENTRY Entry,
                                                 PKSPIN_LOCK Lock)
{
    return ExpInsertAtEnd(Head, Entry, Lock, FALSE);
}

PLIST_ENTRY FASTCALL ExInterlockedInsertTailList(PLIST_ENTRY Head, PLIST_ENTRY Entry,
                                                 PKSPIN_LOCK Lock)
{
    return ExpInsertAtEnd(Head, Entry, Lock, TRUE);
}

PLIST_ENTRY FASTCALL ExInterlockedRemoveHeadList(PLIST_ENTRY Head, PKSPIN_LOCK Lock)
{
    const KIRQL Irql = ExpLockList(Lock);
    PLIST_ENTRY Entry = IsListEmpty(Head) ? NULL : RemoveHeadList(Head);

    KiUnlock(Lock, Irql);
    return Entry;
}

PSINGLE_LIST_ENTRY FASTCALL ExInterlockedPushEntryList(PSINGLE_LIST_ENTRY Head,
                                                       PSINGLE_LIST_ENTRY Entry, PKSPIN_LOCK Lock)
{
    const KIRQL Irql = ExpLockList(Lock);
    PSINGLE_LIST_ENTRY Previous = Head->Next;

    PushEntryList(Head, Entry);
    KiUnlock(Lock, Irql);
    return Previous;
}

PSINGLE_LIST_ENTRY FASTCALL ExInterlockedPopEntryList(PSINGLE_LIST_ENTRY Head, PKSPIN_LOCK Lock)
{
    const KIRQL Irql = ExpLockList(Lock);
    PSINGLE_LIST_ENTRY Entry = PopEntryList(Head);

    KiUnlock(Lock, Irql);
    return Entry;
}

ULONG FASTCALL ExInterlockedAddUlong(PULONG Addend, ULONG Increment, PKSPIN_LOCK Lock)
{
    const KIRQL Irql = ExpLockList(Lock);
    const ULONG Previous = *Addend;

    *Addend += Increment;
    KiUnlock(Lock, Irql);
    return Previous;
}

LARGE_INTEGER NTAPI ExInterlockedAddLargeInteger(PLARGE_INTEGER Addend, LARGE_INTEGER Increment,
                                                 PKSPIN_LOCK Lock)
{
    const KIRQL Irql = ExpLockList(Lock);
    const LARGE_INTEGER Previous = *Addend;

    Addend->QuadPart += Increment.QuadPart;
    KiUnlock(Lock, Irql);
    return Previous;
}
