/* Worker threads. One pool serves every queue type. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/ps/ps.h"

enum {
    WorkerCount = 8,
    WorkerPriority = 12,
};

typedef struct _EX_WORKER {
    KEVENT Wake;
    BOOLEAN Busy;
} EX_WORKER;

static KSPIN_LOCK ExpWorkLock;
static STATIC_LIST(ExpWorkQueue);
static EX_WORKER ExpWorkers[WorkerCount];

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
    for (EX_WORKER *Worker = ExpWorkers; Worker < ExpWorkers + WorkerCount; Worker++) {
        if (!Worker->Busy) {
            Worker->Busy = TRUE;
            KeSetEvent(&Worker->Wake, IO_NO_INCREMENT, FALSE);
            break;
        }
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
    }
    Worker->Busy = Found;
    KiUnlock(&ExpWorkLock, Irql);
    return Found;
}

static VOID NTAPI ExpWorkerThread(PVOID Context)
{
    EX_WORKER *Worker = Context;
    WORK_QUEUE_ITEM Work;

    for (;;) {
        KeWaitForSingleObject(&Worker->Wake, WrQueue, KernelMode, FALSE, NULL);
        while (ExpTakeWork(Worker, &Work)) {
            Work.WorkerRoutine(Work.Parameter);
            if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
                KeBugCheckEx(WORKER_THREAD_RETURNED_AT_BAD_IRQL, (ULONG_PTR)Work.WorkerRoutine,
                             KeGetCurrentIrql(), (ULONG_PTR)Work.Parameter, 0);
            }
        }
    }
}

VOID ExpStartWorkers(VOID)
{
    for (EX_WORKER *Worker = ExpWorkers; Worker < ExpWorkers + WorkerCount; Worker++) {
        PKTHREAD Thread;

        KeInitializeEvent(&Worker->Wake, SynchronizationEvent, FALSE);
        if (!NT_SUCCESS(PsStartThread(ExpWorkerThread, Worker, &Thread))) {
            KeBugCheck(PHASE1_INITIALIZATION_FAILED);
        }
        KeSetPriorityThread(Thread, WorkerPriority);
    }
}
