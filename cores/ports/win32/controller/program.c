/* Tracing a program with the agent. What is in the shared memory is the program's to spoil. */
#include "cores/log/reader.h"
#include "cores/log/writer.h"
#include "cores/ports/win32/controller/controller.h"
#include "cores/ports/win32/share.h"
#include "cores/probe/fbt.h"

enum {
    DRAIN_PERIOD = 2, /* ms */
    FLUSH_PERIOD = 1000,
    CALIBRATION_TIME = 50,
    ENDING_TIME = 1000, /* from the death of a program's threads to its own */
    PATIENCE = 1 << 30, /* a second or so of a writer's spinning */
};

struct session {
    const struct options *options;
    HANDLE process;
    HANDLE section;
    struct agent_share *share;
    struct log_reader reader;
    struct log_file *trace;
    uint32_t described; /* probes */
    bool is_api[AGENT_MOST_PROBES];
    uint64_t dropped;
};

static volatile bool is_interrupted;

static BOOL WINAPI on_interrupt(DWORD kind)
{
    is_interrupted = true;
    return TRUE;
}

/* ---- From the log to the file ---- */

static void describe_new_probes(struct session *session)
{
    const uint32_t count = session->share->probe_count;

    for (; session->described < min(count, AGENT_MOST_PROBES); session->described++) {
        struct agent_probe probe = session->share->probes[session->described];

        probe.module[sizeof(probe.module) - 1] = probe.function[sizeof(probe.function) - 1] = '\0';
        session->is_api[session->described] = probe.is_api;
        log_file_add_probe(session->trace, &(struct trace_probe){
                                               .provider = probe.is_api ? "api" : "fbt",
                                               .module = probe.module,
                                               .function = probe.function,
                                               .rva = probe.rva,
                                               .has_entry = probe.events & FBT_ENTRY,
                                               .has_return = probe.events & FBT_RETURN,
                                               .lacks_value = probe.is_api,
                                           });
    }
}

/* What an API returns may be a key that was pressed, or a byte of a file. */
static void take(void *context, const struct log_event *logged)
{
    struct session *session = context;
    struct log_event event = *logged;

    if (event.probe >= session->described) {
        describe_new_probes(session);
    }
    if (event.probe >= session->described || event.kind > LOG_UNWIND) {
        session->dropped++;
        return;
    }
    event.value = session->is_api[event.probe] && event.kind == LOG_RETURN ? 0 : event.value;
    event.argument_count = 0;
    log_file_add_event(session->trace, &event);
}

/* False if the time is up first, or with `may_be_interrupted` at Ctrl-C. */
static bool drain_until(struct session *session, HANDLE object, DWORD time, bool may_be_interrupted)
{
    const DWORD start = GetTickCount();
    DWORD flushed = start;

    while (WaitForSingleObject(object, DRAIN_PERIOD) == WAIT_TIMEOUT) {
        session->reader.buffer->patience = PATIENCE;
        log_reader_drain(&session->reader, take, session);
        if (GetTickCount() - flushed > FLUSH_PERIOD) {
            log_file_flush(session->trace);
            flushed = GetTickCount();
        }
        if ((time != 0 && GetTickCount() - start >= time) ||
            (may_be_interrupted && is_interrupted)) {
            return false;
        }
    }
    return true;
}

static struct log_moment read_clocks(void)
{
    LARGE_INTEGER frequency;
    LARGE_INTEGER count;

    QueryPerformanceFrequency(&frequency);
    QueryPerformanceCounter(&count);

    const uint64_t ticks = __builtin_ia32_rdtsc();

    return (struct log_moment){ticks, log_nanoseconds(count.QuadPart, frequency.QuadPart)};
}

/* ---- A session ---- */

static bool has_ended(const struct session *session)
{
    return WaitForSingleObject(session->process, 0) == WAIT_OBJECT_0;
}

/* A program that ends meanwhile takes the thread with it. */
static bool ask_agent(struct session *session, const char *export, void *argument)
{
    HANDLE thread = call_agent(session->process, export, argument);
    DWORD error = ERROR_SUCCESS;

    if (!thread) {
        return false;
    }
    drain_until(session, thread, 0, false);
    GetExitCodeThread(thread, &error);
    CloseHandle(thread);
    SetLastError(error);
    return error == ERROR_SUCCESS ||
           WaitForSingleObject(session->process, ENDING_TIME) == WAIT_OBJECT_0 ||
           refuse_for_error(L"%hs failed in the program", export);
}

static bool check_specs(const struct options *options)
{
    for (uint32_t i = 0; i < options->spec_count; i++) {
        if (_stricmp(options->specs[i].provider, "api") != 0 &&
            _stricmp(options->specs[i].provider, "fbt") != 0) {
            return refuse(
                L"probe '%ls': a program has api and fbt; for the whole system, see ntsimctl start",
                options->spec_texts[i]);
        }
    }
    return true;
}

static void name_process(const struct session *session)
{
    wchar_t path[PATH_LENGTH] = L"";

    QueryFullProcessImageNameW(session->process, 0, path, &(DWORD){PATH_LENGTH});

    const wchar_t *name = wcsrchr(path, L'\\') ? wcsrchr(path, L'\\') + 1 : path;

    log_file_add_process(session->trace, GetProcessId(session->process), name, wcslen(name));
}

