/* What one thread does to another: suspension, alerts and APCs. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/psp.h"

static NTSTATUS PspChangeSuspension(HANDLE Handle, LONG (*Change)(PKTHREAD Thread),
                                    PULONG PreviousCount)
{
    PETHREAD Thread;
    NTSTATUS Status =
        PreviousCount ? ExProbeCallerForWrite(PreviousCount, sizeof(ULONG), 1) : STATUS_SUCCESS;

    if (NT_SUCCESS(Status)) {
        Status = PspReferenceUserThread(Handle, THREAD_SUSPEND_RESUME, &Thread);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    const LONG Previous = Change(&Thread->Tcb);
    if (Previous < 0) {
        Status = PsIsThreadTerminating(Thread) ? STATUS_THREAD_IS_TERMINATING
                                               : STATUS_SUSPEND_COUNT_EXCEEDED;
    } else {
        Status = ExCopyToCallerIfAsked(PreviousCount, &Previous, sizeof(Previous));
    }
    ObDereferenceObject(Thread);
    return Status;
}

NTSTATUS NTAPI NtSuspendThread(HANDLE Handle, PULONG PreviousCount)
{
    return PspChangeSuspension(Handle, KeSuspendThread, PreviousCount);
}

NTSTATUS NTAPI NtResumeThread(HANDLE Handle, PULONG PreviousCount)
{
    return PspChangeSuspension(Handle, KeResumeThread, PreviousCount);
}

static NTSTATUS PspChangeProcessSuspension(HANDLE Handle, LONG (*Change)(PKTHREAD Thread))
{
    PEPROCESS Process;
    const NTSTATUS Status = PspReferenceUserProcess(Handle, PROCESS_SUSPEND_RESUME, &Process);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    KeEnterCriticalRegion(); /* The caller may be one of them. */
    FOR_EACH_THREAD (Thread, Process) {
        if (!PsIsSystemThread(Thread)) {
            Change(&Thread->Tcb);
        }
    }
    KeLeaveCriticalRegion();
    ObDereferenceObject(Process);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtSuspendProcess(HANDLE Handle)
{
    return PspChangeProcessSuspension(Handle, KeSuspendThread);
}

NTSTATUS NTAPI NtResumeProcess(HANDLE Handle)
{
    return PspChangeProcessSuspension(Handle, KeResumeThread);
}

NTSTATUS NTAPI NtAlertThread(HANDLE Handle)
{
    PETHREAD Thread;
    const NTSTATUS Status = ObReferenceForCaller(Handle, THREAD_ALERT, &PspThreadType, &Thread);

    if (NT_SUCCESS(Status)) {
        KeAlertThread(&Thread->Tcb, ExGetPreviousMode());
        ObDereferenceObject(Thread);
    }
    return Status;
}

static VOID NTAPI PspFreeApc(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context, PVOID *Argument1,
                             PVOID *Argument2)
{
    ExFreePool(Apc);
}

NTSTATUS NTAPI NtQueueApcThread(HANDLE Handle, PKNORMAL_ROUTINE Routine, PVOID Context,
                                PVOID Argument1, PVOID Argument2)
{
    PETHREAD Thread;
    NTSTATUS Status = PspReferenceUserThread(Handle, THREAD_SET_CONTEXT, &Thread);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    PKAPC Apc = MmAllocateZeroed(sizeof(*Apc), "Psap");
    if (!Apc) {
        Status = STATUS_NO_MEMORY;
    } else {
        KeInitializeApc(Apc, &Thread->Tcb, OriginalApcEnvironment, PspFreeApc, NULL, Routine,
                        UserMode, Context);
        if (!KeInsertQueueApc(Apc, Argument1, Argument2, IO_NO_INCREMENT)) {
            ExFreePool(Apc);
            Status = STATUS_UNSUCCESSFUL;
        }
    }
    ObDereferenceObject(Thread);
    return Status;
}
