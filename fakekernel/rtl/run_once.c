/* One-time initialization. The word has a state in its low bits, and at last the context. */
#include "fakekernel/nt.h"

enum {
    Untouched,
    InProgress,
    Complete,
    InProgressByMany, /* RTL_RUN_ONCE_ASYNC */
    StateMask = 3,
};

static BOOLEAN RtlpChangeState(PRTL_RUN_ONCE Once, ULONG_PTR From, ULONG_PTR To)
{
    return InterlockedCompareExchangePointer(&Once->Ptr, (PVOID)To, (PVOID)From) == (PVOID)From;
}

VOID NTAPI RtlRunOnceInitialize(PRTL_RUN_ONCE Once)
{
    Once->Ptr = NULL;
}

/* Returns STATUS_PENDING to a caller that is to initialize. */
NTSTATUS NTAPI RtlRunOnceBeginInitialize(PRTL_RUN_ONCE Once, ULONG Flags, PVOID *Context)
{
    const ULONG_PTR Busy = Flags & RTL_RUN_ONCE_ASYNC ? InProgressByMany : InProgress;

    if (Flags != 0 && Flags != RTL_RUN_ONCE_ASYNC && Flags != RTL_RUN_ONCE_CHECK_ONLY) {
        return STATUS_INVALID_PARAMETER;
    }
    for (;;) {
        const ULONG_PTR Word = (ULONG_PTR)__atomic_load_n(&Once->Ptr, __ATOMIC_ACQUIRE);

        if ((Word & StateMask) == Complete) {
            if (Context) {
                *Context = (PVOID)(Word - Complete);
            }
            return STATUS_SUCCESS;
        }
        if (Flags & RTL_RUN_ONCE_CHECK_ONLY) {
            return STATUS_UNSUCCESSFUL;
        }
        if (Word == Untouched) {
            if (RtlpChangeState(Once, Untouched, Busy)) {
                return STATUS_PENDING;
            }
        } else if (Word == InProgress && Busy == InProgress) {
            KeDelayExecutionThread(KernelMode, FALSE, &(LARGE_INTEGER){.QuadPart = -1});
        } else {
            return Word == Busy ? STATUS_PENDING : STATUS_INVALID_PARAMETER;
        }
    }
}

NTSTATUS NTAPI RtlRunOnceComplete(PRTL_RUN_ONCE Once, ULONG Flags, PVOID Context)
{
    const BOOLEAN HasFailed = (Flags & RTL_RUN_ONCE_INIT_FAILED) != 0;
    const ULONG_PTR Busy = Flags & RTL_RUN_ONCE_ASYNC ? InProgressByMany : InProgress;

    if (((ULONG_PTR)Context & StateMask) || (HasFailed && (Context || Busy != InProgress))) {
        return STATUS_INVALID_PARAMETER;
    }
    return RtlpChangeState(Once, Busy, HasFailed ? Untouched : (ULONG_PTR)Context + Complete)
               ? STATUS_SUCCESS
               : STATUS_UNSUCCESSFUL;
}

NTSTATUS NTAPI RtlRunOnceExecuteOnce(PRTL_RUN_ONCE Once, PRTL_RUN_ONCE_INIT_FN Initialize,
                                     PVOID Parameter, PVOID *Context)
{
    const NTSTATUS Status = RtlRunOnceBeginInitialize(Once, 0, Context);

    if (Status != STATUS_PENDING) {
        return Status;
    }
    if (Initialize(Once, Parameter, Context)) {
        return RtlRunOnceComplete(Once, 0, Context ? *Context : NULL);
    }
    RtlRunOnceComplete(Once, RTL_RUN_ONCE_INIT_FAILED, NULL);
    return STATUS_UNSUCCESSFUL;
}
