/*
 * What a traced call costs, in the simulator's instructions. docs/benchmarks.md has the method.
 * It runs ntsim as a user does, and believes a count only if the trace has every event.
 */
#include <glib/gstdio.h>
#include <stdio.h>

#include "sim/base/text.h"
#include "sim/trace/reader.h"

#define SCENARIO "cost.yaml"
#define REPORT   "report.json"
#define TRACE    "trace"

enum {
    CALLS = 10000,
    ARGUMENT_COUNT = 3,
    FBT_BUDGET = 200,
};

static bool write_scenario(const char *provider, unsigned calls, GError **error)
{
    g_autofree char *probe = provider ? g_strconcat(provider, ":cost:add", NULL) : g_strdup("");
    g_autofree char *text = g_strdup_printf("drivers: ['%s/fixtures/probes/cost.sys']\n"
                                            "probes: [%s]\n"
                                            "steps:\n"
                                            "  - open: \\Device\\cost\n"
                                            "  - write: {data: {text: call %u}}\n",
                                            NTSIM_BUILD_DIR, probe, calls);

    return g_file_set_contents(SCENARIO, text, -1, error);
}

/* The driver's call number n is add(n, n + 1, n + 2). */
static bool is_expected(const struct log_event *event, uint64_t index)
{
    const uint64_t call = index / 2;
    const uint64_t arguments[ARGUMENT_COUNT] = {call, call + 1, call + 2};

    if (index % 2 != 0) {
        return event->kind == LOG_RETURN && event->value == 3 * call + 3;
    }
    return event->kind == LOG_ENTRY && event->argument_count == ARGUMENT_COUNT &&
           memcmp(event->arguments, arguments, sizeof(arguments)) == 0;
}

static bool check_trace(unsigned calls, GError **error)
{
    struct trace_reader *reader = trace_reader_open(TRACE, error);
    const struct log_event *event;
    unsigned count = 0;

    if (!reader) {
        return false;
    }
    while ((event = trace_reader_next(reader)) != NULL && is_expected(event, count)) {
        count++;
    }
    trace_reader_close(reader);
    return (!event && count == 2 * calls) ||
           refuse(error, "event %u of %u is wrong or missing", count + 1, 2 * calls);
}

/* The instructions of a whole run. With no provider, there is no probe. */
static bool count_run(const char *arch, const char *provider, unsigned calls, double *instructions,
                      GError **error)
{
    static const char ntsim[] = NTSIM_BUILD_DIR "/ntsim";
    const char *arguments[] = {ntsim,      "run",  SCENARIO, "--arch", arch,
                               "--report", REPORT, "-o",     TRACE,    NULL};
    int status;

    if (!write_scenario(provider, calls, error) ||
        !g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL, NULL,
                      &status, error) ||
        !g_spawn_check_wait_status(status, error) || !check_trace(provider ? calls : 0, error)) {
        return false;
    }
    g_autoptr(json_t) report = json_load_file(REPORT, 0, NULL);
    *instructions = json_number_value(json_object_get(report, "instructions"));
    return *instructions > 0 || refuse(error, "the report counts no instructions");
}

/* The difference between two runs leaves out booting, arming and unloading. */
static bool count_call(const char *arch, const char *provider, double *instructions, GError **error)
{
    double shorter;
    double longer;

    if (!count_run(arch, provider, CALLS, &shorter, error) ||
        !count_run(arch, provider, 2 * CALLS, &longer, error)) {
        g_prefix_error(error, "%s on %s: ", provider ? provider : "no probe", arch);
        return false;
    }
    *instructions = (longer - shorter) / (double)CALLS;
    return true;
}

static bool print_row(const char *arch, bool *is_in_budget, GError **error)
{
    double untraced;
    double fbt;
    double tp;

    if (!count_call(arch, NULL, &untraced, error) || !count_call(arch, "fbt", &fbt, error) ||
        !count_call(arch, "tp", &tp, error)) {
        return false;
    }
    fbt -= untraced;
    tp -= untraced;
    *is_in_budget &= fbt <= (double)FBT_BUDGET;
    printf("%-4s %8.0f %8.0f %8.1f\n", arch, fbt, tp, tp / fbt);
    return true;
}

int main(void)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("ntsim-bench-XXXXXX", &error);
    bool is_in_budget = true;

    if (folder && (g_chdir(folder) == 0 || refuse_errno(&error, folder, "cannot enter it"))) {
        printf("Instructions that a probe adds to a call, with entry and return logged\n");
        printf("%-4s %8s %8s %8s\n", "", "fbt", "tp", "tp/fbt");
        if (print_row("x86", &is_in_budget, &error)) {
            print_row("x64", &is_in_budget, &error);
        }
        g_remove(SCENARIO);
        g_remove(REPORT);
        g_remove(TRACE);
        g_rmdir(folder);
    }
    if (error) {
        warn("%s", error->message);
    } else if (!is_in_budget) {
        warn("fbt takes more than its budget of %d instructions", FBT_BUDGET);
    }
    return error || !is_in_budget;
}
