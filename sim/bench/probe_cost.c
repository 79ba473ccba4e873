/*
 * What a traced call costs, in the simulator's instructions. docs/benchmarks.md has the method.
 * It runs ntsim as a user does, and believes a count only if the trace has every event.
 */
#include <stdio.h>

#include "sim/bench/counting.h"
#include "sim/trace/reader.h"

enum {
    CALLS = 10000,
    ARGUMENT_COUNT = 3,
    FBT_BUDGET = 200,
};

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
    struct trace_reader *reader = trace_reader_open(COUNTED_TRACE, error);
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
    g_autofree char *probe = provider ? g_strconcat(provider, ":cost:add", NULL) : g_strdup("");
    g_autofree char *text = g_strdup_printf("drivers: ['%s/fixtures/probes/cost.sys']\n"
                                            "probes: [%s]\n"
                                            "steps:\n"
                                            "  - open: \\Device\\cost\n"
                                            "  - write: {data: {text: call %u}}\n",
                                            NTSIM_BUILD_DIR, probe, calls);
    struct counts counts = {0};
    const bool is_sound =
        count_scenario(text, arch, &counts, error) && check_trace(provider ? calls : 0, error);

    *instructions = counts.instructions;
    return is_sound;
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

static bool measure(GError **error)
{
    bool is_in_budget = true;

    printf("Instructions that a probe adds to a call, with entry and return logged\n");
    printf("%-4s %8s %8s %8s\n", "", "fbt", "tp", "tp/fbt");
    return print_row("x86", &is_in_budget, error) && print_row("x64", &is_in_budget, error) &&
           (is_in_budget ||
            refuse(error, "fbt takes more than its budget of %d instructions", FBT_BUDGET));
}

int main(void)
{
    return count_in_folder(measure);
}
