/* Waiting for dispatcher objects. */
#include "fakekernel/ke/ke.h"

typedef struct _KWAIT_REQUEST {
    ULONG Count;
    PVOID *Objects;
    WAIT_TYPE Type;
    PKWAIT_BLOCK Blocks;
    ULONG64 Due;
    KWAIT_REASON Reason;
    KPROCESSOR_MODE Mode;
    BOOLEAN Alertable;
} KWAIT_REQUEST;

VOID KiInitializeHeader(DISPATCHER_HEADER *Header, KOBJECTS Type, SIZE_T Size, LONG State)
{
    Header->Lock = 0;
    Header->Type = (UCHAR)Type;
    Header->Size = (UCHAR)(Size / sizeof(LONG));
    Header->SignalState = State;
    InitializeListHead(&Header->WaitListHead);
}

static BOOLEAN KiIsAvailable(const DISPATCHER_HEADER *Object, const KTHREAD *Thread)
{
    const KQUEUE *Queue = (const KQUEUE *)Object;

    if (Object->Type == QueueObject) {
        return Object->SignalState > 0 && Queue->CurrentCount < Queue->MaximumCount;
    }
    return Object->SignalState > 0 ||
           (Object->Type == MutantObject && ((const KMUTANT *)Object)->OwnerThread == Thread);
}

/* Returns STATUS_WAIT_0, or STATUS_ABANDONED_WAIT_0. */
static NTSTATUS KiConsume(DISPATCHER_HEADER *Object, PKTHREAD Thread)
{
    switch (Object->Type) {
    case EventSynchronizationObject:
    case TimerSynchronizationObject:
        Object->SignalState = 0;
        break;
    case SemaphoreObject:
        Object->SignalState--;
        break;
    case QueueObject:
        if (Thread->WaitReason == WrQueue) { /* A plain wait leaves the entry there. */
            KiTakeFromQueue((PKQUEUE)Object, Thread);
        }
        break;
    case MutantObject:
        return KiAcquireMutant((PKMUTANT)Object, Thread);
    default:
        break;
    }
    return STATUS_WAIT_0;
}

/* Takes what the thread's wait blocks ask for, if they can have it. */
static BOOLEAN KiTryToSatisfy(PKTHREAD Thread, NTSTATUS *Status)
{
    BOOLEAN AllAvailable = Thread->WaitBlocks != NULL;

    for (PKWAIT_BLOCK Block = Thread->WaitBlocks; Block; Block = Block->NextWaitBlock) {
        if (!KiIsAvailable(Block->Object, Thread)) {
            AllAvailable = FALSE;
        } else if (Block->WaitType == WaitAny) {
            *Status = KiConsume(Block->Object, Thread) + Block->WaitKey;
            return TRUE;
        }
    }
    if (AllAvailable) {
        *Status = STATUS_WAIT_0;
        for (PKWAIT_BLOCK Block = Thread->WaitBlocks; Block; Block = Block->NextWaitBlock) {
            *Status |= KiConsume(Block->Object, Thread);
        }
    }
    return AllAvailable;
}

VOID KiEndWait(PKTHREAD Thread, NTSTATUS Status)
{
    for (PKWAIT_BLOCK Block = Thread->WaitBlocks; Block; Block = Block->NextWaitBlock) {
        RemoveEntryList(&Block->WaitListEntry);
    }
    KiRemoveTimer(&Thread->Timeout);
    Thread->Waiting = FALSE;
    Thread->WaitStatus = Status;
    if (Thread->Queue) {
        Thread->Queue->CurrentCount++;
    }
    KiReadyThread(Thread);
}

VOID KiWakeWaiters(DISPATCHER_HEADER *Object)
{
    PLIST_ENTRY Entry = Object->WaitListHead.Flink;

    while (Object->SignalState > 0 && Entry != &Object->WaitListHead) {
        const KWAIT_BLOCK *Block = CONTAINING_RECORD(Entry, KWAIT_BLOCK, WaitListEntry);
        PKTHREAD Thread = Block->Thread;
        NTSTATUS Status = STATUS_TIMEOUT;

        if (Block == &Thread->TimeoutBlock) {
            KiEndWait(Thread, Status);
            return;
        }
        if (KiTryToSatisfy(Thread, &Status)) {
            KiEndWait(Thread, Status);
            Entry = Object->WaitListHead.Flink; /* That may have removed any entry. */
        } else {
            Entry = Entry->Flink;
        }
    }
}

static VOID KiBuildWaitBlocks(PKTHREAD Thread, const KWAIT_REQUEST *Request)
{
    Thread->WaitReason = Request->Reason;
    Thread->WaitBlocks = NULL;
    for (ULONG Index = Request->Count; Index-- > 0;) {
        Request->Blocks[Index] = (KWAIT_BLOCK){
            .Thread = Thread,
            .Object = Request->Objects[Index],
            .NextWaitBlock = Thread->WaitBlocks,
            .WaitKey = (USHORT)Index,
            .WaitType = (UCHAR)Request->Type,
        };
        Thread->WaitBlocks = &Request->Blocks[Index];
    }
}

