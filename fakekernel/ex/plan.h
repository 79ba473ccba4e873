/* The actions that bind the plan's interpreter to this kernel. They run in the first thread. */
#pragma once

#include "cores/control/plan.h"
#include "fakekernel/nt.h"

static inline UNICODE_STRING ExpStepText(const struct plan_step *Step, enum plan_part Part)
{
    UNICODE_STRING Text;

    RtlInitUnicodeString(&Text, Step->parts[Part].size != 0 ? plan_part(Step, Part) : L"");
    return Text;
}

/* plan.c. NULL if the plan has no such file. */
const VOID *ExpPlanFile(ULONG File, PULONG Size);

/* plan_setup.c */
plan_action ExpAddFile;
plan_action ExpWriteFile;
plan_action ExpFillKey;

/* plan_driver.c */
plan_action ExpLoadDriver;
plan_action ExpUnloadDriver;
plan_action ExpAddDevice;
plan_action ExpChangeDevices;
plan_action ExpSetPower;
plan_action ExpPlug;
plan_action ExpUnplug;
plan_action ExpPressKeys;

/* plan_tracer.c */
plan_action ExpExpectTracer;
plan_action ExpSetExtension;
plan_action ExpTakeLiveDump;
uint32_t ExpControlTracer(uint32_t Request, const void *Input, uint32_t InputSize, void *Output,
                          uint32_t OutputSize);
void ExpAnnounceTracer(const struct tracer_layout *Layout);
void ExpLetGoOfTracer(void);

/* plan_process.c */
plan_action ExpRunProgram;
plan_action ExpBeginRequests;
plan_action ExpMakeRequest;
plan_action ExpEndRequests;
