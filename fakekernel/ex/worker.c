/* Worker threads. One pool serves every queue type, and grows while all of it is stuck. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/ps/ps.h"

enum {
    FirstWorkers = 7,
    WorkerLimit = 256,
    WorkerPriority = 12,
    Patience = 10 * TIME_UNITS_PER_MILLISECOND,
};

typedef struct _EX_WORKER {
    KEVENT Wake;
    BOOLEAN Busy;
} EX_WORKER;

static KSPIN_LOCK ExpWorkLock;
static STATIC_LIST(ExpWorkQueue);
static EX_WORKER ExpWorkers[WorkerLimit];
static ULONG ExpWorkerCount;
static volatile ULONG ExpItemsTaken;
/* Set from when an item finds every worker busy, until the queue is empty. */
static KEVENT ExpBacklog;

VOID NTAPI ExQueueWorkItem(PWORK_QUEUE_ITEM Item, WORK_QUEUE_TYPE Queue)
{
    enum {
        ItemIsActive = 1
    };
    const KIRQL Irql = KiLock(&ExpWorkLock);

    if (Item->List.Flink) {
        KeBugCheckEx(WORKER_INVALID, ItemIsActive, (ULONG_PTR)Item, Queue, 0);
    }
    InsertTailList(&ExpWorkQueue, &Item->List);

    /* The first that is free, so that an item's thread depends little on timing. */
    EX_WORKER *Worker = ExpWorkers;
    while (Worker < ExpWorkers + ExpWorkerCount && Worker->Busy) {
        Worker++;
    }
    if (Worker < ExpWorkers + ExpWorkerCount) {
        Worker->Busy = TRUE;
        KeSetEvent(&Worker->Wake, IO_NO_INCREMENT, FALSE);
    } else {
        KeSetEvent(&ExpBacklog, IO_NO_INCREMENT, FALSE);
    }
    KiUnlock(&ExpWorkLock, Irql);
}

/* Takes the next item, or marks the worker as free. */
static BOOLEAN ExpTakeWork(EX_WORKER *Worker, WORK_QUEUE_ITEM *Work)
{
    const KIRQL Irql = KiLock(&ExpWorkLock);
    const BOOLEAN Found = !IsListEmpty(&ExpWorkQueue);

    if (Found) {
        PWORK_QUEUE_ITEM Item =
            CONTAINING_RECORD(RemoveHeadList(&ExpWorkQueue), WORK_QUEUE_ITEM, List);

        Item->List.Flink = NULL;
        *Work = *Item;
        ExpItemsTaken++;
    }
    if (IsListEmpty(&ExpWorkQueue) && KeReadStateEvent(&ExpBacklog)) {
        KeClearEvent(&ExpBacklog);
    }
    Worker->Busy = Found;
    KiUnlock(&ExpWorkLock, Irql);
    return Found;
}

/* An item must leave the thread as it found it. */
static VOID ExpCheckWorker(const WORK_QUEUE_ITEM *Work)
{
    const ULONG_PTR Routine = (ULONG_PTR)Work->WorkerRoutine;

    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        KeBugCheckEx(WORKER_THREAD_RETURNED_AT_BAD_IRQL, Routine, KeGetCurrentIrql(),
                     (ULONG_PTR)Work->Parameter, 0);
    }
    if (KeAreApcsDisabled()) {
        KeBugCheckEx(APC_INDEX_MISMATCH, Routine, 0, (USHORT)-KeGetCurrentThread()->CriticalRegions,
                     0);
    }
}

static VOID NTAPI ExpWorkerThread(PVOID Context)
{
    EX_WORKER *Worker = Context;
    WORK_QUEUE_ITEM Work;

    for (;;) {
        KeWaitForSingleObject(&Worker->Wake, WrQueue, KernelMode, FALSE, NULL);
        while (ExpTakeWork(Worker, &Work)) {
            Work.WorkerRoutine(Work.Parameter);
            ExpCheckWorker(&Work);
        }
    }
}

static BOOLEAN ExpStartThread(PKSTART_ROUTINE Routine, PVOID Context)
{
    PKTHREAD Thread;

    if (!NT_SUCCESS(PsStartThread(Routine, Context, &Thread))) {
        return FALSE;
    }
    KeSetPriorityThread(Thread, WorkerPriority);
    ObDereferenceObject(Thread);
    return TRUE;
}

/* Only one thread at a time calls it. */
static BOOLEAN ExpAddWorker(VOID)
{
    EX_WORKER *Worker = &ExpWorkers[ExpWorkerCount];

    KeInitializeEvent(&Worker->Wake, SynchronizationEvent, FALSE);
    if (!ExpStartThread(ExpWorkerThread, Worker)) {
        return FALSE;
    }
    const KIRQL Irql = KiLock(&ExpWorkLock);
    ExpWorkerCount++;
    if (!IsListEmpty(&ExpWorkQueue)) {
        Worker->Busy = TRUE;
        KeSetEvent(&Worker->Wake, IO_NO_INCREMENT, FALSE);
    }
    KiUnlock(&ExpWorkLock, Irql);
    return TRUE;
}

static VOID NTAPI ExpWorkerManager(PVOID Context)
{
    while (ExpWorkerCount < WorkerLimit) {
        KeWaitForSingleObject(&ExpBacklog, WrQueue, KernelMode, FALSE, NULL);
        const ULONG Taken = ExpItemsTaken;

        KeDelayExecutionThread(KernelMode, FALSE, &(LARGE_INTEGER){.QuadPart = -Patience});
        if (ExpItemsTaken == Taken && KeReadStateEvent(&ExpBacklog)) {
            ExpAddWorker();
        }
    }
}

VOID ExpStartWorkers(VOID)
{
    KeInitializeEvent(&ExpBacklog, NotificationEvent, FALSE);
    while (ExpWorkerCount < FirstWorkers && ExpAddWorker()) {
    }
    if (!ExpStartThread(ExpWorkerManager, NULL)) {
        KeBugCheck(PHASE1_INITIALIZATION_FAILED);
    }
}
