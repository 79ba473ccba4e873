/* ntsim run */
#include "sim/scenario/run.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/cli/cli.h"

#define DEFAULT_INSTRUCTIONS 10000000000ULL

enum {
    DEFAULT_SETTLE_MILLISECONDS = 5000,
    /* QEMU's default limit is the time that it takes, slowly, for the instruction budget. */
    QEMU_START_SECONDS = 10,
    QEMU_INSTRUCTIONS_PER_SECOND = 200000000,
};

struct arguments {
    char **drivers;
    char **probes;
    char **trace;
    char **report;
    char **machine;
    char **arch;
    char **cpus;
    char **seed;
    char **max_instructions;
    char **timeout;
    char **settle;
    int unsafe_thunk;
};

static volatile sig_atomic_t interrupted;

static void clear_arguments(const struct arguments *arguments)
{
    char **const lists[] = {
        arguments->drivers,
        arguments->probes,
        arguments->trace,
        arguments->report,
        arguments->machine,
        arguments->arch,
        arguments->cpus,
        arguments->seed,
        arguments->timeout,
        arguments->settle,
        arguments->max_instructions,
    };

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        g_strfreev(lists[i]);
    }
}

static bool parse(const struct command *command, int argc, const char **argv,
                  struct arguments *arguments, GError **error)
{
    struct poptOption options[] = {
        {"probe", 'p', POPT_ARG_ARGV, &arguments->probes, 0,
         "trace provider:module:function[:entry|return]; repeatable", "SPEC"},
        {"output", 'o', POPT_ARG_ARGV, &arguments->trace, 0, "write the trace", "TRACE"},
        {"report", 0, POPT_ARG_ARGV, &arguments->report, 0, "write the outcome as JSON", "FILE"},
        {"machine", 0, POPT_ARG_ARGV, &arguments->machine, 0, "sim (default) or qemu", "NAME"},
        {"arch", 0, POPT_ARG_ARGV, &arguments->arch, 0, "x64", "NAME"},
        {"cpus", 0, POPT_ARG_ARGV, &arguments->cpus, 0, "1 (default) to 16", "N"},
        {"seed", 0, POPT_ARG_ARGV, &arguments->seed, 0, "decides how CPUs interleave (default 0)",
         "N"},
        {"max-instructions", 0, POPT_ARG_ARGV, &arguments->max_instructions, 0,
         "call it a hang after these (default 10 billion)", "N"},
        {"timeout", 0, POPT_ARG_ARGV, &arguments->timeout, 0,
         "under QEMU, call it a hang after these (default 60)", "SECONDS"},
        {"settle", 0, POPT_ARG_ARGV, &arguments->settle, 0,
         "the longest wait for a driver's pending work (default 5000)", "MS"},
        {"unsafe-thunk", 0, POPT_ARG_NONE, &arguments->unsafe_thunk, 0,
         "make probes touch pageable memory, to see what that does", NULL},
        POPT_TABLEEND,
    };

    arguments->drivers = cli_parse(command, argc, argv, options, error);
    return arguments->drivers != NULL;
}

static bool fill_scenario(const struct arguments *arguments, struct scenario *scenario,
                          GError **error)
{
    unsigned machine = MACHINE_SIMULATOR;
    unsigned arch = 0;
    uint64_t cpus = 1;
    uint64_t settle = DEFAULT_SETTLE_MILLISECONDS;

    scenario->max_instructions = DEFAULT_INSTRUCTIONS;
    if (!cli_choice("machine", arguments->machine, (const char *[]){"sim", "qemu", NULL}, &machine,
                    error) ||
        !cli_choice("arch", arguments->arch, (const char *[]){"x64", NULL}, &arch, error) ||
        !cli_number("cpus", arguments->cpus, 1, BOOT_MAX_CPUS, &cpus, error) ||
        !cli_number("seed", arguments->seed, 0, INT64_MAX, &scenario->seed, error) ||
        !cli_number("settle", arguments->settle, 0, UINT32_MAX, &settle, error) ||
        !cli_number("max-instructions", arguments->max_instructions, 1, INT64_MAX,
                    &scenario->max_instructions, error)) {
        return false;
    }
    scenario->drivers = (const char *const *)arguments->drivers;
    scenario->probes = (const char *const *)arguments->probes;
    scenario->unsafe_thunk = arguments->unsafe_thunk;
    scenario->settle_milliseconds = (uint32_t)settle;
    scenario->machine = (enum machine_kind)machine;
    scenario->cpu_count = (unsigned)cpus;
    scenario->max_seconds =
        QEMU_START_SECONDS + scenario->max_instructions / QEMU_INSTRUCTIONS_PER_SECOND;
    return cli_number("timeout", arguments->timeout, 1, UINT32_MAX, &scenario->max_seconds, error);
}

static char *find_guest_folder(GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    g_autofree char *folder = program ? g_path_get_dirname(program) : NULL;

    return folder ? g_build_filename(folder, "guest", "x64", NULL) : NULL;
}

static void on_interrupt(int number)
{
    interrupted = 1;
}

static void tell_result(const struct run_result *result, const struct arguments *arguments)
{
    if (result->postmortem) {
        postmortem_print(result->postmortem, stderr);
    } else if (result->cause) {
        warn("%s", result->cause);
    } else if (arguments->probes && !arguments->trace) {
        warn("%" PRIu64 " event%s traced; add -o FILE to keep them", result->written,
             plural(result->written));
    }
    if (result->dropped != 0) {
        warn("%" PRIu64 " event%s could not be recorded", result->dropped, plural(result->dropped));
    }
}

/* A new report is created now, to fail early. An old one stays until there is something to say. */
static bool check_outputs(const struct arguments *arguments, GError **error)
{
    const char *const *drivers = (const char *const *)arguments->drivers;
    const char *trace = cli_last(arguments->trace);
    const char *report = cli_last(arguments->report);

    if (!cli_check_output(trace, drivers, error) || !cli_check_output(report, drivers, error)) {
        return false;
    }
    if (report && !g_file_test(report, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK)) {
        g_autoptr(FILE) file = file_create(report, error);
        if (!file) {
            return false;
        }
    }
    return cli_check_output(report, (const char *[]){trace, NULL}, error);
}

static bool write_report(const struct run *run, const char *path, GError **error)
{
    g_autoptr(json_t) report = run_report(run);
    FILE *file = file_create(path, error);

    if (!file) {
        return false;
    }
    json_dumpf(report, file, JSON_INDENT(2));
    fputc('\n', file);
    return file_close(file, path, error);
}

static enum outcome execute(struct run *run, const struct arguments *arguments, GError **error)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (!check_outputs(arguments, error) ||
        !run_execute(run, cli_last(arguments->trace), stdout, &interrupted, error)) {
        return OUTCOME_BAD_INPUT;
    }
    tell_result(run_result(run), arguments);
    if (arguments->report && !write_report(run, cli_last(arguments->report), error)) {
        return OUTCOME_BAD_INPUT;
    }
    return run_result(run)->outcome;
}

enum outcome command_run(const struct command *command, int argc, const char **argv, GError **error)
{
    g_autofree char *guest_folder = find_guest_folder(error);
    struct scenario scenario = {.guest_folder = guest_folder};
    struct arguments arguments = {0};
    enum outcome outcome = OUTCOME_BAD_INPUT;

    if (guest_folder && parse(command, argc, argv, &arguments, error) &&
        fill_scenario(&arguments, &scenario, error)) {
        struct run *run = run_prepare(&scenario, error);

        if (run) {
            outcome = execute(run, &arguments, error);
            run_free(run);
        }
    }
    clear_arguments(&arguments);
    return outcome;
}
