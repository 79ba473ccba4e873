/* The plan's steps that need a process. */
#include "fakekernel/ex/plan.h"
#include "fakekernel/ps/ps.h"

static NTSTATUS ExpStartProgram(const struct plan_step *Step, PEPROCESS *Process)
{
    const UNICODE_STRING Path = ExpStepText(Step, PLAN_NAME);
    const UNICODE_STRING CommandLine = ExpStepText(Step, PLAN_DETAIL);

    return PsCreateUserProcess(&Path, &CommandLine, Process);
}

static NTSTATUS ExpAwaitExit(PEPROCESS Process)
{
    KeWaitForSingleObject(Process, Executive, KernelMode, FALSE, NULL);

    const NTSTATUS Status = PsGetProcessExitStatus(Process);
    ObDereferenceObject(Process);
    return Status;
}

uint32_t ExpRunProgram(const struct plan_step *Step, struct plan_answer *Answer)
{
    PEPROCESS Process;
    const NTSTATUS Status = ExpStartProgram(Step, &Process);

    if (NT_SUCCESS(Status)) {
        Answer->information = (ULONG)ExpAwaitExit(Process);
    }
    return Status;
}
