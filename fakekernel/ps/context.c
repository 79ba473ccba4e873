/* Reading and setting a thread's user-mode registers. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ps/psp.h"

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
        KiSleepBriefly();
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
