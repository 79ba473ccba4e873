/*
 * The service: it keeps a trace running, starts a new file now and then, and compresses the old
 * one. When the machine is idle it takes snapshots. All of it stays in one folder.
 */
#include "cores/ports/win32/controller/controller.h"

#define OPEN_ENDING L".open"

enum {
    PERIOD = 250, /* ms */
    DAY = 24 * 3600 * 1000,
    PATIENCE = 60000,
};

static const struct options *options;
static HANDLE stop_event;
static SERVICE_STATUS_HANDLE status_handle;

/* Names sort by time. */
static void make_path(wchar_t path[static PATH_LENGTH], const wchar_t *ending)
{
    wchar_t whole[PATH_LENGTH];
    SYSTEMTIME now;

    GetSystemTime(&now);
    PRINT_WIDE_TO(whole, L"%ls\\%04u%02u%02uT%02u%02u%02u.%03uZ%ls", options->output, now.wYear,
                  now.wMonth, now.wDay, now.wHour, now.wMinute, now.wSecond, now.wMilliseconds,
                  ending);
    memcpy(path, whole, sizeof(whole));
}

/* ---- Traces ---- */

/* A crash may have left some. */
static void compress_all_but(const wchar_t *running)
{
    wchar_t from[PATH_LENGTH];
    WIN32_FIND_DATAW found;

    PRINT_WIDE_TO(from, L"%ls\\*.trace" OPEN_ENDING, options->output);

    HANDLE search = FindFirstFileW(from, &found);

    if (search == INVALID_HANDLE_VALUE) {
        return;
    }
    do {
        PRINT_WIDE_TO(from, L"%ls\\%ls", options->output, found.cFileName);

        wchar_t *to = _wcsdup(from);

        if (to && wcscmp(from, running) != 0) {
            *wcsrchr(to, L'.') = L'\0';
            compress_trace(from, to);
        }
        free(to);
    } while (FindNextFileW(search, &found));
    FindClose(search);
}

static bool is_due(const wchar_t *path, uint64_t age)
{
    WIN32_FILE_ATTRIBUTE_DATA file = {0};

    GetFileAttributesExW(path, GetFileExInfoStandard, &file);
    return (options->rotate_seconds != 0 && age >= options->rotate_seconds * 1000ULL) ||
           (options->rotate_mebibytes != 0 && file.nFileSizeLow >> 20 >= options->rotate_mebibytes);
}

/* ---- Snapshots ---- */

static void take_snapshots(void)
{
    for (size_t i = 0; i < options->volume_count; i++) {
        wchar_t ending[32];
        wchar_t plain[PATH_LENGTH];
        wchar_t packed[PATH_LENGTH];

        PRINT_WIDE_TO(ending, L".volume%u.jsonl", (unsigned)i + 1);
        make_path(plain, ending);
        PRINT_WIDE_TO(packed, L"%ls.zst", plain);
        take_snapshot(options->volumes[i], plain);
        if (GetFileAttributesW(plain) != INVALID_FILE_ATTRIBUTES) {
            compress_file(plain, packed);
        }
    }
}

/*
 * A service cannot see the user's input, so this goes by the CPUs. Their load is judged over the
 * whole of each stretch, so that a short burst does not count.
 */
static void look_for_idle_time(uint64_t now)
{
    static uint64_t stretch_start;
    static struct cpu_times at_start;
    static uint64_t next_allowed;

    if (stretch_start != 0 && now - stretch_start < options->idle_seconds * 1000ULL) {
        return;
    }
    const struct cpu_times times = read_cpu_times();

    if (stretch_start != 0 && now >= next_allowed &&
        were_cpus_idle(at_start, times, options->idle_percent)) {
        take_snapshots();
        next_allowed = now + DAY;
    }
    stretch_start = now;
    at_start = times;
}

/* ---- The service ---- */

static void report(DWORD state, bool has_failed)
{
    SERVICE_STATUS status = {
        .dwServiceType = SERVICE_WIN32_OWN_PROCESS,
        .dwCurrentState = state,
        .dwControlsAccepted =
            state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN : 0,
        .dwWin32ExitCode = has_failed ? ERROR_SERVICE_SPECIFIC_ERROR : NO_ERROR,
        .dwServiceSpecificExitCode = EXIT_BAD_INPUT,
        .dwWaitHint = PATIENCE,
    };

    SetServiceStatus(status_handle, &status);
}

static VOID WINAPI on_control(DWORD control)
{
    if (control == SERVICE_CONTROL_STOP || control == SERVICE_CONTROL_SHUTDOWN) {
        report(SERVICE_STOP_PENDING, false);
        SetEvent(stop_event);
    }
}

static bool keep(HANDLE tracer, wchar_t path[static PATH_LENGTH])
{
    uint64_t begun = GetTickCount64();

    do {
        const uint64_t now = GetTickCount64();

        if (is_due(path, now - begun)) {
            make_path(path, L".trace" OPEN_ENDING);
            if (!end_log(tracer) || !begin_log(tracer, options, path) ||
                !repeat_rundown(tracer, options)) {
                return false;
            }
            compress_all_but(path);
            begun = now;
        }
        look_for_idle_time(now);
    } while (WaitForSingleObject(stop_event, PERIOD) == WAIT_TIMEOUT);
    return true;
}

static VOID WINAPI serve(DWORD count, wchar_t **arguments)
{
    static wchar_t path[PATH_LENGTH];

    stop_event = CreateEventW(NULL, TRUE, FALSE, NULL);
    status_handle = RegisterServiceCtrlHandlerW(KEEPER_SERVICE, on_control);
    /* The service manager starts nothing else until this one runs. */
    report(SERVICE_RUNNING, false);
    make_path(path, L".trace" OPEN_ENDING);

    HANDLE tracer = load_zstd() ? open_tracer(true) : NULL;
    bool is_sound = tracer && start_tracing(tracer, options, path);

    if (is_sound) {
        is_sound = keep(tracer, path);
        remove_kernel_probes(tracer);
        end_log(tracer);
        compress_all_but(L"");
    }
    if (tracer) {
        CloseHandle(tracer);
    }
    report(SERVICE_STOPPED, !is_sound);
}

int command_service(const struct options *given)
{
    const SERVICE_TABLE_ENTRYW table[] = {{KEEPER_SERVICE, serve}, {0}};
    wchar_t log[PATH_LENGTH];

    options = given;
    SetCurrentDirectoryW(options->operands[0]);
    PRINT_WIDE_TO(log, L"%ls\\service.log", options->output);
    messages = CreateFileW(log, FILE_APPEND_DATA, FILE_SHARE_READ, NULL, OPEN_ALWAYS, 0, NULL);
    return exit_status(StartServiceCtrlDispatcherW(table));
}
