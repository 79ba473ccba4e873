/* The driver and the keeper, as the service manager knows them. */
#include "cores/ports/win32/controller/controller.h"

enum {
    PATIENCE = 30000 /* ms */
};

/* It stays open. */
static SC_HANDLE manager(void)
{
    static SC_HANDLE handle;

    handle = handle ?: OpenSCManagerW(NULL, NULL, SC_MANAGER_ALL_ACCESS);
    if (!handle) {
        refuse_for_error(L"cannot manage services, which takes an administrator");
        ExitProcess(EXIT_BAD_INPUT);
    }
    return handle;
}

bool start_service(const wchar_t *name)
{
    SC_HANDLE service = OpenServiceW(manager(), name, SERVICE_START | SERVICE_QUERY_STATUS);

    if (!service) {
        return refuse(L"the service %ls is not there; run ntsimctl install", name);
    }
    const bool is_running =
        (settled_service_state(service, PATIENCE) == SERVICE_RUNNING ||
         StartServiceW(service, 0, NULL) || refuse_for_error(L"cannot start %ls", name)) &&
        (settled_service_state(service, PATIENCE) == SERVICE_RUNNING ||
         refuse(L"%ls has stopped at once; see service.log", name));

    CloseServiceHandle(service);
    return is_running;
}

static bool create_service(const wchar_t *name, DWORD type, DWORD start, const wchar_t *line)
{
    SC_HANDLE service = CreateServiceW(manager(), name, name, SERVICE_QUERY_STATUS, type, start,
                                       SERVICE_ERROR_IGNORE, line, NULL, NULL, NULL, NULL, NULL);

    return service ? CloseServiceHandle(service)
                   : refuse_for_error(L"cannot create the service %ls", name);
}

static bool delete_service(const wchar_t *name)
{
    SC_HANDLE service = OpenServiceW(manager(), name, SERVICE_STOP | SERVICE_QUERY_STATUS | DELETE);
    SERVICE_STATUS status;

    if (!service) {
        return GetLastError() == ERROR_SERVICE_DOES_NOT_EXIST ||
               refuse_for_error(L"cannot open the service %ls", name);
    }
    ControlService(service, SERVICE_CONTROL_STOP, &status);
    if (settled_service_state(service, PATIENCE) != SERVICE_STOPPED) {
        warn(L"%ls is still in use, and goes at the next boot", name);
    }
    const bool is_deleted =
        DeleteService(service) || refuse_for_error(L"cannot delete the service %ls", name);

    CloseServiceHandle(service);
    return is_deleted;
}

int command_install(const struct options *options)
{
    wchar_t path[PATH_LENGTH];

    path_beside_program(path, L"tracer.sys");
    if (GetFileAttributesW(path) == INVALID_FILE_ATTRIBUTES) {
        return exit_status(refuse_for_error(L"%ls", path));
    }
    return exit_status(
        create_service(DRIVER_SERVICE, SERVICE_KERNEL_DRIVER, SERVICE_DEMAND_START, path) &&
        start_service(DRIVER_SERVICE));
}

/* The keeper gets the same options, and the folder in which they were typed. */
int command_install_service(const struct options *options)
{
    static wchar_t line[8 * PATH_LENGTH];
    wchar_t program[PATH_LENGTH];
    wchar_t folder[PATH_LENGTH];

    GetModuleFileNameW(NULL, program, COUNT_OF(program));
    GetCurrentDirectoryW(COUNT_OF(folder), folder);
    PRINT_WIDE_TO(line, L"\"%ls\" service \"%ls\\.\" %ls", program, folder, options->after_verb);
    if (!check_kernel_probes(options) || !load_zstd() || !start_service(DRIVER_SERVICE) ||
        !(CreateDirectoryW(options->output, NULL) || GetLastError() == ERROR_ALREADY_EXISTS ||
          refuse_for_error(L"%ls: cannot create", options->output))) {
        return EXIT_BAD_INPUT;
    }
    return exit_status(
        create_service(KEEPER_SERVICE, SERVICE_WIN32_OWN_PROCESS, SERVICE_AUTO_START, line) &&
        start_service(KEEPER_SERVICE));
}

int command_uninstall(const struct options *options)
{
    return exit_status(delete_service(KEEPER_SERVICE) && delete_service(DRIVER_SERVICE));
}
