/* The plan's steps for drivers and their devices. */
#include "fakekernel/ex/plan.h"
#include "fakekernel/io/io.h"

uint32_t ExpLoadDriver(const struct plan_step *Step, struct plan_answer *Answer)
{
    const UNICODE_STRING Name = ExpStepText(Step, PLAN_NAME);
    ULONG Size;
    const VOID *Bytes = ExpPlanFile(Step->operands.file, &Size);

    return Bytes ? IoLoadDriver(Bytes, Size, Step->operands.file, &Name) : STATUS_NO_SUCH_FILE;
}

uint32_t ExpUnloadDriver(const struct plan_step *Step, struct plan_answer *Answer)
{
    if (Step->operands.file >= BOOT_MAX_FILES) {
        return STATUS_NO_SUCH_FILE;
    }
    IoUnloadDriver(Step->operands.file);
    return STATUS_SUCCESS;
}

uint32_t ExpAddDevice(const struct plan_step *Step, struct plan_answer *Answer)
{
    return STATUS_NOT_SUPPORTED;
}
