/* Sequenced lists. The header has Windows' layout, since drivers read it inline. */
#include "fakekernel/ex/ex.h"

/* The lock-free pop reads entries that may have been freed, which pool here does not allow. */
static KSPIN_LOCK ExpSListLock;

#ifdef _WIN64
#define SLIST_FIRST(Head) (*(PSLIST_ENTRY *)&(Head)->Region)
#define SLIST_DEPTH(Head) ((Head)->HeaderX64.Depth)

/* On x86 the DDK has these two inline. */
VOID NTAPI InitializeSListHead(PSLIST_HEADER Head)
{
    *Head = (SLIST_HEADER){0};
}

USHORT NTAPI ExQueryDepthSList(PSLIST_HEADER Head)
{
    return (USHORT)SLIST_DEPTH(Head);
}
#else
#define SLIST_FIRST(Head) ((Head)->Next.Next)
#define SLIST_DEPTH(Head) ((Head)->Depth)
#endif

static PSLIST_ENTRY ExpReplaceFirst(PSLIST_HEADER Head, PSLIST_ENTRY First, ULONG Depth)
{
    PSLIST_ENTRY Previous = SLIST_FIRST(Head);

    SLIST_FIRST(Head) = First;
    SLIST_DEPTH(Head) = (USHORT)Depth;
    return Previous;
}

/* On x64 the DDK renames these three to ExpInterlockedPushEntrySList and so on. */
PSLIST_ENTRY FASTCALL InterlockedPushEntrySList(PSLIST_HEADER Head, PSLIST_ENTRY Entry)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY Previous = ExpReplaceFirst(Head, Entry, SLIST_DEPTH(Head) + 1U);

    Entry->Next = Previous;
    KiUnlock(&ExpSListLock, Irql);
    return Previous;
}

PSLIST_ENTRY FASTCALL InterlockedPopEntrySList(PSLIST_HEADER Head)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY First = SLIST_FIRST(Head);

    if (First) {
        ExpReplaceFirst(Head, First->Next, SLIST_DEPTH(Head) - 1U);
    }
    KiUnlock(&ExpSListLock, Irql);
    return First;
}

PSLIST_ENTRY FASTCALL ExInterlockedFlushSList(PSLIST_HEADER Head)
{
    const KIRQL Irql = KiLockAtIrql(&ExpSListLock, HIGH_LEVEL);
    PSLIST_ENTRY First = ExpReplaceFirst(Head, NULL, 0);

    KiUnlock(&ExpSListLock, Irql);
    return First;
}
