/* Where APCs and exceptions arrive, by way of the dispatchers in stubs.S. */
#include "fakekernel/ntdll/frames.h"
#include "fakekernel/ntdll/internal.h"

/* A handler that is removed keeps its entry, since a dispatch may be looking at it. */
typedef struct _RTL_VECTORED_HANDLER {
    struct _RTL_VECTORED_HANDLER *_Atomic Next;
    _Atomic(PVECTORED_EXCEPTION_HANDLER) Routine;
} RTL_VECTORED_HANDLER;

static RTL_CRITICAL_SECTION RtlpVectoredLock = STATIC_CRITICAL_SECTION; /* for changes */
static RTL_VECTORED_HANDLER RtlpVectoredHead;

PVOID NTAPI RtlAddVectoredExceptionHandler(ULONG First, PVECTORED_EXCEPTION_HANDLER Routine)
{
    RTL_VECTORED_HANDLER *Handler = RtlAllocateHeap(&RtlpProcessHeap, 0, sizeof(*Handler));
    RTL_VECTORED_HANDLER *Before = &RtlpVectoredHead;

    if (Handler) {
        RtlEnterCriticalSection(&RtlpVectoredLock);
        while (!First && Before->Next) {
            Before = Before->Next;
        }
        Handler->Routine = Routine;
        Handler->Next = Before->Next;
        Before->Next = Handler;
        RtlLeaveCriticalSection(&RtlpVectoredLock);
    }
    return Handler;
}

ULONG NTAPI RtlRemoveVectoredExceptionHandler(PVOID Handle)
{
    RTL_VECTORED_HANDLER *Before = &RtlpVectoredHead;

    RtlEnterCriticalSection(&RtlpVectoredLock);
    while (Before->Next && Before->Next != Handle) {
        Before = Before->Next;
    }
    RTL_VECTORED_HANDLER *Handler = Before->Next;
    if (Handler) {
        Handler->Routine = NULL;
        Before->Next = Handler->Next;
    }
    RtlLeaveCriticalSection(&RtlpVectoredLock);
    return Handler != NULL;
}

VOID RtlpDispatchOrDie(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    EXCEPTION_POINTERS Exception = {Record, Context};

    for (const RTL_VECTORED_HANDLER *Handler = &RtlpVectoredHead; Handler;
         Handler = Handler->Next) {
        const PVECTORED_EXCEPTION_HANDLER Routine = Handler->Routine;

        if (Routine && Routine(&Exception) == EXCEPTION_CONTINUE_EXECUTION &&
            !(Record->ExceptionFlags & EXCEPTION_NONCONTINUABLE)) {
            return;
        }
    }
    if (!RtlDispatchException(Record, Context)) {
        NtTerminateProcess(NtCurrentProcess(), NtRaiseException(Record, Context, FALSE));
    }
}

VOID RtlpDeliverException(PEXCEPTION_RECORD Record, PCONTEXT Context)
{
    RtlpDispatchOrDie(Record, Context);
    RtlRaiseStatus(NtContinue(Context, FALSE));
}

VOID RtlpDeliverApc(const USER_APC *Apc, PCONTEXT Interrupted)
{
    Apc->Routine(Apc->Context, Apc->Argument1, Apc->Argument2);
    RtlRaiseStatus(NtContinue(Interrupted, TRUE));
}
