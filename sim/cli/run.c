/* ntsim run */
#include "sim/scenario/run.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/cli/settings.h"
#include "sim/scenario/locate.h"
#include "sim/scenario/read.h"

struct arguments {
    struct settings settings;
    char **files;
    char **trace;
    char **report;
    char **dump;
};

/* The run for one architecture. */
struct job {
    struct scenario *scenario;
    struct run *run;
    char *trace;
    char *report;
    char *dump;
};

struct jobs {
    struct job all[ARCH_COUNT];
    size_t count;
};

static bool parse(const struct command *command, int argc, const char **argv,
                  struct arguments *arguments, GError **error)
{
    struct poptOption options[] = {
        {"output", 'o', POPT_ARG_ARGV, &arguments->trace, 0, "write the trace", "TRACE"},
        {"report", 0, POPT_ARG_ARGV, &arguments->report, 0, "write the outcome as JSON", "FILE"},
        {"dump", 0, POPT_ARG_ARGV, &arguments->dump, 0, "write a Windows kernel dump", "FILE"},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, arguments->settings.options, 0, NULL, NULL},
        POPT_TABLEEND,
    };

    arguments->files = cli_parse(command, argc, argv, options, error);
    return arguments->files != NULL;
}

static bool make_scenarios(const struct arguments *arguments, struct jobs *jobs, GError **error)
{
    char *const *files = arguments->files;
    char *const *archs = arguments->settings.values[SETTING_ARCH];
    g_autoptr(GPtrArray) scenarios = g_ptr_array_new();
    enum architecture arch = ARCH_X64;

    if (!cli_check_files(files, error)) {
        return false;
    }
    if (!scenario_is_file(files[0])) {
        jobs->all[jobs->count++].scenario = scenario_from_files((const char *const *)files);
        return true;
    }
    const bool was_read = cli_arch(archs, &arch, error) &&
                          scenario_read(files[0], archs ? &arch : NULL, scenarios, error);

    for (; jobs->count < scenarios->len; jobs->count++) {
        jobs->all[jobs->count].scenario = scenarios->pdata[jobs->count];
    }
    return was_read;
}

static char *name_output(char *const *values, const struct run *run)
{
    return values ? locate_expand(cli_last(values), run_arch(run)) : NULL;
}

static bool prepare(const struct arguments *arguments, struct job *job, GError **error)
{
    g_autofree char *guest_folder = cli_guest_folder(error);

    if (!guest_folder || !settings_apply(&arguments->settings, job->scenario, error)) {
        return false;
    }
    job->run = run_prepare(job->scenario, guest_folder, error);
    if (!job->run) {
        return false;
    }
    g_auto(GStrv) inputs = scenario_inputs(job->scenario);

    job->trace = name_output(arguments->trace, job->run);
    job->report = name_output(arguments->report, job->run);
    job->dump = name_output(arguments->dump, job->run);
    return cli_check_output(job->trace, (const char *const *)inputs, error) &&
           cli_check_output(job->dump, (const char *const *)inputs, error) &&
           cli_check_output(job->report, (const char *const *)inputs, error);
}

static void tell_failure(const struct run_result *result)
{
    if (result->postmortem) {
        postmortem_print(result->postmortem, stderr);
    }
    if (!result->postmortem || result->outcome == OUTCOME_FAILED) {
        warn("%s", result->cause);
    }
}

static void tell_result(const struct job *job)
{
    const struct run_result *result = run_result(job->run);

    if (result->postmortem && result->last_step) {
        warn("%s: the run ended here", result->last_step);
    }
    if (!result->has_passed) {
        tell_failure(result);
    } else if (result->outcome != OUTCOME_OK) {
        warn("the outcome is %s, as expected: %s", outcome_name(result->outcome), result->cause);
    } else if (!job->scenario->path && job->scenario->probe_uses->len != 0 && !job->trace) {
        warn("%" PRIu64 " event%s traced; add -o FILE to keep them", result->written,
             plural(result->written));
    }
    if (job->scenario->failures.nth != 0 && result->failed_allocations == 0) {
        warn("no allocation was failed: the drivers made fewer than %" PRIu32,
             job->scenario->failures.nth);
    }
    if (result->dropped != 0) {
        warn("%" PRIu64 " event%s could not be recorded", result->dropped, plural(result->dropped));
    }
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

/* Files are compared once they exist, since two names may lead to one. */
static bool reserve_outputs(const struct job *job, GError **error)
{
    return cli_reserve_output(job->report, error) && cli_reserve_output(job->dump, error) &&
           cli_check_output(job->report, (const char *[]){job->trace, NULL}, error) &&
           cli_check_output(job->dump, (const char *[]){job->trace, NULL}, error) &&
           cli_check_output(job->dump, (const char *[]){job->report, NULL}, error);
}

static enum outcome execute(const struct job *job, GError **error)
{
    if (!reserve_outputs(job, error) ||
        !run_execute(job->run, job->trace, stdout, cli_catch_interrupts(), error)) {
        return OUTCOME_BAD_INPUT;
    }
    const struct run_result *result = run_result(job->run);

    tell_result(job);
    if ((job->report && !write_report(job->run, job->report, error)) ||
        (job->dump && !run_write_dump(job->run, job->dump, error))) {
        return OUTCOME_BAD_INPUT;
    }
    return result->has_passed ? OUTCOME_OK : result->outcome;
}

/* The first run that fails is the last, so that an output with one name tells about it. */
static enum outcome run_all(const struct arguments *arguments, struct jobs *jobs, GError **error)
{
    enum outcome outcome = OUTCOME_OK;

    for (size_t i = 0; i < jobs->count; i++) {
        if (!prepare(arguments, &jobs->all[i], error)) {
            return OUTCOME_BAD_INPUT;
        }
    }
    for (size_t i = 0; i < jobs->count && outcome == OUTCOME_OK; i++) {
        const struct job *job = &jobs->all[i];

        if (jobs->count > 1) {
            warn("%s on %s", job->scenario->path, arch_name(job->scenario->arch));
        }
        outcome = execute(job, error);
    }
    return outcome;
}

enum outcome command_run(const struct command *command, int argc, const char **argv, GError **error)
{
    struct arguments arguments = {0};
    struct jobs jobs = {0};
    enum outcome outcome = OUTCOME_BAD_INPUT;

    settings_init(&arguments.settings);
    if (parse(command, argc, argv, &arguments, error) && make_scenarios(&arguments, &jobs, error)) {
        outcome = run_all(&arguments, &jobs, error);
    }
    for (size_t i = 0; i < jobs.count; i++) {
        g_clear_pointer(&jobs.all[i].run, run_free);
        scenario_free(jobs.all[i].scenario);
        g_free(jobs.all[i].trace);
        g_free(jobs.all[i].report);
        g_free(jobs.all[i].dump);
    }
    settings_clear(&arguments.settings);
    g_strfreev(arguments.files);
    g_strfreev(arguments.trace);
    g_strfreev(arguments.report);
    g_strfreev(arguments.dump);
    return outcome;
}