static NTSTATUS KiBlock(PKTHREAD Thread, const KWAIT_REQUEST *Request, KIRQL Irql)
{
    for (PKWAIT_BLOCK Block = Thread->WaitBlocks; Block; Block = Block->NextWaitBlock) {
        InsertTailList(&((DISPATCHER_HEADER *)Block->Object)->WaitListHead, &Block->WaitListEntry);
    }
    if (Request->Due != TIME_NEVER) {
        Thread->TimeoutBlock.Thread = Thread;
        InitializeListHead(&Thread->Timeout.Header.WaitListHead);
        InsertTailList(&Thread->Timeout.Header.WaitListHead, &Thread->TimeoutBlock.WaitListEntry);
        KiInsertTimer(&Thread->Timeout, Request->Due);
    }
    Thread->Waiting = TRUE;
    Thread->Alertable = Request->Alertable;
    Thread->WaitMode = Request->Mode;
    Thread->WaitIrql = Irql;
    Thread->WaitStart = KiQueryTime();
    KiPauseQueueWorker(Thread);
    KiSwitchThread();
    return Thread->WaitStatus;
}

static NTSTATUS KiWaitOnce(PKTHREAD Thread, const KWAIT_REQUEST *Request, KIRQL Irql)
{
    PKQUEUE Queue = Request->Reason == WrQueue ? Thread->Queue : NULL;
    NTSTATUS Status;

    if (Irql == PASSIVE_LEVEL && KiHasDeliverableApc(Thread)) {
        KiRequestApcIfPending();
        return STATUS_KERNEL_APC;
    }
    KiBuildWaitBlocks(Thread, Request);

    /* A worker that comes back for more does not count against its queue's limit. */
    if (Queue) {
        Queue->CurrentCount--;
    }
    const BOOLEAN Satisfied = KiTryToSatisfy(Thread, &Status);
    if (Queue) {
        Queue->CurrentCount++;
    }
    if (Satisfied) {
        return Status;
    }
    Status = KiTakeAlert(Thread, Request->Mode, Request->Alertable);
    if (Status != STATUS_SUCCESS) {
        return Status;
    }
    return Request->Due == 0 ? STATUS_TIMEOUT : KiBlock(Thread, Request, Irql);
}

static NTSTATUS KiWait(const KWAIT_REQUEST *Request)
{
    PKTHREAD Thread = KeGetCurrentThread();
    NTSTATUS Status;

    /* A kernel APC runs between two rounds, when the IRQL drops, and may itself wait. */
    do {
        const KIRQL Irql = KiLock(&KiDispatcherLock);

        Status = KiWaitOnce(Thread, Request, Irql);
        KiUnlock(&KiDispatcherLock, Irql);
    } while (Status == STATUS_KERNEL_APC);
    return Status;
}

static ULONG64 KiCheckTimeout(const LARGE_INTEGER *Timeout, const VOID *Object)
{
    const BOOLEAN Polls = Timeout && Timeout->QuadPart == 0;

    KiRequireIrql(PASSIVE_LEVEL, Polls ? DISPATCH_LEVEL : APC_LEVEL, VerifierWaitIrql, Object);
    return Timeout ? KiDueTime(*Timeout) : TIME_NEVER;
}

NTSTATUS NTAPI KeWaitForMultipleObjects(ULONG Count, PVOID Objects[], WAIT_TYPE Type,
                                        KWAIT_REASON Reason, KPROCESSOR_MODE Mode,
                                        BOOLEAN Alertable, PLARGE_INTEGER Timeout,
                                        PKWAIT_BLOCK Blocks)
{
    if (Count > (Blocks ? MAXIMUM_WAIT_OBJECTS : THREAD_WAIT_OBJECTS)) {
        KeBugCheck(MAXIMUM_WAIT_OBJECTS_EXCEEDED);
    }
    const KWAIT_REQUEST Request = {
        .Count = Count,
        .Objects = Objects,
        .Type = Type,
        .Blocks = Blocks ? Blocks : KeGetCurrentThread()->OwnWaitBlocks,
        .Due = KiCheckTimeout(Timeout, Objects),
        .Reason = Reason,
        .Mode = Mode,
        .Alertable = Alertable,
    };
    return KiWait(&Request);
}

NTSTATUS NTAPI KeWaitForSingleObject(PVOID Object, KWAIT_REASON Reason, KPROCESSOR_MODE Mode,
                                     BOOLEAN Alertable, PLARGE_INTEGER Timeout)
{
    const KWAIT_REQUEST Request = {
        .Count = 1,
        .Objects = &Object,
        .Type = WaitAny,
        .Blocks = KeGetCurrentThread()->OwnWaitBlocks,
        .Due = KiCheckTimeout(Timeout, Object),
        .Reason = Reason,
        .Mode = Mode,
        .Alertable = Alertable,
    };
    return KiWait(&Request);
}

VOID KeWaitForLock(PKEVENT Event, KWAIT_REASON Reason, KOBSTACLE *Obstacle)
{
    PKTHREAD Thread = KeGetCurrentThread();
    KOBSTACLE *Before = Thread->Obstacle; /* An APC may wait on top of a wait. */

    Thread->Obstacle = Obstacle;
    KeWaitForSingleObject(Event, Reason, KernelMode, FALSE, NULL);
    Thread->Obstacle = Before;
}

NTSTATUS NTAPI KeDelayExecutionThread(KPROCESSOR_MODE Mode, BOOLEAN Alertable,
                                      PLARGE_INTEGER Interval)
{
    KiRequireIrql(PASSIVE_LEVEL, APC_LEVEL, VerifierWaitIrql, NULL);
    const KWAIT_REQUEST Request = {.Due = KiDueTime(*Interval),
                                   .Reason = DelayExecution,
                                   .Mode = Mode,
                                   .Alertable = Alertable};
    const NTSTATUS Status = KiWait(&Request);

    if (Status != STATUS_TIMEOUT) {
        return Status;
    }
    if (Request.Due == 0) {
        KeYieldExecution();
    }
    return STATUS_SUCCESS;
}
