/* What one thread does to another: suspension, alerts, APCs and contexts. */
#include "fakekernel/ex/reply.h"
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
    for (PETHREAD Thread = NULL; (Thread = PsGetNextProcessThread(Process, Thread)) != NULL;) {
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

/* Only a thread itself can reach its user context, so it is asked to by a special APC. */
typedef struct _PSP_CONTEXT_REQUEST {
    KAPC Apc;
    KEVENT Done;
    BOOLEAN Sets;
    BOOLEAN Served;
    CONTEXT Context;
} PSP_CONTEXT_REQUEST;

static VOID NTAPI PspServeContext(PKAPC Apc, PKNORMAL_ROUTINE *Routine, PVOID *Context,
                                  PVOID *Argument1, PVOID *Argument2)
{
    PSP_CONTEXT_REQUEST *Request = CONTAINING_RECORD(Apc, PSP_CONTEXT_REQUEST, Apc);

    Request->Served = KeGetCurrentThread()->ReachedUserMode;
    if (Request->Served && Request->Sets) {
        KiSetUserContext(&Request->Context);
    } else if (Request->Served) {
        const ULONG Wanted = Request->Context.ContextFlags;

        KiGetUserContext(&Request->Context);
        Request->Context.ContextFlags &= Wanted;
    }
    KeSetEvent(&Request->Done, IO_NO_INCREMENT, FALSE);
}

static NTSTATUS PspAskForContext(PETHREAD Thread, PSP_CONTEXT_REQUEST *Request)
{
    KeInitializeEvent(&Request->Done, SynchronizationEvent, FALSE);
    KeInitializeApc(&Request->Apc, &Thread->Tcb, OriginalApcEnvironment, PspServeContext, NULL,
                    NULL, KernelMode, NULL);
    while (!Thread->Exiting && KeInsertQueueApc(&Request->Apc, NULL, NULL, IO_NO_INCREMENT)) {
        KeWaitForSingleObject(&Request->Done, Executive, KernelMode, FALSE, NULL);
        if (Request->Served) {
            return STATUS_SUCCESS;
        }
        /* It is still on its way to user mode. */
        KeDelayExecutionThread(KernelMode, FALSE,
                               &(LARGE_INTEGER){.QuadPart = -TIME_UNITS_PER_MILLISECOND});
    }
    return STATUS_UNSUCCESSFUL;
}

static NTSTATUS PspAccessContext(HANDLE Handle, PCONTEXT Context, BOOLEAN Sets)
{
    PSP_CONTEXT_REQUEST Request = {.Sets = Sets};
    PETHREAD Thread;
    NTSTATUS Status =
        PspReferenceUserThread(Handle, Sets ? THREAD_SET_CONTEXT : THREAD_GET_CONTEXT, &Thread);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = ExCopyFromCaller(&Request.Context, Context, sizeof(*Context));
    if (NT_SUCCESS(Status)) {
        Status = PspAskForContext(Thread, &Request);
    }
    ObDereferenceObject(Thread);
    return NT_SUCCESS(Status) && !Sets ? ExCopyToCaller(Context, &Request.Context, sizeof(*Context))
                                       : Status;
}

NTSTATUS NTAPI NtGetContextThread(HANDLE Handle, PCONTEXT Context)
{
    return PspAccessContext(Handle, Context, FALSE);
}

NTSTATUS NTAPI NtSetContextThread(HANDLE Handle, PCONTEXT Context)
{
    return PspAccessContext(Handle, Context, TRUE);
}
