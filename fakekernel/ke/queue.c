/*
 * Queues, which hand entries to a limited number of workers. A thread is a worker of the queue that
 * it last asked for an entry, and counts against the limit whenever it does not wait.
 */
#include "fakekernel/ke/ke.h"

VOID NTAPI KeInitializeQueue(PRKQUEUE Queue, ULONG Count)
{
    KiInitializeHeader(&Queue->Header, QueueObject, sizeof(*Queue), 0);
    InitializeListHead(&Queue->EntryListHead);
    InitializeListHead(&Queue->ThreadListHead);
    Queue->CurrentCount = 0;
    Queue->MaximumCount = Count != 0 ? Count : (ULONG)KeNumberProcessors;
}

LONG NTAPI KeReadStateQueue(PRKQUEUE Queue)
{
    return Queue->Header.SignalState;
}

static LONG KiInsertQueue(PKQUEUE Queue, PLIST_ENTRY Entry, BOOLEAN AtHead)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    const LONG Previous = Queue->Header.SignalState++;

    InsertTailList(AtHead ? Queue->EntryListHead.Flink : &Queue->EntryListHead, Entry);
    KiWakeWaiters(&Queue->Header);
    KiUnlock(&KiDispatcherLock, Irql);
    return Previous;
}

LONG NTAPI KeInsertQueue(PRKQUEUE Queue, PLIST_ENTRY Entry)
{
    return KiInsertQueue(Queue, Entry, FALSE);
}

LONG NTAPI KeInsertHeadQueue(PRKQUEUE Queue, PLIST_ENTRY Entry)
{
    return KiInsertQueue(Queue, Entry, TRUE);
}

VOID KiTakeFromQueue(PKQUEUE Queue, PKTHREAD Thread)
{
    Queue->Header.SignalState--;
    Thread->QueueEntry = RemoveHeadList(&Queue->EntryListHead);
}

VOID KiPauseQueueWorker(const KTHREAD *Thread)
{
    if (Thread->Queue) {
        Thread->Queue->CurrentCount--;
        KiWakeWaiters(&Thread->Queue->Header);
    }
}

VOID KiLeaveQueue(PKTHREAD Thread)
{
    if (Thread->Queue) {
        if (!Thread->Waiting) {
            KiPauseQueueWorker(Thread);
        }
        RemoveEntryList(&Thread->QueueListEntry);
        Thread->Queue = NULL;
    }
}

static VOID KiJoinQueue(PKQUEUE Queue, PKTHREAD Thread)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);

    if (Thread->Queue != Queue) {
        KiLeaveQueue(Thread);
        Thread->Queue = Queue;
        Queue->CurrentCount++;
        InsertTailList(&Queue->ThreadListHead, &Thread->QueueListEntry);
    }
    KiUnlock(&KiDispatcherLock, Irql);
}

/*
 * KeRemoveQueueEx, which mingw-w64 declares without its calling convention. If the wait fails, its
 * status takes the place of the one entry.
 */
ULONG NTAPI KiRemoveQueueEx(PKQUEUE Queue, KPROCESSOR_MODE Mode, BOOLEAN Alertable,
                            PLARGE_INTEGER Timeout, PLIST_ENTRY *Entries, ULONG Limit)
{
    PKTHREAD Thread = KeGetCurrentThread();
    ULONG Count = 0;

    KiJoinQueue(Queue, Thread);
    const NTSTATUS Status = KeWaitForSingleObject(Queue, WrQueue, Mode, Alertable, Timeout);
    if (Status != STATUS_WAIT_0) {
        Entries[0] = (PLIST_ENTRY)(LONG_PTR)Status;
        return 1;
    }
    do {
        Entries[Count++] = Thread->QueueEntry;
    } while (Count < Limit && KeWaitForSingleObject(Queue, WrQueue, KernelMode, FALSE,
                                                    &(LARGE_INTEGER){0}) == STATUS_WAIT_0);
    return Count;
}

PLIST_ENTRY NTAPI KeRemoveQueue(PRKQUEUE Queue, KPROCESSOR_MODE Mode, PLARGE_INTEGER Timeout)
{
    PLIST_ENTRY Entry;

    KiRemoveQueueEx(Queue, Mode, FALSE, Timeout, &Entry, 1);
    return Entry;
}

/* Returns the entries as a ring without a head. Threads that wait for one get STATUS_ABANDONED. */
PLIST_ENTRY NTAPI KeRundownQueue(PRKQUEUE Queue)
{
    const KIRQL Irql = KiLock(&KiDispatcherLock);
    PLIST_ENTRY First = IsListEmpty(&Queue->EntryListHead) ? NULL : Queue->EntryListHead.Flink;

    RemoveEntryList(&Queue->EntryListHead);
    InitializeListHead(&Queue->EntryListHead);
    Queue->Header.SignalState = 0;
    while (!IsListEmpty(&Queue->Header.WaitListHead)) {
        KiEndWait(
            CONTAINING_RECORD(Queue->Header.WaitListHead.Flink, KWAIT_BLOCK, WaitListEntry)->Thread,
            STATUS_ABANDONED);
    }
    while (!IsListEmpty(&Queue->ThreadListHead)) {
        KiLeaveQueue(CONTAINING_RECORD(Queue->ThreadListHead.Flink, KTHREAD, QueueListEntry));
    }
    KiUnlock(&KiDispatcherLock, Irql);
    return First;
}
