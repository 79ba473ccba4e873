/* The plan's line to the tracer, and to dynamic tracing. */
#include "fakekernel/ex/plan.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/caller.h"
#include "fakekernel/trace/trace.h"

static PFILE_OBJECT ExpTracerFile;
static PDEVICE_OBJECT ExpTracer;

uint32_t ExpExpectTracer(const struct plan_step *Step, struct plan_answer *Answer)
{
    MmExpectTracer(Step->operands.tracer.file, Step->operands.tracer.is_far != 0);
    return STATUS_SUCCESS;
}

uint32_t ExpSetExtension(const struct plan_step *Step, struct plan_answer *Answer)
{
    KiSetTraceApiSetHost(Step->operands.file);
    return STATUS_SUCCESS;
}

uint32_t ExpTakeLiveDump(const struct plan_step *Step, struct plan_answer *Answer)
{
    return DbgkWerCaptureLiveKernelDump(L"ntsim", Step->operands.dump_code, 0, 0, 0, 0, NULL, NULL,
                                        0);
}

/* It makes no system call, so that a scenario's count of those has only its own. */
uint32_t ExpControlTracer(uint32_t Request, const void *Input, uint32_t InputSize, void *Output,
                          uint32_t OutputSize)
{
    static UNICODE_STRING Name = RTL_CONSTANT_STRING(L"" TRACER_DEVICE_NAME);
    IO_STATUS_BLOCK IoStatus;
    KEVENT Done;

    if (!ExpTracer) {
        const NTSTATUS Status =
            IoGetDeviceObjectPointer(&Name, FILE_WRITE_DATA, &ExpTracerFile, &ExpTracer);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
    KeInitializeEvent(&Done, NotificationEvent, FALSE);
    PIRP Irp = IoBuildDeviceIoControlRequest(Request, ExpTracer, (PVOID)Input, InputSize, Output,
                                             OutputSize, FALSE, &Done, &IoStatus);
    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const NTSTATUS Status = IoCallDriver(ExpTracer, Irp);
    if (Status != STATUS_PENDING) {
        return Status;
    }
    KeWaitForSingleObject(&Done, Executive, KernelMode, FALSE, NULL);
    return IoStatus.Status;
}

void ExpAnnounceTracer(const struct tracer_layout *Layout)
{
    MmNoteTracer(Layout);
    KdSendNotice(NOTICE_TRACER, Layout);
}

/* Under QEMU the host reads the log while the guest runs, and the unload frees it. */
void ExpLetGoOfTracer(void)
{
    MmNoteTracer(&(struct tracer_layout){0});
    KdSendNoticeAndWait(NOTICE_TRACER_STOPPED, &(struct notice_receipt){0});
    ObDereferenceObject(ExpTracerFile);
    ExpTracer = NULL;
}
