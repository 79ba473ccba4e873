/* Finding processes and threads. One stays listed, and keeps its id, until it is deleted. */
#include "fakekernel/ps/psp.h"

enum {
    IdStep = 4
};

KSPIN_LOCK PspLock;

static STATIC_LIST(PspProcesses);
static ULONG_PTR PspLastId;

static HANDLE PspNextId(VOID)
{
    PspLastId += IdStep;
    return (HANDLE)PspLastId;
}

static VOID PspAddThread(PEPROCESS Process, PETHREAD Thread)
{
    Thread->Tcb.Cid = (CLIENT_ID){Process->Id, PspNextId()};
    InsertTailList(&Process->Threads, &Thread->Links);
    Process->LiveThreads++;
}

VOID PspListProcess(PEPROCESS Process, PETHREAD FirstThread)
{
    const KIRQL Irql = KiLock(&PspLock);

    Process->Id = PspNextId();
    InsertTailList(&PspProcesses, &Process->Links);
    if (FirstThread) {
        PspAddThread(Process, FirstThread);
    }
    KiUnlock(&PspLock, Irql);
}

NTSTATUS PspListThread(PETHREAD Thread)
{
    PEPROCESS Process = IoThreadToProcess(Thread);
    const KIRQL Irql = KiLock(&PspLock);
    const BOOLEAN Refused = Process->Ending;

    if (!Refused) {
        PspAddThread(Process, Thread);
    }
    KiUnlock(&PspLock, Irql);
    return Refused ? STATUS_PROCESS_IS_TERMINATING : STATUS_SUCCESS;
}

VOID PspUnlist(PLIST_ENTRY Links)
{
    const KIRQL Irql = KiLock(&PspLock);

    RemoveEntryList(Links);
    KiUnlock(&PspLock, Irql);
}

/* Skips an object whose last reference has gone: it is about to leave the list. */
static PVOID PspNextObject(const LIST_ENTRY *Head, PVOID Previous, SIZE_T LinksOffset)
{
    const KIRQL Irql = KiLock(&PspLock);
    const LIST_ENTRY *Links = Previous ? (PLIST_ENTRY)((PUCHAR)Previous + LinksOffset) : Head;
    PVOID Next;

    do {
        Links = Links->Flink;
        Next = Links != Head ? (PUCHAR)Links - LinksOffset : NULL;
    } while (Next && !ObReferenceObjectSafe(Next));
    KiUnlock(&PspLock, Irql);
    if (Previous) {
        ObDereferenceObject(Previous);
    }
    return Next;
}

PEPROCESS PsGetNextProcess(PEPROCESS Previous)
{
    return PspNextObject(&PspProcesses, Previous, offsetof(EPROCESS, Links));
}

PETHREAD PsGetNextProcessThread(PEPROCESS Process, PETHREAD Previous)
{
    return PspNextObject(&Process->Threads, Previous, offsetof(ETHREAD, Links));
}

NTSTATUS NTAPI PsLookupProcessByProcessId(HANDLE Id, PEPROCESS *Result)
{
    PEPROCESS Process = PsGetNextProcess(NULL);

    while (Process && Process->Id != Id) {
        Process = PsGetNextProcess(Process);
    }
    *Result = Process;
    return Process ? STATUS_SUCCESS : STATUS_INVALID_CID;
}

NTSTATUS NTAPI PsLookupThreadByThreadId(HANDLE Id, PETHREAD *Result)
{
    const KIRQL Irql = KiLock(&PspLock);
    PETHREAD Found = NULL;

    FOR_EACH_ENTRY (EPROCESS, Process, &PspProcesses, Links) {
        FOR_EACH_ENTRY (ETHREAD, Thread, &Process->Threads, Links) {
            if (Thread->Tcb.Cid.UniqueThread == Id && ObReferenceObjectSafe(Thread)) {
                Found = Thread;
            }
        }
    }
    KiUnlock(&PspLock, Irql);
    *Result = Found;
    return Found ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
}

NTSTATUS NTAPI PsLookupProcessThreadByCid(PCLIENT_ID Cid, PEPROCESS *Process, PETHREAD *Thread)
{
    if (!NT_SUCCESS(PsLookupThreadByThreadId(Cid->UniqueThread, Thread))) {
        return STATUS_INVALID_CID;
    }
    if (PsGetThreadProcessId(*Thread) != Cid->UniqueProcess) {
        ObDereferenceObject(*Thread);
        return STATUS_INVALID_CID;
    }
    if (Process) {
        *Process = IoThreadToProcess(*Thread);
        ObReferenceObject(*Process);
    }
    return STATUS_SUCCESS;
}

VOID PsCheckUnloadedImage(const VOID *Base, SIZE_T Size)
{
    const KIRQL Irql = KiLock(&PspLock);

    FOR_EACH_ENTRY (EPROCESS, Process, &PspProcesses, Links) {
        FOR_EACH_ENTRY (ETHREAD, Thread, &Process->Threads, Links) {
            if (!Thread->Exiting && PsIsSystemThread(Thread)) {
                KeCheckForRoutine((PVOID)Thread->StartRoutine, Base, Size);
            }
        }
    }
    KiUnlock(&PspLock, Irql);
    PspCheckNotifyRoutines(Base, Size);
    KeCheckForCallbacks(Base, Size);
}
