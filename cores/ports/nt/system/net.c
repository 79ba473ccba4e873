/* The provider `net`: a filter on each TDI transport. It records no address. */
#include "cores/ports/nt/system/handlers.h"

#include <tdikrnl.h>

/* Each of the four transfers has its length first. */
static NTSTATUS pass_tdi(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const uint64_t file = ADDRESS(request->FileObject);
    const ULONG length = ((const TDI_REQUEST_KERNEL_SEND *)&request->Parameters)->SendLength;

    switch (request->MinorFunction) {
    case TDI_SEND:
    case TDI_SEND_DATAGRAM:
        return tracer_pass_as(ACTIVITY_NET_SEND, filter, irp, file, length);
    case TDI_RECEIVE:
    case TDI_RECEIVE_DATAGRAM:
        return tracer_pass_as(ACTIVITY_NET_RECEIVE, filter, irp, file, length);
    case TDI_SET_EVENT_HANDLER:
        return tracer_pass_handler(filter, irp);
    default:
        return tracer_pass_as(ACTIVITY_NET_OTHER, filter, irp, file, request->MinorFunction);
    }
}

static NTSTATUS dispatch(const struct filter *filter, PIRP irp)
{
    const IO_STACK_LOCATION *request = IoGetCurrentIrpStackLocation(irp);
    const FILE_OBJECT *file = request->FileObject;

    switch (request->MajorFunction) {
    case IRP_MJ_CREATE:
        return tracer_pass_as(ACTIVITY_NET_OPEN, filter, irp, ADDRESS(file));
    case IRP_MJ_INTERNAL_DEVICE_CONTROL:
        return pass_tdi(filter, irp);
    case IRP_MJ_CLEANUP:
        tracer_retire_handlers(file);
        return tracer_pass_as(ACTIVITY_NET_CLOSE, filter, irp, ADDRESS(file));
    case IRP_MJ_CLOSE:
        tracer_forget_handlers(file);
        return tracer_pass(filter, irp, 0);
    default:
        return tracer_pass(filter, irp, 0);
    }
}

static const struct filter_class transport_class = {ACTIVITY_NET_ATTACH, dispatch, false};

/* A transport that the machine lacks is no error. */
NTSTATUS tracer_start_net(void)
{
    static const PCWSTR names[] = {L"\\Device\\Tcp",  L"\\Device\\Udp",  L"\\Device\\RawIp",
                                   L"\\Device\\Tcp6", L"\\Device\\Udp6", L"\\Device\\RawIp6"};
    NTSTATUS status = STATUS_SUCCESS;

    tracer_wrap_handlers();
    for (size_t i = 0; NT_SUCCESS(status) && i < COUNT_OF(names); i++) {
        UNICODE_STRING name;
        PFILE_OBJECT file;
        PDEVICE_OBJECT top;

        RtlInitUnicodeString(&name, names[i]);
        if (NT_SUCCESS(IoGetDeviceObjectPointer(&name, FILE_READ_ATTRIBUTES, &file, &top))) {
            top = file->DeviceObject;
            ObReferenceObject(top);
            ObDereferenceObject(file); /* first, so that its close is not in the trace */
            status = tracer_attach_filter(&transport_class, top, top, false);
            ObDereferenceObject(top);
        }
    }
    return status;
}

void tracer_stop_net(void)
{
    tracer_unwrap_handlers();
}
