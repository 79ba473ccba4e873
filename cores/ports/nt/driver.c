/* The driver, and its control device. */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/requests.h"
#include "cores/ports/nt/system/filter.h"
#include "cores/ports/nt/system/logger.h"

DRIVER_INITIALIZE DriverEntry;

PDRIVER_OBJECT tracer_driver;
PDEVICE_OBJECT tracer_control_device;
bool tracer_stays_off;

static UNICODE_STRING link_name = RTL_CONSTANT_STRING(L"" TRACER_LINK_NAME);

/* Whoever holds a handle can patch the kernel, as whoever may load a driver can. */
static NTSTATUS check_opener(const IRP *irp, const IO_STACK_LOCATION *location)
{
    const LUID privilege = {SE_LOAD_DRIVER_PRIVILEGE, 0};
    const bool is_checked =
        irp->RequestorMode != KernelMode || (location->Flags & SL_FORCE_ACCESS_CHECK);

    return !is_checked || SeSinglePrivilegeCheck(privilege, UserMode) ? STATUS_SUCCESS
                                                                      : STATUS_ACCESS_DENIED;
}

static NTSTATUS serve(PIRP irp, ULONG_PTR *reply_size)
{
    const IO_STACK_LOCATION *location = IoGetCurrentIrpStackLocation(irp);

    switch (location->MajorFunction) {
    case IRP_MJ_CREATE:
        return check_opener(irp, location);
    case IRP_MJ_DEVICE_CONTROL:
        return tracer_serve_request(irp, reply_size);
    case IRP_MJ_CLEANUP:
        tracer_unmap_log(location->FileObject);
        return STATUS_SUCCESS;
    case IRP_MJ_CLOSE:
        return STATUS_SUCCESS;
    default:
        return STATUS_INVALID_DEVICE_REQUEST;
    }
}

static __attribute__((noinline)) NTSTATUS dispatch_on_control_device(PIRP irp)
{
    ULONG_PTR reply_size = 0;
    const NTSTATUS status = serve(irp, &reply_size);

    irp->IoStatus.Status = status;
    irp->IoStatus.Information = NT_SUCCESS(status) ? reply_size : 0;
    IoCompleteRequest(irp, IO_NO_INCREMENT);
    return status;
}

static NTSTATUS NTAPI dispatch(PDEVICE_OBJECT device, PIRP irp)
{
    return device == tracer_control_device ? dispatch_on_control_device(irp)
                                           : tracer_dispatch_filtered(device, irp);
}

/* It cannot refuse, so it waits for as long as it takes. */
static VOID NTAPI on_unload(PDRIVER_OBJECT driver)
{
    if (tracer_control_device) {
        IoDeleteSymbolicLink(&link_name);
        IoDeleteDevice(tracer_control_device);
    }
    while (!NT_SUCCESS(tracer_stop())) {
        tracer_sleep(TRACER_PATIENCE);
    }
    tracer_free_mappings();
    tracer_free_engine();
}

/* It never fails, since the devices whose class names it as a filter would then not start. */
NTSTATUS NTAPI DriverEntry(PDRIVER_OBJECT driver, PUNICODE_STRING registry_path)
{
    UNICODE_STRING name = RTL_CONSTANT_STRING(L"" TRACER_DEVICE_NAME);

    tracer_driver = driver;
    KeInitializeMutex(&tracer_lock, 0);
    tracer_init_requests();
    tracer_init_extension();
    tracer_init_filters();
    tracer_init_mappings();
    for (size_t i = 0; i < COUNT_OF(driver->MajorFunction); i++) {
        driver->MajorFunction[i] = dispatch;
    }
    driver->FastIoDispatch = &tracer_fast_io;
    driver->DriverExtension->AddDevice = tracer_add_device;
    driver->DriverUnload = on_unload;
    if (NT_SUCCESS(IoCreateDevice(driver, 0, &name, FILE_DEVICE_UNKNOWN, FILE_DEVICE_SECURE_OPEN,
                                  FALSE, &tracer_control_device))) {
        IoCreateSymbolicLink(&link_name, &name);
    }
    tracer_stays_off = !tracer_control_device || tracer_is_last_known_good_boot();
    return STATUS_SUCCESS;
}
