/* How threads and processes end. A thread always ends itself, and the last one ends its process. */
#include "fakekernel/etw/etw.h"
#include "fakekernel/io/system.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/mm/user.h"
#include "fakekernel/ps/psp.h"

/* These two need the lock. The first status that is given counts. */
static VOID PspMarkThread(PETHREAD Thread, NTSTATUS ExitStatus)
{
    if (!Thread->Tcb.MustEnd) {
        Thread->ExitStatus = ExitStatus;
        KeRequestThreadEnd(&Thread->Tcb);
    }
}

static VOID PspMarkProcess(PEPROCESS Process, NTSTATUS ExitStatus)
{
    if (!Process->Ending) {
        Process->Ending = TRUE;
        Process->ExitStatus = ExitStatus;
    }
}

VOID PspTerminateThread(PETHREAD Thread, NTSTATUS ExitStatus)
{
    const KIRQL Irql = KiLock(&PspLock);

    PspMarkThread(Thread, ExitStatus);
    KiUnlock(&PspLock, Irql);
}

VOID PsTerminateProcess(PEPROCESS Process, NTSTATUS ExitStatus)
{
    const KIRQL Irql = KiLock(&PspLock);

    PspMarkProcess(Process, ExitStatus);
    FOR_EACH_ENTRY (ETHREAD, Thread, &Process->Threads, Links) {
        if (Thread != PsGetCurrentThread() && !PsIsSystemThread(Thread)) {
            PspMarkThread(Thread, ExitStatus);
        }
    }
    KiUnlock(&PspLock, Irql);
}

/* Returns whether the thread was the last. */
static BOOLEAN PspLeaveProcess(PEPROCESS Process, PETHREAD Thread)
{
    const KIRQL Irql = KiLock(&PspLock);
    const BOOLEAN IsLast = --Process->LiveThreads == 0;

    Thread->HasLeft = TRUE;
    Process->PastRunTime += KeQueryRunTime(&Thread->Tcb);
    if (IsLast) {
        PspMarkProcess(Process, Thread->ExitStatus);
    }
    KiUnlock(&PspLock, Irql);
    return IsLast;
}

static VOID PspExitProcess(PEPROCESS Process)
{
    /* Whoever waits for the process may count on all its threads being signalled. */
    FOR_EACH_THREAD (Other, Process) {
        if (Other != PsGetCurrentThread()) {
            KeWaitForSingleObject(Other, Executive, KernelMode, FALSE, NULL);
        }
    }
    KeQuerySystemTimePrecise(&Process->ExitTime);
    ExWaitForRundownProtectionRelease(&Process->ExitDelay);
    PspNotifyProcess(Process, NULL);
    FOR_EACH_ENTRY (PSP_MODULE, Module, &Process->Modules, Links) {
        EtwTraceUserImage(Process, Module->Section, Module->Base, FALSE);
    }
    EtwTraceProcessStop(Process);
    ObDeleteHandleTable(Process);
    MmCleanAddressSpace(Process);
    PspFreeModules(Process);
}

static VOID NTAPI PspReapThread(PKDPC Dpc, PVOID Context, PVOID Unused1, PVOID Unused2)
{
    PETHREAD Thread = Context;

    MmDeleteKernelStack(Thread->Tcb.Stack);
    ObDereferenceObject(Thread);
}

VOID PsExitCurrentThread(VOID)
{
    PETHREAD Thread = PsGetCurrentThread();
    PEPROCESS Process = IoThreadToProcess(Thread);

    KeCheckThreadCanEnd((PVOID)Thread->StartRoutine);
    Thread->Tcb.PreviousMode = KernelMode;
    Thread->Exiting = TRUE;
    KeQuerySystemTimePrecise(&Thread->ExitTime);
    EtwTraceThread(Thread, FALSE);
    PspNotifyThread(Thread, FALSE);
    IoCancelThreadIo();
    PsRevertToSelf();
    PspFreeUserThreadMemory(Thread);

    const BOOLEAN IsLast = PspLeaveProcess(Process, Thread);
    if (Process->IptSession) {
        IptNoteThreadExit(IsLast);
    }
    if (IsLast) {
        PspExitProcess(Process);
    }
    KeRunDownApcs();
    KeInitializeDpc(&Thread->Reaper, PspReapThread, Thread);
    KeTerminateThread(&Thread->Reaper, IsLast);
}

