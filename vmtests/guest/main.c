#include "cores/control/notice_text.h"
#include "cores/ports/win32/win32.h"
#include "fakekernel/controller/requests.h"
#include "vmtests/guest/guest.h"
#include "vmtests/guest/layout.h"

enum {
    THIRD_PARTY_DRIVER = 77, /* DPFLTR_IHVDRIVER_ID, whose errors no filter holds back */
    TIME_UNITS_PER_MILLISECOND = 10000,
    LONGEST_SETTLING = 1000, /* ms */
    CALIBRATION_TIME = 50,
    DRIVE_PERIOD = 250,
    LOOKS_PER_PRINT = 8,
    QUIET_PERIOD = 5000,
    QUIET_PERCENT = 90,
    MOST_QUIET_LOOKS = 60,
};

NTSYSAPI ULONG DbgPrintEx(ULONG component, ULONG level, PCSTR format, ...);
void start(void);

static wchar_t folder[PATH_LENGTH];

void send_notice(enum notice_type type, const void *body)
{
    char text[NOTICE_TEXT_SIZE];

    notice_as_text(text, type, body);
    DbgPrintEx(THIRD_PARTY_DRIVER, 0, "%s", text);
}

const uint16_t *payload_path(uint32_t file)
{
    static wchar_t path[PATH_LENGTH];

    PRINT_WIDE_TO(path, L"%ls\\%u", folder, file);
    return path;
}

/* ---- The port ---- */

static uint32_t do_nothing(const struct plan_step *step, struct plan_answer *answer)
{
    return 0;
}

/* Windows does not tell when it has no work pending. */
static uint32_t pass_time(const struct plan_step *step, struct plan_answer *answer)
{
    const uint64_t time =
        (step->operands.duration + TIME_UNITS_PER_MILLISECOND - 1) / TIME_UNITS_PER_MILLISECOND;

    Sleep((DWORD)min(time, step->operation == PLAN_SETTLE ? LONGEST_SETTLING : INFINITE - 1));
    return 0;
}

static uint32_t end_requests(const struct plan_step *step, struct plan_answer *answer)
{
    CloseRequestHandles();
    return 0;
}

static void announce_step(uint32_t index)
{
    send_notice(NOTICE_STEP, &(struct notice_step){.index = index});
}

static void announce_tracer(const struct tracer_layout *layout)
{
    send_notice(NOTICE_TRACER, layout);
}

static const struct plan_port port = {
    .actions =
        {
            [PLAN_ADD_FILE] = add_file,         [PLAN_CREATE_KEY] = fill_key,
            [PLAN_SET_VALUE] = fill_key,        [PLAN_LOAD] = load_driver,
            [PLAN_UNLOAD] = unload_driver,      [PLAN_RUN] = run_program,
            [PLAN_SLEEP] = pass_time,           [PLAN_SETTLE] = pass_time,
            [PLAN_EXPECT_TRACER] = do_nothing,  [PLAN_BEGIN_REQUESTS] = do_nothing,
            [PLAN_OPEN] = PerformRequest,       [PLAN_CLOSE] = PerformRequest,
            [PLAN_READ] = PerformRequest,       [PLAN_WRITE] = PerformRequest,
            [PLAN_CONTROL] = PerformRequest,    [PLAN_WAIT] = PerformRequest,
            [PLAN_CANCEL] = PerformRequest,     [PLAN_COPY] = PerformRequest,
            [PLAN_END_REQUESTS] = end_requests,
        },
    .control_tracer = control_tracer,
    .tracer_started = announce_tracer,
    .tracer_stopped = let_go_of_tracer,
    .step_begins = announce_step,
};

/* ---- Performing ---- */

static uint64_t measure_ticks_per_second(void)
{
    LARGE_INTEGER frequency;
    LARGE_INTEGER counts[2];

    QueryPerformanceFrequency(&frequency);
    QueryPerformanceCounter(&counts[0]);

    const uint64_t first = __builtin_ia32_rdtsc();

    Sleep(CALIBRATION_TIME);
    QueryPerformanceCounter(&counts[1]);
    return (__builtin_ia32_rdtsc() - first) * frequency.QuadPart /
           (uint64_t)(counts[1].QuadPart - counts[0].QuadPart);
}

/* A plan that cannot be read counts as malformed. */
static void perform(void)
{
    wchar_t path[PATH_LENGTH];
    DWORD size = 0;

    GetModuleFileNameW(NULL, folder, COUNT_OF(folder));
    *wcsrchr(folder, L'\\') = L'\0';
    PRINT_WIDE_TO(path, L"%ls\\" PAYLOAD_PLAN, folder);
    send_notice(NOTICE_BOOTED,
                &(struct notice_booted){.ticks_per_second = measure_ticks_per_second()});

    HANDLE file = CreateFileW(path, GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    void *plan = VirtualAlloc(NULL, GetFileSize(file, NULL), MEM_COMMIT, PAGE_READWRITE);

    ReadFile(file, plan, GetFileSize(file, NULL), &size, NULL);

    const struct plan_result result = plan_run(plan, size, &port);

    send_notice(NOTICE_FINISHED, &result);
}

/* ---- The start-up task ---- */

/* The payload brings its own controller, so the one in the image never needs an update. */
static bool start_payload(wchar_t letter)
{
    const wchar_t root[] = {letter, L':', L'\\', L'\0'};
    wchar_t line[PATH_LENGTH];
    PROCESS_INFORMATION child;

    PRINT_WIDE_TO(line, L"%ls" PAYLOAD_FOLDER "\\" PAYLOAD_CONTROLLER " perform", root);
    return GetDriveTypeW(root) == DRIVE_CDROM &&
           CreateProcessW(NULL, line, NULL, NULL, FALSE, NORMAL_PRIORITY_CLASS, NULL, NULL,
                          &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)}, &child);
}

/* Windows is still starting, and what it does after the snapshot it would do in every run. */
static void await_quiet(void)
{
    Sleep(QUIET_PERIOD);
    for (unsigned look = 1; look < MOST_QUIET_LOOKS; look++) {
        const struct cpu_times before = read_cpu_times();

        Sleep(QUIET_PERIOD);
        if (were_cpus_idle(before, read_cpu_times(), QUIET_PERCENT)) {
            return;
        }
    }
}

static void await_payload(void)
{
    await_quiet();
    for (unsigned look = 0;; look++) {
        for (wchar_t letter = L'D'; letter <= L'Z'; letter++) {
            if (start_payload(letter)) {
                return;
            }
        }
        if (look % LOOKS_PER_PRINT == 0) {
            DbgPrintEx(THIRD_PARTY_DRIVER, 0, NOTICE_READY_TEXT);
        }
        Sleep(DRIVE_PERIOD);
    }
}

void start(void)
{
    const wchar_t *verb = wcsrchr(GetCommandLineW(), L' ') ?: L"";

    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    if (wcscmp(verb, L" perform") == 0) {
        perform();
    } else if (wcscmp(verb, L" await") == 0) {
        await_payload();
    } else {
        printf("usage: ntsim-vm await | perform\n");
        exit(2);
    }
    exit(0);
}
