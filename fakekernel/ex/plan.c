/* The port through which the plan's interpreter runs on this kernel. */
#include "fakekernel/ex/plan.h"

#include "fakekernel/ex/ex.h"
#include "fakekernel/ipt/ipt.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/verifier.h"

static const struct boot_info *ExpBoot;

const VOID *ExpPlanFile(ULONG File, PULONG Size)
{
    if (File >= ExpBoot->file_count - BOOT_MODULE_FIRST_FILE) {
        return NULL;
    }
    *Size = ExpBoot->files[BOOT_MODULE_FIRST_FILE + File].size;
    return MiDirectAddress(ExpBoot->files[BOOT_MODULE_FIRST_FILE + File].start);
}

static void ExpAnnounceStep(uint32_t Index)
{
    KdSendNotice(NOTICE_STEP, &(struct notice_step){.printed = KdQueryPrinted(), .index = Index});
}

static uint32_t ExpDisableDebugging(const struct plan_step *Step, struct plan_answer *Answer)
{
    KdDisableDebugging();
    return STATUS_SUCCESS;
}

static uint32_t ExpFailAllocations(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_failures *Failures = &Step->operands.failures;

    MmInjectAllocationFailures(Failures->seed, Failures->per_million, Failures->nth);
    return STATUS_SUCCESS;
}

static uint32_t ExpStartProcessorTrace(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_pt *Trace = &Step->operands.pt;
    const union ipt_settings Settings = {.bits = Trace->settings};

    return Trace->events != 0 ? IptTraceEvents(Settings, Trace->events)
                              : IptTracePrograms(Settings, Trace->is_lossless != 0);
}

static uint32_t ExpSleep(const struct plan_step *Step, struct plan_answer *Answer)
{
    LARGE_INTEGER Interval = {.QuadPart = -(LONGLONG)Step->operands.duration};

    return KeDelayExecutionThread(KernelMode, FALSE, &Interval);
}

static uint32_t ExpSettle(const struct plan_step *Step, struct plan_answer *Answer)
{
    KeWaitForQuiet(Step->operands.duration);
    return STATUS_SUCCESS;
}

VOID ExpRunPlan(const struct boot_info *Boot)
{
    static const struct plan_port Port = {
        .actions =
            {
                [PLAN_DISABLE_DEBUGGING] = ExpDisableDebugging,
                [PLAN_FAIL_ALLOCATIONS] = ExpFailAllocations,
                [PLAN_ADD_FILE] = ExpAddFile,
                [PLAN_CREATE_KEY] = ExpFillKey,
                [PLAN_SET_VALUE] = ExpFillKey,
                [PLAN_LOAD] = ExpLoadDriver,
                [PLAN_UNLOAD] = ExpUnloadDriver,
                [PLAN_ADD_DEVICE] = ExpAddDevice,
                [PLAN_CHANGE_DEVICES] = ExpChangeDevices,
                [PLAN_SET_POWER] = ExpSetPower,
                [PLAN_RUN] = ExpRunProgram,
                [PLAN_SLEEP] = ExpSleep,
                [PLAN_SETTLE] = ExpSettle,
                [PLAN_EXPECT_TRACER] = ExpExpectTracer,
                [PLAN_SET_EXTENSION] = ExpSetExtension,
                [PLAN_LIVE_DUMP] = ExpTakeLiveDump,
                [PLAN_START_PT] = ExpStartProcessorTrace,
                [PLAN_PLUG] = ExpPlug,
                [PLAN_UNPLUG] = ExpUnplug,
                [PLAN_WRITE_FILE] = ExpWriteFile,
                [PLAN_PRESS_KEYS] = ExpPressKeys,
                [PLAN_BEGIN_REQUESTS] = ExpBeginRequests,
                [PLAN_OPEN] = ExpMakeRequest,
                [PLAN_CLOSE] = ExpMakeRequest,
                [PLAN_READ] = ExpMakeRequest,
                [PLAN_WRITE] = ExpMakeRequest,
                [PLAN_CONTROL] = ExpMakeRequest,
                [PLAN_WAIT] = ExpMakeRequest,
                [PLAN_CANCEL] = ExpMakeRequest,
                [PLAN_COPY] = ExpMakeRequest,
                [PLAN_END_REQUESTS] = ExpEndRequests,
            },
        .control_tracer = ExpControlTracer,
        .tracer_started = ExpAnnounceTracer,
        .tracer_stopped = ExpLetGoOfTracer,
        .step_begins = ExpAnnounceStep,
    };
    const struct boot_file *Plan = &Boot->files[BOOT_MODULE_PLAN];

    ExpBoot = Boot;
    const struct plan_result Result = plan_run(MiDirectAddress(Plan->start), Plan->size, &Port);
    KiParkOtherProcessors();
    KdSendLastNotice(NOTICE_FINISHED, &Result);
}
