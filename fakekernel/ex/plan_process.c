/*
 * The plan's steps that need a process: running a program, and handing requests to the controller.
 */
#include "fakekernel/controller/service.h"
#include "fakekernel/ex/caller.h"
#include "fakekernel/ex/plan.h"
#include "fakekernel/ps/ps.h"

/* The first thread and the controller take turns, so none of this needs a lock. */
static struct {
    PEPROCESS Process;
    KEVENT StepIsReady;
    KEVENT AnswerIsReady;
    const struct plan_step *Step;
    struct plan_answer Answer;
} ExpController;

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

/*
 * A step's own timeout is waited out first, since only a wait with none can be taken for a
 * deadlock. Returns STATUS_PROCESS_IS_TERMINATING if the controller has died.
 */
static NTSTATUS ExpAwaitController(ULONG64 Timeout)
{
    PVOID Objects[] = {&ExpController.AnswerIsReady, ExpController.Process};
    LARGE_INTEGER Interval = {.QuadPart = -(LONGLONG)Timeout};
    NTSTATUS Status = STATUS_TIMEOUT;

    for (BOOLEAN IsTimed = Timeout != 0; Status == STATUS_TIMEOUT; IsTimed = FALSE) {
        Status = KeWaitForMultipleObjects(COUNT_OF(Objects), Objects, WaitAny, Executive,
                                          KernelMode, FALSE, IsTimed ? &Interval : NULL, NULL);
    }
    return Status == STATUS_WAIT_0 ? STATUS_SUCCESS : STATUS_PROCESS_IS_TERMINATING;
}

uint32_t ExpBeginRequests(const struct plan_step *Step, struct plan_answer *Answer)
{
    KeInitializeEvent(&ExpController.StepIsReady, SynchronizationEvent, FALSE);
    KeInitializeEvent(&ExpController.AnswerIsReady, SynchronizationEvent, FALSE);

    const NTSTATUS Status = ExpStartProgram(Step, &ExpController.Process);
    return NT_SUCCESS(Status) ? ExpAwaitController(0) : Status;
}

static VOID ExpHandOver(const struct plan_step *Step)
{
    ExpController.Step = Step;
    KeSetEvent(&ExpController.StepIsReady, IO_NO_INCREMENT, FALSE);
}

uint32_t ExpMakeRequest(const struct plan_step *Step, struct plan_answer *Answer)
{
    const BOOLEAN Waits = Step->operation == PLAN_WAIT || Step->operation == PLAN_CANCEL;

    ExpHandOver(Step);

    const NTSTATUS Status = ExpAwaitController(Waits ? Step->operands.wait.timeout : 0);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    *Answer = ExpController.Answer;
    return Answer->status;
}

uint32_t ExpEndRequests(const struct plan_step *Step, struct plan_answer *Answer)
{
    ExpHandOver(Step);

    const NTSTATUS Status = ExpAwaitExit(ExpController.Process);
    ExpController.Process = NULL;
    return Status;
}

static NTSTATUS ExpCopyStepToCaller(const struct plan_step *Step, struct plan_step **Result)
{
    PVOID Copy = NULL;
    NTSTATUS Status = ZwAllocateVirtualMemory(NtCurrentProcess(), &Copy, 0, &(SIZE_T){Step->size},
                                              MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);

    if (NT_SUCCESS(Status)) {
        Status = ExCopyToCaller(Copy, Step, Step->size);
    }
    return NT_SUCCESS(Status) ? ExCopyToCaller(Result, &Copy, sizeof(Copy)) : Status;
}

NTSTATUS NTAPI NtExchangePlanStep(const struct plan_answer *Answer, struct plan_step **Step)
{
    if (PsGetCurrentProcess() != ExpController.Process) {
        return STATUS_ACCESS_DENIED;
    }
    NTSTATUS Status =
        Answer ? ExCopyFromCaller(&ExpController.Answer, Answer, sizeof(*Answer)) : STATUS_SUCCESS;

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    KeSetEvent(&ExpController.AnswerIsReady, IO_NO_INCREMENT, FALSE);
    Status = KeWaitForSingleObject(&ExpController.StepIsReady, Executive, UserMode, FALSE, NULL);
    return Status == STATUS_WAIT_0 ? ExpCopyStepToCaller(ExpController.Step, Step)
                                   : STATUS_THREAD_IS_TERMINATING;
}
