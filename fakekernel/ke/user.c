/* A thread's ways back to user mode: plainly, into an APC, or into an exception handler. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ntdll/frames.h"
#include "fakekernel/ps/ps.h"

VOID KiCheckServiceReturn(const VOID *Service)
{
    const KTHREAD *Thread = KeGetCurrentThread();
    /* Windows counts each kind of region down from zero, in one half of a word. */
    const ULONG ApcDisable =
        (USHORT)-Thread->CriticalRegions | (ULONG)(USHORT)-Thread->GuardedRegions << 16;

    if (KeGetCurrentIrql() != PASSIVE_LEVEL) {
        KeBugCheckEx(IRQL_GT_ZERO_AT_SYSTEM_SERVICE, (ULONG_PTR)Service, KeGetCurrentIrql(), 0, 0);
    }
    if (ApcDisable != 0 || KeIsAttachedProcess()) {
        KeBugCheckEx(APC_INDEX_MISMATCH, (ULONG_PTR)Service, Thread->ApcEnvironment, ApcDisable, 0);
    }
}

/*
 * Pushes the thread's context and `Details` on its user stack, and makes it call `Dispatcher` with
 * their addresses. Fails if the stack has no room.
 */
static NTSTATUS KiCallUserMode(PVOID Dispatcher, const VOID *Details, SIZE_T Size)
{
    CONTEXT Context;

    KiGetUserContext(&Context);
    PCONTEXT UserContext = ALIGN_DOWN_POINTER_BY(CONTEXT_SP(&Context) - sizeof(Context), 16);
    PVOID UserDetails = ALIGN_DOWN_POINTER_BY((ULONG_PTR)UserContext - Size, 16);

    NTSTATUS Status = ExCopyToCaller(UserContext, &Context, sizeof(Context));
    if (NT_SUCCESS(Status)) {
        Status = ExCopyToCaller(UserDetails, Details, Size);
    }
    if (NT_SUCCESS(Status)) {
        KiSetContextToCall(&Context, Dispatcher, UserDetails, UserContext, UserDetails);
        KiSetUserContext(&Context);
    }
    return Status;
}

VOID KiDispatchUserException(PEXCEPTION_RECORD Record)
{
    const ULONG_PTR Address = Record->ExceptionInformation[1];

    if (Record->ExceptionCode == STATUS_ACCESS_VIOLATION && MiIsMissingImport((PVOID)Address)) {
        KiStopSystem(NOTICE_USED_MISSING_IMPORT, Address);
    }
    /* No handler gets to see a fast fail. */
    if (Record->ExceptionCode == STATUS_STACK_BUFFER_OVERRUN ||
        !NT_SUCCESS(KiCallUserMode(KeGetCurrentProcess()->UserExceptionDispatcher, Record,
                                   sizeof(*Record)))) {
        PsEndProcessByException(Record);
    }
}

static VOID KiCallUserApc(const USER_APC *Apc)
{
    const NTSTATUS Status =
        KiCallUserMode(KeGetCurrentProcess()->UserApcDispatcher, Apc, sizeof(*Apc));

    if (!NT_SUCCESS(Status)) {
        PsEndProcessByException(
            &(EXCEPTION_RECORD){.ExceptionCode = Status, .ExceptionAddress = (PVOID)Apc->Routine});
    }
}

/* ntdll's dispatcher asks for the next APC as it goes back to what this one interrupted. */
static VOID KiDeliverUserApc(PKAPC_STATE State)
{
    KAPC Call = {0};

    State->UserApcPending = FALSE;
    while (!Call.NormalRoutine) {
        if (!KiTakeApc(UserMode, &Call)) {
            return;
        }
    }
    KiCallUserApc(&(USER_APC){Call.NormalRoutine, Call.NormalContext, Call.SystemArgument1,
                              Call.SystemArgument2});
}

VOID KiPrepareUserReturn(VOID)
{
    PKTHREAD Thread = KeGetCurrentThread();
    PKAPC_STATE State = KiApcState(Thread);

    /* A thread starts in a critical region, so that it has a context when it is first suspended. */
    if (!Thread->ReachedUserMode) {
        Thread->ReachedUserMode = TRUE;
        KeLeaveCriticalRegion();
        if (!Thread->MustEnd) {
            KiCallUserApc(
                &(USER_APC){.Routine = (PKNORMAL_ROUTINE)State->Process->UserThreadInitializer});
        }
    }
    for (KiDisableInterrupts();
         Thread->MustEnd || State->UserApcPending || (IptIsInUse && IptIsFlushDue());
         KiDisableInterrupts()) {
        KiRestoreInterrupts(TRUE);
        if (Thread->MustEnd) {
            PsExitCurrentThread();
        }
        if (State->UserApcPending) {
            KiDeliverUserApc(State);
        } else {
            IptFlush();
        }
    }
}
