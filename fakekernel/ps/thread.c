/* Thread objects, system threads, and what drivers can ask about a thread. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/psp.h"

static VOID PspDeleteThread(PVOID Object)
{
    PETHREAD Thread = Object;

    PspUnlist(&Thread->Links);
    if (!Thread->Exiting) {
        MmDeleteKernelStack(Thread->Tcb.Stack); /* It never ran. */
    }
    ObDereferenceObject(IoThreadToProcess(Thread));
}

static ACCESS_MASK PspImpliedThreadAccess(ACCESS_MASK Granted)
{
    return (Granted & THREAD_QUERY_INFORMATION ? THREAD_QUERY_LIMITED_INFORMATION : 0) |
           (Granted & THREAD_SET_INFORMATION ? THREAD_SET_LIMITED_INFORMATION : 0);
}

OBJECT_TYPE PspThreadType = {
    .Self = &PspThreadType,
    .Name = L"Thread",
    .Mapping =
        {
            STANDARD_RIGHTS_READ | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION,
            STANDARD_RIGHTS_WRITE | THREAD_TERMINATE | THREAD_SUSPEND_RESUME | THREAD_ALERT |
                THREAD_SET_CONTEXT | THREAD_SET_INFORMATION | THREAD_SET_LIMITED_INFORMATION,
            STANDARD_RIGHTS_EXECUTE | SYNCHRONIZE | THREAD_QUERY_LIMITED_INFORMATION,
            THREAD_ALL_ACCESS,
        },
    .ValidAccess = THREAD_ALL_ACCESS,
    .ImpliedAccess = PspImpliedThreadAccess,
    .IsWaitable = TRUE,
    .Delete = PspDeleteThread,
};

/* exports.inc names this PsThreadType. */
POBJECT_TYPE PspThreadTypePointer = &PspThreadType;

PETHREAD PspAllocateThread(PEPROCESS Process, VOID (*Startup)(PKTHREAD Thread),
                           PKSTART_ROUTINE Routine, PVOID Context)
{
    const KSTACK Stack = MmCreateKernelStack(ARCH_KERNEL_STACK_SIZE);
    PETHREAD Thread = Stack.Base ? ObAllocateObject(&PspThreadType, sizeof(*Thread)) : NULL;

    if (!Thread) {
        if (Stack.Base) {
            MmDeleteKernelStack(Stack);
        }
        return NULL;
    }
    ObReferenceObject(Process);
    KeInitializeThread(&Thread->Tcb, &Process->Pcb, Stack, Startup);
    InitializeListHead(&Thread->Links);
    InitializeListHead(&Thread->IrpList);
    KeQuerySystemTimePrecise(&Thread->CreateTime);
    Thread->StartRoutine = Routine;
    Thread->StartContext = Context;
    return Thread;
}

PKTHREAD PsAllocateIdleThread(VOID)
{
    OBJECT_HEADER *Header = MmAllocateBootMemory(sizeof(*Header) + sizeof(ETHREAD));
    PETHREAD Thread = (PETHREAD)(Header + 1);

    Header->Type = &PspThreadType;
    Header->References = 1;
    InitializeListHead(&Thread->IrpList);
    return &Thread->Tcb;
}

VOID PspStartThread(PETHREAD Thread)
{
    ObReferenceObject(Thread); /* its own, until it is reaped */
    EtwTraceThread(Thread, TRUE);
    IptNoteEvent(PT_AT_THREAD_CREATE);
    if (IoThreadToProcess(Thread)->IptSession) {
        IptNoteNewThread(Thread);
    }
    PspNotifyThread(Thread, TRUE);
    KeStartThread(&Thread->Tcb);
}

static VOID PspSystemThreadStartup(PKTHREAD Tcb)
{
    PETHREAD Thread = (PETHREAD)Tcb;

    Thread->StartRoutine(Thread->StartContext);
    Thread->IsKernelsOwn = FALSE;
    PsTerminateSystemThread(STATUS_SUCCESS);
}

static NTSTATUS PspStartSystemThread(PEPROCESS Process, PKSTART_ROUTINE Routine, PVOID Context,
                                     BOOLEAN IsKernelsOwn, PKTHREAD *Started)
{
    PETHREAD Thread = PspAllocateThread(Process, PspSystemThreadStartup, Routine, Context);

    if (!Thread) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = PspListThread(Thread);
    if (!NT_SUCCESS(Status)) {
        ObDereferenceObject(Thread);
        return Status;
    }
    Thread->IsKernelsOwn = IsKernelsOwn;
    *Started = &Thread->Tcb;
    PspStartThread(Thread);
    return STATUS_SUCCESS;
}

NTSTATUS PsStartThread(PKSTART_ROUTINE Routine, PVOID Context, PKTHREAD *Thread)
{
    return PspStartSystemThread(PsInitialSystemProcess, Routine, Context, TRUE, Thread);
}

/* The handle is a kernel handle, whatever the attributes say. */
NTSTATUS NTAPI PsCreateSystemThread(PHANDLE Handle, ULONG Access, POBJECT_ATTRIBUTES Attributes,
                                    HANDLE ProcessHandle, PCLIENT_ID ClientId,
                                    PKSTART_ROUTINE Routine, PVOID Context)
{
    PVOID Process = PsInitialSystemProcess;
    PKTHREAD Thread;
    NTSTATUS Status;

    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, VerifierIrqlPsPassive, NULL);
    if (ProcessHandle) {
        Status = ObReferenceObjectByHandle(ProcessHandle, PROCESS_CREATE_THREAD, &PspProcessType,
                                           KernelMode, &Process, NULL);
    } else {
        Status =
            ObReferenceObjectByPointer(Process, PROCESS_CREATE_THREAD, &PspProcessType, KernelMode);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = PspStartSystemThread(Process, Routine, Context, FALSE, &Thread);
    ObDereferenceObject(Process);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (ClientId) {
        *ClientId = Thread->Cid;
    }
    return ObCreateHandle(Thread, Access, Handle);
}

NTSTATUS NTAPI PsGetThreadExitStatus(PETHREAD Thread)
{
    return Thread->Exiting ? Thread->ExitStatus : STATUS_PENDING;
}

BOOLEAN NTAPI PsIsThreadTerminating(PETHREAD Thread)
{
    return Thread->Tcb.MustEnd;
}

BOOLEAN NTAPI PsIsSystemThread(PETHREAD Thread)
{
    return Thread->Tcb.Teb == NULL;
}

HANDLE NTAPI PsGetThreadId(PETHREAD Thread)
{
    return Thread->Tcb.Cid.UniqueThread;
}

HANDLE NTAPI PsGetThreadProcessId(PETHREAD Thread)
{
    return Thread->Tcb.Cid.UniqueProcess;
}

PEPROCESS NTAPI IoThreadToProcess(PETHREAD Thread)
{
    return (PEPROCESS)Thread->Tcb.Process;
}

PVOID NTAPI PsGetThreadTeb(PETHREAD Thread)
{
    return Thread->Tcb.Teb;
}

PVOID NTAPI PsGetCurrentThreadTeb(VOID)
{
    return KeIsAttachedProcess() ? NULL : KeGetCurrentThread()->Teb;
}

HANDLE NTAPI PsGetCurrentThreadId(VOID)
{
    return KeGetCurrentThread()->Cid.UniqueThread;
}

HANDLE NTAPI PsGetCurrentProcessId(VOID)
{
    return KeGetCurrentThread()->Cid.UniqueProcess;
}

KPROCESSOR_MODE NTAPI ExGetPreviousMode(VOID)
{
    return KeGetCurrentThread()->PreviousMode;
}
