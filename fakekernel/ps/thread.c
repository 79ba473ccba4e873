/* System threads. */
#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"
#include "fakekernel/ps/ps.h"

enum {
    SystemProcessId = 4,
    IdStep = 4,
};

/* Threads that can be found by id: those that have not ended, or are still referenced. */
static STATIC_LIST(PspThreadsById);
static KSPIN_LOCK PspIdLock;
static ULONG_PTR PspLastId = SystemProcessId;

static VOID PspDeleteThread(PVOID Object)
{
    const KIRQL Irql = KiLock(&PspIdLock);

    RemoveEntryList(&((PETHREAD)Object)->IdListEntry);
    KiUnlock(&PspIdLock, Irql);
}

static OBJECT_TYPE PspThreadType = {.Delete = PspDeleteThread, .IsWaitable = TRUE};
static OBJECT_TYPE PspProcessType = {.IsWaitable = TRUE};

/* exports.def names these PsThreadType and PsProcessType. */
POBJECT_TYPE PspThreadTypePointer = &PspThreadType;
POBJECT_TYPE PspProcessTypePointer = &PspProcessType;
PEPROCESS PsInitialSystemProcess;

VOID PsInitialize(VOID)
{
    EPROCESS *Process = ObAllocateObject(&PspProcessType, sizeof(*Process));

    KeInitializeSystemProcess(&Process->Pcb);
    Process->Id = (HANDLE)SystemProcessId;
    PsInitialSystemProcess = Process;
}

static VOID NTAPI PspReapThread(PKDPC Dpc, PVOID Context, PVOID Unused1, PVOID Unused2)
{
    PETHREAD Thread = Context;

    MmDeleteKernelStack(Thread->Tcb.Stack);
    ObDereferenceObject(Thread);
}

NTSTATUS NTAPI PsTerminateSystemThread(NTSTATUS ExitStatus)
{
    PETHREAD Thread = PsGetCurrentThread();

    KeCheckThreadCanEnd((PVOID)Thread->StartRoutine);
    Thread->ExitStatus = ExitStatus;
    PsNotifyThread(Thread->Tcb.Cid.UniqueThread, FALSE);
    KeRunDownApcs();
    KeInitializeDpc(&Thread->Reaper, PspReapThread, Thread);
    KeTerminateThread(&Thread->Reaper);
}

static VOID PspSystemThreadStartup(PKTHREAD Tcb)
{
    const ETHREAD *Thread = (PETHREAD)Tcb;

    Thread->StartRoutine(Thread->StartContext);
    PsTerminateSystemThread(STATUS_SUCCESS);
}

NTSTATUS PsStartThread(PKSTART_ROUTINE Routine, PVOID Context, PKTHREAD *Started)
{
    const KSTACK Stack = MmCreateKernelStack(ARCH_KERNEL_STACK_SIZE);
    PETHREAD Thread = Stack.Base ? ObAllocateObject(&PspThreadType, sizeof(*Thread)) : NULL;

    if (!Thread) {
        if (Stack.Base) {
            MmDeleteKernelStack(Stack);
        }
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    KeInitializeThread(&Thread->Tcb, &PsInitialSystemProcess->Pcb, Stack, PspSystemThreadStartup);
    InitializeListHead(&Thread->IrpList);
    Thread->StartRoutine = Routine;
    Thread->StartContext = Context;
    Thread->ExitStatus = STATUS_PENDING;
    ObReferenceObject(Thread); /* its own, until it is reaped */

    const KIRQL Irql = KiLock(&PspIdLock);
    PspLastId += IdStep;
    Thread->Tcb.Cid = (CLIENT_ID){(HANDLE)SystemProcessId, (HANDLE)PspLastId};
    InsertTailList(&PspThreadsById, &Thread->IdListEntry);
    KiUnlock(&PspIdLock, Irql);

    PsNotifyThread(Thread->Tcb.Cid.UniqueThread, TRUE);
    *Started = &Thread->Tcb;
    KeStartThread(&Thread->Tcb);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI PsCreateSystemThread(PHANDLE Handle, ULONG Access, POBJECT_ATTRIBUTES Attributes,
                                    HANDLE Process, PCLIENT_ID ClientId, PKSTART_ROUTINE Routine,
                                    PVOID Context)
{
    PKTHREAD Thread;

    if (Process && Process != NtCurrentProcess()) {
        return STATUS_INVALID_HANDLE;
    }
    const NTSTATUS Status = PsStartThread(Routine, Context, &Thread);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (ClientId) {
        *ClientId = Thread->Cid;
    }
    return ObCreateHandle(Thread, Access, Handle);
}

/* Fails once the count has reached zero: the thread is then about to leave the list. */
static BOOLEAN PspTryToReference(PETHREAD Thread)
{
    _Atomic LONG *References = &ObpHeaderOf(Thread)->References;
    LONG Seen = *References;

    while (Seen != 0 && !atomic_compare_exchange_weak(References, &Seen, Seen + 1)) {
    }
    return Seen != 0;
}

NTSTATUS NTAPI PsLookupThreadByThreadId(HANDLE Id, PETHREAD *Result)
{
    const KIRQL Irql = KiLock(&PspIdLock);
    PETHREAD Found = NULL;

    FOR_EACH_ENTRY (ETHREAD, Thread, &PspThreadsById, IdListEntry) {
        if (Thread->Tcb.Cid.UniqueThread == Id && PspTryToReference(Thread)) {
            Found = Thread;
        }
    }
    KiUnlock(&PspIdLock, Irql);
    *Result = Found;
    return Found ? STATUS_SUCCESS : STATUS_INVALID_PARAMETER;
}

NTSTATUS NTAPI PsGetThreadExitStatus(PETHREAD Thread)
{
    return Thread->ExitStatus;
}

HANDLE NTAPI PsGetThreadId(PETHREAD Thread)
{
    return Thread->Tcb.Cid.UniqueThread;
}

HANDLE NTAPI PsGetThreadProcessId(PETHREAD Thread)
{
    return Thread->Tcb.Cid.UniqueProcess;
}

HANDLE NTAPI PsGetCurrentThreadId(VOID)
{
    return KeGetCurrentThread()->Cid.UniqueThread;
}

HANDLE NTAPI PsGetCurrentProcessId(VOID)
{
    return KeGetCurrentThread()->Cid.UniqueProcess;
}

PEPROCESS NTAPI IoGetCurrentProcess(VOID)
{
    return (PEPROCESS)KeGetCurrentProcess();
}

PEPROCESS NTAPI IoThreadToProcess(PETHREAD Thread)
{
    return (PEPROCESS)Thread->Tcb.Process;
}

HANDLE NTAPI PsGetProcessId(PEPROCESS Process)
{
    return Process->Id;
}

KPROCESSOR_MODE NTAPI ExGetPreviousMode(VOID)
{
    return KeGetCurrentThread()->PreviousMode;
}
