/* The control device. */
#include "cores/ports/nt/plugins.h"
#include "cores/ports/nt/probes.h"

DRIVER_INITIALIZE DriverEntry;

PDRIVER_OBJECT tracer_driver;

static KMUTEX control_lock;

static NTSTATUS serve_as_extension(ULONG request, const void *input, size_t size)
{
    if (!tracer_is_running() || !tracer_kernel_api) {
        return tracer_is_running() ? STATUS_DEVICE_NOT_CONNECTED : STATUS_INVALID_DEVICE_STATE;
    }
    switch (request) {
    case TRACER_LOAD_PLUGIN:
        return tracer_load_plugin(input, size);
    case TRACER_UNLOAD_PLUGIN:
        return tracer_unload_plugin(input, size);
    default:
        return size % sizeof(struct tracer_source) == 0
                   ? tracer_arm_sources(input, size / sizeof(struct tracer_source))
                   : STATUS_INVALID_PARAMETER;
    }
}

/* Requests and replies share the one buffer. */
static NTSTATUS serve(ULONG request, void *buffer, size_t input_size, size_t output_size,
                      ULONG_PTR *reply_size)
{
    switch (request) {
    case TRACER_START: {
        if (input_size < sizeof(struct tracer_start) ||
            output_size < sizeof(struct tracer_layout)) {
            return STATUS_BUFFER_TOO_SMALL;
        }
        const struct tracer_start start = *(const struct tracer_start *)buffer;
        *reply_size = sizeof(struct tracer_layout);
        return tracer_start(&start, buffer);
    }
    case TRACER_ARM:
        return tracer_is_running() ? tracer_arm(buffer, input_size) : STATUS_INVALID_DEVICE_STATE;
    case TRACER_ARM_SOURCES:
    case TRACER_LOAD_PLUGIN:
    case TRACER_UNLOAD_PLUGIN:
        return serve_as_extension(request, buffer, input_size);
    case TRACER_SET_EVENTS:
        return input_size % sizeof(struct tracer_events) == 0
                   ? tracer_set_events(buffer, input_size / sizeof(struct tracer_events))
                   : STATUS_INVALID_PARAMETER;
    case TRACER_REMOVE:
        return input_size % sizeof(uint32_t) == 0
                   ? tracer_remove(buffer, input_size / sizeof(uint32_t))
                   : STATUS_INVALID_PARAMETER;
    case TRACER_STOP:
        return tracer_stop();
    case TRACER_QUERY:
        if (output_size < sizeof(struct tracer_state)) {
            return STATUS_BUFFER_TOO_SMALL;
        }
        *reply_size = sizeof(struct tracer_state);
        tracer_acquire(&tracer_lock);
        *(struct tracer_state *)buffer = tracer_state;
        tracer_release(&tracer_lock);
        return STATUS_SUCCESS;
    default:
        return STATUS_INVALID_DEVICE_REQUEST;
    }
}

static NTSTATUS complete(PIRP irp, NTSTATUS status, ULONG_PTR information)
{
    irp->IoStatus.Status = status;
    irp->IoStatus.Information = NT_SUCCESS(status) ? information : 0;
    IoCompleteRequest(irp, IO_NO_INCREMENT);
    return status;
}

static NTSTATUS NTAPI on_control(PDEVICE_OBJECT device, PIRP irp)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);
    ULONG_PTR reply_size = 0;

    tracer_acquire(&control_lock);
    const NTSTATUS status =
        serve(location->Parameters.DeviceIoControl.IoControlCode, irp->AssociatedIrp.SystemBuffer,
              location->Parameters.DeviceIoControl.InputBufferLength,
              location->Parameters.DeviceIoControl.OutputBufferLength, &reply_size);
    tracer_release(&control_lock);
    return complete(irp, status, reply_size);
}

/* Whoever holds a handle can patch the kernel, so only the kernel gets one. */
static NTSTATUS NTAPI on_create(PDEVICE_OBJECT device, PIRP irp)
{
    return complete(irp, irp->RequestorMode == KernelMode ? STATUS_SUCCESS : STATUS_ACCESS_DENIED,
                    0);
}

static NTSTATUS NTAPI on_close(PDEVICE_OBJECT device, PIRP irp)
{
    return complete(irp, STATUS_SUCCESS, 0);
}

/* It cannot refuse, so it waits for as long as it takes. */
static VOID NTAPI on_unload(PDRIVER_OBJECT driver)
{
    LARGE_INTEGER pause = {.QuadPart = -TRACER_PATIENCE};

    IoDeleteDevice(driver->DeviceObject);
    while (!NT_SUCCESS(tracer_stop())) {
        KeDelayExecutionThread(KernelMode, FALSE, &pause);
    }
    tracer_free_engine();
}

NTSTATUS NTAPI DriverEntry(PDRIVER_OBJECT driver, PUNICODE_STRING registry_path)
{
    UNICODE_STRING name = RTL_CONSTANT_STRING(L"" TRACER_DEVICE_NAME);
    PDEVICE_OBJECT device;

    tracer_driver = driver;
    KeInitializeMutex(&control_lock, 0);
    KeInitializeMutex(&tracer_lock, 0);
    tracer_init_extension();
    driver->DriverUnload = on_unload;
    driver->MajorFunction[IRP_MJ_CREATE] = on_create;
    driver->MajorFunction[IRP_MJ_CLEANUP] = on_close;
    driver->MajorFunction[IRP_MJ_CLOSE] = on_close;
    driver->MajorFunction[IRP_MJ_DEVICE_CONTROL] = on_control;

    return IoCreateDevice(driver, 0, &name, FILE_DEVICE_UNKNOWN, FILE_DEVICE_SECURE_OPEN, FALSE,
                          &device);
}