static DECLSPEC_NORETURN VOID PspExitWithStatus(NTSTATUS ExitStatus)
{
    PspTerminateThread(PsGetCurrentThread(), ExitStatus);
    PsExitCurrentThread();
}

NTSTATUS NTAPI PsTerminateSystemThread(NTSTATUS ExitStatus)
{
    if (!PsIsSystemThread(PsGetCurrentThread())) {
        return STATUS_INVALID_PARAMETER;
    }
    if (PsGetCurrentThread()->IsKernelsOwn) {
        KeBugCheckEx(ACTIVE_EX_WORKER_THREAD_TERMINATION, (ULONG_PTR)PsGetCurrentThread(), 0, 0, 0);
    }
    PspExitWithStatus(ExitStatus);
}

VOID PsEndProcessByException(const EXCEPTION_RECORD *Record)
{
    PEPROCESS Process = PsGetCurrentProcess();
    struct notice_user_exception Notice = {
        .ip = (ULONG_PTR)Record->ExceptionAddress,
        .code = (ULONG)Record->ExceptionCode,
        .pid = HandleToULong(Process->Id),
    };

    for (ULONG Index = 0; Index < min(Record->NumberParameters, COUNT_OF(Notice.parameters));
         Index++) {
        Notice.parameters[Index] = Record->ExceptionInformation[Index];
    }
    if (!Process->Ending) {
        KdSendNotice(NOTICE_USER_EXCEPTION, &Notice);
    }
    PsTerminateProcess(Process, Record->ExceptionCode);
    PspExitWithStatus(Record->ExceptionCode);
}

/* A thread that is held ends on its way to user mode. */
static VOID PspEndSelf(NTSTATUS ExitStatus)
{
    PspTerminateThread(PsGetCurrentThread(), ExitStatus);
    if (KeGetCurrentThread()->Holds == 0) {
        PsExitCurrentThread();
    }
}

/* A NULL handle means the current thread, unless it is the last. */
NTSTATUS NTAPI NtTerminateThread(HANDLE Handle, NTSTATUS ExitStatus)
{
    PETHREAD Thread;

    if (!Handle && PsGetCurrentProcess()->LiveThreads == 1) {
        return STATUS_CANT_TERMINATE_SELF;
    }
    const NTSTATUS Status =
        PspReferenceUserThread(Handle ? Handle : NtCurrentThread(), THREAD_TERMINATE, &Thread);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PspTerminateThread(Thread, ExitStatus);
    ObDereferenceObject(Thread);
    if (Thread == PsGetCurrentThread()) {
        PspEndSelf(ExitStatus);
    }
    return STATUS_SUCCESS;
}

/* A NULL handle means the current process's other threads. */
NTSTATUS NTAPI NtTerminateProcess(HANDLE Handle, NTSTATUS ExitStatus)
{
    PETHREAD Current = PsGetCurrentThread();
    PEPROCESS Process;
    const NTSTATUS Status =
        PspReferenceUserProcess(Handle ? Handle : NtCurrentProcess(), PROCESS_TERMINATE, &Process);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const BOOLEAN HadEnded = Process->LiveThreads == 0;
    PsTerminateProcess(Process, ExitStatus);
    ObDereferenceObject(Process);
    if (Handle && Process == IoThreadToProcess(Current) && !PsIsSystemThread(Current)) {
        PspEndSelf(ExitStatus);
    }
    return HadEnded ? STATUS_PROCESS_IS_TERMINATING : STATUS_SUCCESS;
}
