/* The system service through which the controller gets a scenario's requests. */
#pragma once

#include <ntifs.h>

#include "cores/control/step.h"

/*
 * Answers the last step, unless `Answer` is NULL, and waits for the next. That arrives in new
 * virtual memory, which the caller frees. Any other process gets STATUS_ACCESS_DENIED.
 */
NTSTATUS NTAPI NtExchangePlanStep(const struct plan_answer *Answer, struct plan_step **Step);