/* The section's name only keeps a second controller away. */
static bool share_memory(struct session *session)
{
    wchar_t name[64];

    PRINT_WIDE_TO(name, L"Local\\ntsim-agent-%lu", GetProcessId(session->process));
    session->section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0,
                                          (DWORD)agent_share_size(), name);
    if (GetLastError() == ERROR_ALREADY_EXISTS) {
        return refuse(L"another ntsimctl is attached to the program");
    }
    struct agent_share *share = session->share =
        MapViewOfFile(session->section, FILE_MAP_WRITE, 0, 0, 0);

    if (!share) {
        return refuse_for_error(L"cannot make the log");
    }
    share->size = sizeof(*share);
    share->spec_count = session->options->spec_count;
    memcpy(share->specs, session->options->specs, sizeof(share->specs));
    log_buffer_init((struct log_buffer *)share->log, 1, AGENT_LOG_SLOTS);
    return log_reader_open(&session->reader, share->log, log_buffer_size(1, AGENT_LOG_SLOTS));
}

static bool begin(struct session *session)
{
    const struct log_moment first = read_clocks();
    HANDLE copy;

    session->trace = share_memory(session) ? begin_trace(session->options->output) : NULL;
    if (!session->trace) {
        return false;
    }
    Sleep(CALIBRATION_TIME);
    session->trace->clock = log_clock_between(first, read_clocks());
    name_process(session);
    SetConsoleCtrlHandler(on_interrupt, TRUE);
    return (DuplicateHandle(GetCurrentProcess(), session->section, session->process, &copy, 0,
                            FALSE, DUPLICATE_SAME_ACCESS) ||
            refuse_for_error(L"cannot give the program its log")) &&
           ask_agent(session, "agent_start", copy);
}

/* A spec that matches nothing may yet match in a module that loads later. */
static bool check_tallies(const struct session *session, bool is_final)
{
    for (uint32_t i = 0; i < session->options->spec_count; i++) {
        struct agent_tally tally = session->share->tallies[i];
        const wchar_t *text = session->options->spec_texts[i];

        tally.first_refusal[sizeof(tally.first_refusal) - 1] = '\0';
        if (!is_final && tally.armed == 0 && tally.skipped != 0 &&
            spec_is_exact(&session->options->specs[i])) {
            return refuse(L"probe '%ls': %hs", text, tally.first_refusal);
        }
        if (is_final && tally.skipped != 0) {
            warn(L"probe '%ls': skipped %u of %u; for one, %hs", text, tally.skipped,
                 tally.skipped + tally.armed, tally.first_refusal);
        } else if (is_final && tally.armed == 0) {
            warn(L"probe '%ls' matched nothing", text);
        }
    }
    return true;
}

static bool finish(struct session *session)
{
    log_reader_finish(&session->reader, take, session);
    describe_new_probes(session);

    const uint64_t dropped = session->dropped + log_reader_lost(&session->reader);

    if (dropped != 0) {
        warn(L"%I64u events could not be recorded", dropped);
    }
    log_file_end(session->trace, dropped);
    return close_trace(session->trace, session->options->output);
}

/* Ctrl-C reaches the program too, which decides whether that ends it. */
int command_run(const struct options *options)
{
    static struct session session;
    STARTUPINFOW startup = {.cb = sizeof(startup)};
    PROCESS_INFORMATION child;
    DWORD status = EXIT_BAD_INPUT;

    if (!check_specs(options)) {
        return EXIT_BAD_INPUT;
    }
    if (!CreateProcessW(NULL, options->program, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL,
                        &startup, &child)) {
        return exit_status(refuse_for_error(L"cannot start %ls", options->program));
    }
    session.options = options;
    session.process = child.hProcess;
    if (begin(&session) && check_tallies(&session, false)) {
        ResumeThread(child.hThread);
        drain_until(&session, child.hProcess, 0, false);
        GetExitCodeProcess(child.hProcess, &status);
        check_tallies(&session, true);
    } else {
        TerminateProcess(child.hProcess, EXIT_BAD_INPUT);
    }
    return session.trace && finish(&session) ? (int)status : EXIT_BAD_INPUT;
}

int command_attach(const struct options *options)
{
    static struct session session;
    wchar_t *end;
    const DWORD id = wcstoul(options->operands[0], &end, 10);

    session.options = options;
    session.process = *end == L'\0' ? OpenProcess(PROCESS_ALL_ACCESS, FALSE, id) : NULL;
    if (!session.process) {
        return exit_status(
            refuse(L"there is no process %ls, or it is not yours", options->operands[0]));
    }
    if (!is_users_own(session.process)) {
        return exit_status(refuse(L"process %lu is another user's", id));
    }
    if (!check_specs(options)) {
        return EXIT_BAD_INPUT;
    }
    const bool has_begun = begin(&session);
    bool is_sound = has_begun && check_tallies(&session, false);

    if (is_sound) {
        drain_until(&session, session.process, options->milliseconds, true);
        check_tallies(&session, true);
    }
    if (has_begun && !has_ended(&session)) {
        is_sound &= ask_agent(&session, "agent_stop", NULL);
    }
    return exit_status(session.trace && finish(&session) && is_sound);
}
