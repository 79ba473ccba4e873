/* The plan's steps for drivers and their devices. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/ex/plan.h"
#include "fakekernel/io/control.h"
#include "fakekernel/kd/kd.h"

uint32_t ExpLoadDriver(const struct plan_step *Step, struct plan_answer *Answer)
{
    const UNICODE_STRING Name = ExpStepText(Step, PLAN_NAME);
    ULONG Size;
    const VOID *Bytes = ExpPlanFile(Step->operands.file, &Size);

    return Bytes ? IoLoadDriver(Bytes, Size, Step->operands.file, &Name) : STATUS_NO_SUCH_FILE;
}

uint32_t ExpUnloadDriver(const struct plan_step *Step, struct plan_answer *Answer)
{
    switch (IoUnloadDriver(Step->operands.file)) {
    case IoUnloadNotLoaded:
        return PLAN_STATUS_NOT_LOADED;
    case IoUnloadNoRoutine:
        return PLAN_STATUS_NO_UNLOAD_ROUTINE;
    case IoUnloadVetoed:
        return STATUS_PLUGPLAY_QUERY_VETOED;
    default:
        return STATUS_SUCCESS;
    }
}

uint32_t ExpAddDevice(const struct plan_step *Step, struct plan_answer *Answer)
{
    const UNICODE_STRING HardwareId = ExpStepText(Step, PLAN_NAME);
    const NTSTATUS Status =
        IoAddRootDevice(plan_part(Step, PLAN_INPUT), Step->parts[PLAN_INPUT].size / sizeof(ULONG),
                        HardwareId.Length != 0 ? &HardwareId : NULL);

    if ((Step->checks & PLAN_OPTIONAL) && !NT_SUCCESS(Status) && Status != STATUS_NOT_SUPPORTED) {
        KdSendNotice(NOTICE_DEVICE_FAILED, &(struct notice_device){Step->operands.file, Status});
    }
    return Status;
}

static const IO_DEVICE_CHANGE ExpChanges[PLAN_DEVICE_CHANGE_COUNT] = {
    [PLAN_REMOVE_DEVICE] = IoDeviceRemove,
    [PLAN_CANCEL_REMOVAL] = IoDeviceCancelRemove,
    [PLAN_SURPRISE_REMOVAL] = IoDeviceSurpriseRemove,
    [PLAN_STOP_DEVICE] = IoDeviceStop,
    [PLAN_START_DEVICE] = IoDeviceStart,
};

uint32_t ExpChangeDevices(const struct plan_step *Step, struct plan_answer *Answer)
{
    return IoChangeDevices(Step->operands.devices.file, ExpChanges[Step->operands.devices.change]);
}

uint32_t ExpPlug(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_plug *Plug = &Step->operands.plug;

    return Plug->device == PLAN_KEYBOARD ? KbdPlug() : DiskPlug(Plug->device, (WCHAR)Plug->letter);
}

uint32_t ExpUnplug(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_plug *Plug = &Step->operands.plug;

    return Plug->device == PLAN_KEYBOARD ? KbdUnplug(ExpChanges[Plug->change])
                                         : DiskUnplug(Plug->device, ExpChanges[Plug->change]);
}

uint32_t ExpPressKeys(const struct plan_step *Step, struct plan_answer *Answer)
{
    return KbdPress(plan_part(Step, PLAN_INPUT), Step->parts[PLAN_INPUT].size / sizeof(USHORT));
}

uint32_t ExpSetPower(const struct plan_step *Step, struct plan_answer *Answer)
{
    return PoChangeSystemPower(
        (SYSTEM_POWER_STATE)(PowerSystemWorking + Step->operands.sleep_state));
}
