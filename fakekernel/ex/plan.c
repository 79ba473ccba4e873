/* The controller: binds the plan's interpreter to this kernel. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/io/io.h"
#include "fakekernel/kd/kd.h"

static const struct boot_info *ExpBoot;

static uint32_t ExpLoadDriver(const struct plan_driver *Driver)
{
    UNICODE_STRING Name;

    if (Driver->file >= ExpBoot->file_count - BOOT_MODULE_FIRST_FILE) {
        return (uint32_t)STATUS_NO_SUCH_FILE;
    }
    const struct boot_file *File = &ExpBoot->files[BOOT_MODULE_FIRST_FILE + Driver->file];

    RtlInitUnicodeString(&Name, Driver->name);
    return (uint32_t)IoLoadDriver(MiDirectAddress(File->start), File->size, Driver->file, &Name);
}

static uint32_t ExpUnloadDriver(const struct plan_driver *Driver)
{
    if (Driver->file >= BOOT_MAX_FILES) {
        return (uint32_t)STATUS_NO_SUCH_FILE;
    }
    IoUnloadDriver(Driver->file);
    return STATUS_SUCCESS;
}

static uint32_t ExpControlTracer(uint32_t Request, const void *Input, uint32_t InputSize,
                                 void *Output, uint32_t OutputSize)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"" TRACER_DEVICE_NAME);
    static HANDLE Tracer;
    OBJECT_ATTRIBUTES Attributes = RTL_CONSTANT_OBJECT_ATTRIBUTES(&Name, OBJ_KERNEL_HANDLE);
    IO_STATUS_BLOCK IoStatus;

    if (!Tracer) {
        const NTSTATUS Status = ZwOpenFile(&Tracer, GENERIC_WRITE | SYNCHRONIZE, &Attributes,
                                           &IoStatus, 0, FILE_SYNCHRONOUS_IO_NONALERT);
        if (!NT_SUCCESS(Status)) {
            return (uint32_t)Status;
        }
    }
    return (uint32_t)ZwDeviceIoControlFile(Tracer, NULL, NULL, NULL, &IoStatus, Request,
                                           (PVOID)Input, InputSize, Output, OutputSize);
}

static void ExpSettle(uint32_t Milliseconds)
{
    KeWaitForQuiet((ULONG64)Milliseconds * TIME_UNITS_PER_MILLISECOND);
}

static void ExpAnnounceTracer(const struct tracer_layout *Layout)
{
    KdSendNotice(NOTICE_TRACER, Layout);
}

VOID ExpRunPlan(const struct boot_info *Boot)
{
    static const struct plan_port Port = {
        .load_driver = ExpLoadDriver,
        .unload_driver = ExpUnloadDriver,
        .control_tracer = ExpControlTracer,
        .settle = ExpSettle,
        .tracer_started = ExpAnnounceTracer,
    };
    const struct boot_file *Plan = &Boot->files[BOOT_MODULE_PLAN];

    ExpBoot = Boot;
    const struct plan_result Result = plan_run(MiDirectAddress(Plan->start), Plan->size, &Port);
    KiFreezeOtherProcessors();
    KdSendLastNotice(NOTICE_FINISHED, &Result);
}
