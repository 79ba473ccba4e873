/* The program that makes a scenario's requests, so that drivers get them from user mode. */
#include "fakekernel/controller/requests.h"
#include "fakekernel/controller/service.h"
#include "fakekernel/ntdll/ntdll.h"

/* The handles go before the thread does, so that a driver's cleanup can complete its requests. */
NTSTATUS NTAPI NtProcessStartup(PEB *Peb)
{
    struct plan_step *Step;
    NTSTATUS Status = NtExchangePlanStep(NULL, &Step);

    while (NT_SUCCESS(Status) && Step->operation != PLAN_END_REQUESTS) {
        struct plan_answer Answer = {0};

        Answer.status = PerformRequest(Step, &Answer);
        NtFreeVirtualMemory(NtCurrentProcess(), (PVOID *)&Step, &(SIZE_T){0}, MEM_RELEASE);
        Status = NtExchangePlanStep(&Answer, &Step);
    }
    CloseRequestHandles();
    return Status;
}
