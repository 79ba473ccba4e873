/* Passing requests down, and seeing them complete. */
#include "cores/ports/nt/system/filter.h"

#include "cores/ports/nt/system/logger.h"

#define INVOKE_ALWAYS (SL_INVOKE_ON_SUCCESS | SL_INVOKE_ON_ERROR | SL_INVOKE_ON_CANCEL)

_Atomic uint32_t tracer_under_way;

static NTSTATUS skip(const struct filter *filter, PIRP irp)
{
    IoSkipCurrentIrpStackLocation(irp);
    return IoCallDriver(filter->lower, irp);
}

static NTSTATUS NTAPI on_completion(PDEVICE_OBJECT device, PIRP irp, PVOID tag)
{
    tracer_note_completion((uint32_t)(uintptr_t)tag, irp, irp->IoStatus.Status,
                           irp->IoStatus.Information);
    if (irp->PendingReturned) {
        IoMarkIrpPending(irp);
    }
    tracer_under_way--;
    return STATUS_CONTINUE_COMPLETION;
}

/*
 * Some senders size their IRPs for the stack as it was before we came. Then the lower driver gets
 * our own location, and our completion routine stands in for the one that is there.
 */
struct borrowed {
    uint32_t tag;
    UCHAR control;
    PIO_COMPLETION_ROUTINE routine;
    PVOID context;
};

static NTSTATUS NTAPI on_borrowed_completion(PDEVICE_OBJECT device, PIRP irp, PVOID context)
{
    const struct borrowed borrowed = *(struct borrowed *)context;
    const unsigned outcome =
        (NT_SUCCESS(irp->IoStatus.Status) ? SL_INVOKE_ON_SUCCESS : SL_INVOKE_ON_ERROR) |
        (irp->Cancel ? SL_INVOKE_ON_CANCEL : 0);
    NTSTATUS status = STATUS_CONTINUE_COMPLETION;

    tracer_free(context);
    tracer_note_completion(borrowed.tag, irp, irp->IoStatus.Status, irp->IoStatus.Information);
    if (borrowed.routine && (borrowed.control & outcome)) {
        status = borrowed.routine(device, irp, borrowed.context);
    } else if (irp->PendingReturned && irp->CurrentLocation <= irp->StackCount) {
        IoMarkIrpPending(irp);
    }
    tracer_under_way--;
    return status;
}

static __attribute__((noinline)) NTSTATUS pass_borrowed(const struct filter *filter, PIRP irp,
                                                        uint32_t tag)
{
    PIO_STACK_LOCATION own = IoGetCurrentIrpStackLocation(irp);
    struct borrowed *borrowed = tracer_allocate(sizeof(*borrowed));

    if (borrowed) {
        *borrowed = (struct borrowed){tag, own->Control, own->CompletionRoutine, own->Context};
        own->Control |= INVOKE_ALWAYS;
        own->CompletionRoutine = on_borrowed_completion;
        own->Context = borrowed;
        tracer_under_way++;
    } else {
        tracer_log_drop(1);
    }
    return skip(filter, irp);
}

NTSTATUS tracer_pass(const struct filter *filter, PIRP irp, uint32_t tag)
{
    if (!(tag & FBT_RETURN)) {
        return skip(filter, irp);
    }
    if (irp->CurrentLocation <= filter->lower->StackSize) {
        return pass_borrowed(filter, irp, tag);
    }
    tracer_under_way++;
    /* IoCopyCurrentIrpStackLocationToNext calls memcpy, which costs as much as an event. */
    *IoGetNextIrpStackLocation(irp) = *IoGetCurrentIrpStackLocation(irp);
    IoSetCompletionRoutine(irp, on_completion, (PVOID)(uintptr_t)tag, TRUE, TRUE, TRUE);
    return IoCallDriver(filter->lower, irp);
}

NTSTATUS tracer_pass_and_wait(const struct filter *filter, PIRP irp)
{
    if (!IoForwardIrpSynchronously(filter->lower, irp)) {
        irp->IoStatus.Status = STATUS_INSUFFICIENT_RESOURCES;
    }
    return irp->IoStatus.Status;
}

/* ---- Plug and Play, and power ---- */

/*
 * A device must be pageable if the one below it is. So we become that before the last paging file
 * goes, and cease to be after the first has come. One that came before us is not in the count.
 */
static NTSTATUS pass_paging_file(struct filter *filter, PIRP irp, bool is_added)
{
    PDEVICE_OBJECT device = filter->device;

    tracer_acquire(&filter->paging_lock);
    if (!is_added && filter->paging_files <= 1 && !(device->Flags & DO_POWER_INRUSH)) {
        device->Flags |= DO_POWER_PAGABLE;
    }
    const NTSTATUS status = tracer_pass_and_wait(filter, irp);

    if (NT_SUCCESS(status)) {
        filter->paging_files += is_added ? 1 : -(filter->paging_files != 0);
        tracer_note(filter_activity(filter, FILTER_PAGING_FILE), filter->number,
                    filter->paging_files);
    }
    device->Flags &= filter->lower->Flags | ~(ULONG)DO_POWER_PAGABLE;
    tracer_release(&filter->paging_lock);
    IoCompleteRequest(irp, IO_NO_INCREMENT);
    return status;
}

static __attribute__((noinline)) NTSTATUS pass_pnp(struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const bool removes =
        request->MinorFunction == IRP_MN_REMOVE_DEVICE && filter->class->is_removed_by_pnp;

    tracer_note(filter_activity(filter, FILTER_PNP), filter->number, request->MinorFunction);
    if (request->MinorFunction == IRP_MN_DEVICE_USAGE_NOTIFICATION &&
        request->Parameters.UsageNotification.Type == DeviceUsageTypePaging) {
        return pass_paging_file(filter, irp, request->Parameters.UsageNotification.InPath);
    }
    const NTSTATUS status = skip(filter, irp);

    if (removes) {
        tracer_remove_filter(filter);
    }
    return status;
}

static __attribute__((noinline)) NTSTATUS pass_power(const struct filter *filter, PIRP irp)
{
    tracer_note(filter_activity(filter, FILTER_POWER), filter->number,
                IoGetCurrentIrpStackLocation(irp)->MinorFunction);
    PoStartNextPowerIrp(irp);
    IoSkipCurrentIrpStackLocation(irp);
    return PoCallDriver(filter->lower, irp);
}

NTSTATUS NTAPI tracer_dispatch_filtered(PDEVICE_OBJECT device, PIRP irp)
{
    struct filter *filter = device->DeviceExtension;

    switch (IoGetCurrentIrpStackLocation(irp)->MajorFunction) {
    case IRP_MJ_PNP:
        return pass_pnp(filter, irp);
    case IRP_MJ_POWER:
        return pass_power(filter, irp);
    default:
        return tracer_is_writing_log() ? skip(filter, irp) : filter->class->dispatch(filter, irp);
    }
}
