/* Whole-system tracing. The driver writes the file, so no program need stay to do that. */
#include "cores/control/protocol.h"
#include "cores/ports/win32/controller/controller.h"
#include "cores/ports/win32/tracer_device.h"

#include <winioctl.h>

HANDLE open_tracer(bool may_start)
{
    if (may_start && !start_service(DRIVER_SERVICE)) {
        return NULL;
    }
    HANDLE tracer = open_tracer_device();

    if (!tracer) {
        refuse_for_error(
            L"cannot open the tracer, which takes an administrator and ntsimctl install");
    }
    return tracer;
}

static bool send_request(HANDLE tracer, DWORD request, const void *input, size_t size)
{
    struct tracer_layout reply;
    DWORD returned;

    return DeviceIoControl(tracer, request, (void *)input, (DWORD)size,
                           request == TRACER_START ? &reply : NULL,
                           request == TRACER_START ? sizeof(reply) : 0, &returned, NULL);
}

bool ask_tracer(HANDLE tracer, DWORD request, const void *input, size_t size,
                const wchar_t *purpose)
{
    if (send_request(tracer, request, input, size)) {
        return true;
    }
    switch (GetLastError()) {
    case ERROR_BAD_COMMAND: /* STATUS_INVALID_DEVICE_STATE */
        return refuse(L"cannot %ls: no trace that takes it is running; see ntsimctl start",
                      purpose);
    case ERROR_NOT_SUPPORTED:
        return refuse(
            L"cannot %ls: this kernel does not allow it; under Wine there are only proc and mark",
            purpose);
    default:
        return refuse_for_error(L"cannot %ls", purpose);
    }
}

bool begin_log(HANDLE tracer, const struct options *options, const wchar_t *path)
{
    static const wchar_t prefix[] = L"\\??\\";
    struct tracer_log request = {.probe_count = count_kernel_probes()};
    const DWORD room = COUNT_OF(request.path) - COUNT_OF(prefix);

    memcpy(request.path, prefix, sizeof(prefix));
    if (GetFullPathNameW(path, room, request.path + wcslen(prefix), NULL) >= room ||
        request.path[wcslen(prefix) + 1] != L':') {
        return refuse(L"%ls: the path must be on a drive, and shorter than %lu characters", path,
                      room);
    }
    struct log_file *trace = begin_trace(path);

    if (!trace) {
        return false;
    }
    describe_kernel_probes(options, trace);
    return close_trace(trace, path) &&
           ask_tracer(tracer, TRACER_START_LOG, &request, sizeof(request), L"start the log");
}

bool end_log(HANDLE tracer)
{
    return ask_tracer(tracer, TRACER_STOP_LOG, NULL, 0, L"end the trace");
}

static bool log_and_arm(HANDLE tracer, const struct options *options, const wchar_t *path)
{
    if (!begin_log(tracer, options, path)) {
        return false;
    }
    if (arm_kernel_probes(tracer, options)) {
        return true;
    }
    remove_kernel_probes(tracer);
    end_log(tracer);
    return false;
}

/* Only arming shows whether the probes work, so a file that is there stands aside until then. */
static bool replace_trace(HANDLE tracer, const struct options *options, const wchar_t *path)
{
    wchar_t aside[PATH_LENGTH];

    /* Where there is no file, this gives all bits. */
    if (GetFileAttributesW(path) & FILE_ATTRIBUTE_DIRECTORY) {
        return log_and_arm(tracer, options, path);
    }
    PRINT_WIDE_TO(aside, L"%ls.%lu", path, GetCurrentProcessId());
    if (!MoveFileExW(path, aside, 0)) {
        return refuse_for_error(L"%ls: cannot replace it", path);
    }
    if (!log_and_arm(tracer, options, path)) {
        MoveFileExW(aside, path, MOVEFILE_REPLACE_EXISTING);
        return false;
    }
    DeleteFileW(aside);
    return true;
}

bool start_tracing(HANDLE tracer, const struct options *options, const wchar_t *path)
{
    const struct tracer_start start = {TRACER_FOR_FILES, .slot_count = 1 << 16,
                                       .thread_count = TRACER_MAX_THREADS, .depth = 16};

    if (!send_request(tracer, TRACER_START, &start, sizeof(start)) &&
        GetLastError() != ERROR_BAD_COMMAND) {
        return refuse_for_error(
            L"the tracer does not start, as after a boot with the last known good configuration");
    }
    if (send_request(tracer, TRACER_FLUSH_LOG, NULL, 0) || GetLastError() != ERROR_BAD_COMMAND) {
        return refuse(L"a trace is running; end it with ntsimctl stop");
    }
    return ask_tracer(tracer, TRACER_HIDE_NAMES, options->name_key,
                      options->hides_names ? sizeof(options->name_key) : 0, L"set the key") &&
           replace_trace(tracer, options, path);
}

int command_start(const struct options *options)
{
    HANDLE tracer = check_kernel_probes(options) ? open_tracer(true) : NULL;

    return exit_status(tracer && start_tracing(tracer, options, options->output));
}

int command_mark(const struct options *options)
{
    struct {
        struct tracer_mark mark;
        wchar_t text[TRACER_TEXT_LENGTH];
    } request = {0};
    const size_t size = wcslen(options->operands[0]) * sizeof(wchar_t);

    if (size > sizeof(request.text)) {
        return exit_status(refuse(L"a mark has up to %d characters", TRACER_TEXT_LENGTH));
    }
    HANDLE tracer = open_tracer(false);

    memcpy(request.text, options->operands[0], size);
    return exit_status(tracer && ask_tracer(tracer, TRACER_ADD_EVENT, &request,
                                            sizeof(request.mark) + size, L"add the mark"));
}

int command_flush(const struct options *options)
{
    HANDLE tracer = open_tracer(false);

    return exit_status(tracer && ask_tracer(tracer, TRACER_FLUSH_LOG, NULL, 0, L"flush"));
}

int command_stop(const struct options *options)
{
    HANDLE tracer = open_tracer(false);
    const bool is_removed = tracer && remove_kernel_probes(tracer);

    return exit_status(tracer && end_log(tracer) && is_removed);
}
