/* Drivers, as services of the service manager's; and the tracer among them. */
#include "cores/ports/win32/tracer_device.h"
#include "vmtests/guest/guest.h"

#include <winternl.h>

enum {
    STOP_PATIENCE = 2000 /* ms. A driver with an open handle stops later. */
};

static SC_HANDLE services[BOOT_MAX_FILES];
static HANDLE tracer;

/* A service has its file's name, without the extension. */
static SC_HANDLE create_service(const wchar_t *file_name)
{
    static SC_HANDLE manager;
    const wchar_t *dot = wcsrchr(file_name, L'.');
    wchar_t name[PATH_LENGTH];
    wchar_t path[PATH_LENGTH];

    manager = manager ?: OpenSCManagerW(NULL, NULL, SC_MANAGER_ALL_ACCESS);
    PRINT_WIDE_TO(name, L"%.*ls", dot ? (int)(dot - file_name) : PATH_LENGTH, file_name);
    PRINT_WIDE_TO(path, L"C:\\Windows\\System32\\drivers\\%ls", file_name);
    return CreateServiceW(manager, name, name, SERVICE_ALL_ACCESS, SERVICE_KERNEL_DRIVER,
                          SERVICE_DEMAND_START, SERVICE_ERROR_IGNORE, path, NULL, NULL, NULL, NULL,
                          NULL);
}

uint32_t load_driver(const struct plan_step *step, struct plan_answer *answer)
{
    SC_HANDLE *service = &services[step->operands.file % BOOT_MAX_FILES];

    *service = *service ?: create_service(plan_part(step, PLAN_NAME));
    return *service && StartServiceW(*service, 0, NULL) ? 0 : last_status(step);
}

uint32_t unload_driver(const struct plan_step *step, struct plan_answer *answer)
{
    SC_HANDLE service = services[step->operands.file % BOOT_MAX_FILES];
    SERVICE_STATUS status;

    if (!service || !ControlService(service, SERVICE_CONTROL_STOP, &status)) {
        return !service || GetLastError() == ERROR_SERVICE_NOT_ACTIVE
                   ? PLAN_STATUS_NOT_LOADED
                   : PLAN_STATUS_NO_UNLOAD_ROUTINE;
    }
    settled_service_state(service, STOP_PATIENCE);
    return 0;
}

uint32_t control_tracer(uint32_t request, const void *input, uint32_t input_size, void *output,
                        uint32_t output_size)
{
    tracer = tracer ?: open_tracer_device();
    return (uint32_t)NtDeviceIoControlFile(tracer, NULL, NULL, NULL, &(IO_STATUS_BLOCK){0}, request,
                                           (void *)input, input_size, output, output_size);
}

/* The print returns once the host has acted on it, so it needs no receipt. */
void let_go_of_tracer(void)
{
    send_notice(NOTICE_TRACER_STOPPED, &(struct notice_receipt){UINT64_MAX});
    CloseHandle(tracer);
    tracer = NULL;
}
