/* The services that concern the calling thread alone: its context, its alerts and its time. */
#include "fakekernel/ex/caller.h"
#include "fakekernel/ntdll/process.h"
#include "fakekernel/ps/ps.h"

NTSTATUS NTAPI NtTestAlert(VOID)
{
    return KeTestAlertThread(ExGetPreviousMode()) ? STATUS_ALERTED : STATUS_SUCCESS;
}

/* Not inline, so that the context has left the stack before an exception needs another. */
static __attribute__((noinline)) NTSTATUS KiSetCallersContext(const CONTEXT *Context)
{
    CONTEXT Captured;

    if (ExGetPreviousMode() != UserMode) {
        return STATUS_NOT_SUPPORTED;
    }
    const NTSTATUS Status = ExCopyFromCaller(&Captured, Context, sizeof(Captured));
    if (NT_SUCCESS(Status)) {
        KiSetUserContext(&Captured);
    }
    return Status;
}

NTSTATUS NTAPI NtContinue(PCONTEXT Context, BOOLEAN TestAlert)
{
    const NTSTATUS Status = KiSetCallersContext(Context);

    if (NT_SUCCESS(Status) && TestAlert) {
        KeTestAlertThread(UserMode);
    }
    return Status;
}

NTSTATUS NTAPI NtRaiseException(PEXCEPTION_RECORD Record, PCONTEXT Context, BOOLEAN FirstChance)
{
    EXCEPTION_RECORD Captured;
    NTSTATUS Status = ExCopyFromCaller(&Captured, Record, sizeof(Captured));

    if (NT_SUCCESS(Status)) {
        Status = Captured.NumberParameters <= EXCEPTION_MAXIMUM_PARAMETERS
                     ? KiSetCallersContext(Context)
                     : STATUS_INVALID_PARAMETER;
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    if (!FirstChance) {
        PsEndProcessByException(&Captured);
    }
    KiDispatchUserException(&Captured);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI NtDelayExecution(BOOLEAN Alertable, PLARGE_INTEGER Interval)
{
    LARGE_INTEGER Captured;
    const NTSTATUS Status = ExCopyFromCaller(&Captured, Interval, sizeof(Captured));

    return NT_SUCCESS(Status) ? KeDelayExecutionThread(ExGetPreviousMode(), Alertable, &Captured)
                              : Status;
}

NTSTATUS NTAPI NtYieldExecution(VOID)
{
    return KeYieldExecution() ? STATUS_SUCCESS : STATUS_NO_YIELD_PERFORMED;
}

NTSTATUS NTAPI NtQuerySystemTime(PLARGE_INTEGER Time)
{
    LARGE_INTEGER Now;

    KeQuerySystemTimePrecise(&Now);
    return ExCopyToCaller(Time, &Now, sizeof(Now));
}

NTSTATUS NTAPI NtQueryPerformanceCounter(PLARGE_INTEGER Counter, PLARGE_INTEGER Frequency)
{
    LARGE_INTEGER Rate;
    const LARGE_INTEGER Now = KeQueryPerformanceCounter(&Rate);
    const NTSTATUS Status = ExCopyToCaller(Counter, &Now, sizeof(Now));

    return NT_SUCCESS(Status) ? ExCopyToCallerIfAsked(Frequency, &Rate, sizeof(Rate)) : Status;
}

/* The result is the number. */
NTSTATUS NTAPI NtGetCurrentProcessorNumber(VOID)
{
    return (NTSTATUS)KeGetCurrentProcessorNumber();
}
