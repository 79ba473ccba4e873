/* The executive: start-up, the plan, worker threads, named events and small locks. */
#pragma once

#include "fakekernel/ob/ob.h"

/* Windows' number for it. */
#define EX_PROCESSOR_ARCHITECTURE (sizeof(PVOID) == sizeof(ULONG64) ? 9 : 0)

extern OBJECT_TYPE ExpEventType;

/* Sets an event, or releases a semaphore or a mutant once. */
NTSTATUS ExSignalForCaller(HANDLE Handle);

/* Starts the first thread, which starts the rest of the system and runs the plan. */
VOID ExStartSystem(const struct boot_info *Boot);

DECLSPEC_NORETURN VOID ExpRunPlan(const struct boot_info *Boot);
VOID ExpStartWorkers(VOID);
VOID ExpCreateConditionEvents(VOID);
VOID ExpDescribeSystem(VOID);
