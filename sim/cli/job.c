#include "sim/cli/job.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/debug/gdb.h"
#include "sim/scenario/locate.h"
#include "sim/scenario/read.h"

/* ---- Preparing ---- */

static bool parse(struct jobs *jobs, const struct command *command, struct poptOption *own,
                  int argc, const char **argv, GError **error)
{
    g_auto(GStrv) gdb = NULL;
    struct poptOption options[] = {
        {"output", 'o', POPT_ARG_ARGV, &jobs->trace, 0, "write the trace", "TRACE"},
        {"report", 0, POPT_ARG_ARGV, &jobs->report, 0, "write the outcome as JSON", "FILE"},
        {"dump", 0, POPT_ARG_ARGV, &jobs->dump, 0, "write a Windows kernel dump", "FILE"},
        {"live-dump", 0, POPT_ARG_ARGV, &jobs->live_dump, 0,
         "write the dumps that the running guest asks for", "FILE"},
        {"gdb", 0, POPT_ARG_ARGV, &gdb, 0, "wait for GDB on this port of 127.0.0.1; 0 takes any",
         "PORT"},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, own, 0, NULL, NULL},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, jobs->settings.options, 0, NULL, NULL},
        POPT_TABLEEND,
    };
    uint64_t port = 0;

    jobs->files = cli_parse(command, argc, argv, options, error);
    if (!jobs->files || !cli_number("gdb", gdb, 0, UINT16_MAX, &port, error)) {
        return false;
    }
    jobs->has_debugger = gdb != NULL;
    jobs->debugger_port = (uint16_t)port;
    return true;
}

static bool make_scenarios(struct jobs *jobs, GError **error)
{
    char *const *files = jobs->files;
    g_autoptr(GPtrArray) scenarios = g_ptr_array_new();
    enum architecture arch = ARCH_COUNT;

    if (!cli_check_files(files, error)) {
        return false;
    }
    if (!scenario_is_file(files[0])) {
        jobs->all[jobs->count++].scenario = scenario_from_files((const char *const *)files);
        return true;
    }
    const bool was_read =
        settings_choose_arch(&jobs->settings, &arch, error) &&
        scenario_read(files[0], arch != ARCH_COUNT ? &arch : NULL, scenarios, error);

    for (; jobs->count < scenarios->len; jobs->count++) {
        jobs->all[jobs->count].scenario = scenarios->pdata[jobs->count];
    }
    return was_read;
}

static char *name_output(char *const *values, const struct run *run)
{
    return values ? locate_expand(cli_last(values), run_arch(run)) : NULL;
}

bool job_renew(struct job *job, GError **error)
{
    g_autofree char *guest_folder = cli_guest_folder(error);

    g_clear_pointer(&job->run, run_free);
    job->run = guest_folder ? run_prepare(job->scenario, guest_folder, error) : NULL;
    return job->run != NULL;
}

static bool prepare(const struct jobs *jobs, struct job *job, GError **error)
{
    if (!settings_apply(&jobs->settings, job->scenario, error)) {
        return false;
    }
    if (jobs->has_debugger && job->scenario->machine != MACHINE_SIMULATOR) {
        return refuse(error, "--gdb needs the simulator's snapshots; use --machine sim");
    }
    if (jobs->dump && scenario_is_for_windows(job->scenario)) {
        return refuse(error, "--dump needs the fake kernel; use --machine sim or qemu");
    }
    if (!job_renew(job, error)) {
        return false;
    }
    g_auto(GStrv) inputs = run_inputs(job->run);

    job->trace = name_output(jobs->trace, job->run);
    job->report = name_output(jobs->report, job->run);
    job->dump = name_output(jobs->dump, job->run);
    job->live_dump = name_output(jobs->live_dump, job->run);
    return cli_check_output(job->live_dump, (const char *const *)inputs, error) &&
           cli_check_output(job->trace, (const char *const *)inputs, error) &&
           cli_check_output(job->dump, (const char *const *)inputs, error) &&
           cli_check_output(job->report, (const char *const *)inputs, error);
}

bool jobs_init(struct jobs *jobs, const struct command *command, struct poptOption *own, int argc,
               const char **argv, GError **error)
{
    *jobs = (struct jobs){0};
    settings_init(&jobs->settings);

    bool is_sound = parse(jobs, command, own, argc, argv, error) && make_scenarios(jobs, error);

    for (size_t i = 0; is_sound && i < jobs->count; i++) {
        is_sound = prepare(jobs, &jobs->all[i], error);
    }
    return is_sound;
}

void jobs_clear(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        g_clear_pointer(&jobs->all[i].run, run_free);
        scenario_free(jobs->all[i].scenario);
        g_free(jobs->all[i].trace);
        g_free(jobs->all[i].report);
        g_free(jobs->all[i].dump);
        g_free(jobs->all[i].live_dump);
    }
    settings_clear(&jobs->settings);
    g_strfreev(jobs->files);
    g_strfreev(jobs->trace);
    g_strfreev(jobs->report);
    g_strfreev(jobs->dump);
    g_strfreev(jobs->live_dump);
}

/* ---- Running ---- */

/* Files are compared once they exist, since two names may lead to one. */
static bool reserve_outputs(const struct job *job, GError **error)
{
    return cli_reserve_output(job->report, error) && cli_reserve_output(job->dump, error) &&
           cli_check_output(job->report, (const char *[]){job->trace, NULL}, error) &&
           cli_check_output(job->dump, (const char *[]){job->trace, NULL}, error) &&
           cli_check_output(job->dump, (const char *[]){job->report, NULL}, error);
}

static enum outcome skip(const struct job *job, const char *reason, GError **error)
{
    g_autoptr(json_t) report = json_pack("{ss ss sb}", "outcome", outcome_name(OUTCOME_SKIPPED),
                                         "cause", reason, "passed", false);

    warn("skipped: %s", reason);
    return !job->report || cli_write_report(report, job->report, error) ? OUTCOME_SKIPPED
                                                                        : OUTCOME_BAD_INPUT;
}

enum outcome jobs_for_each(struct jobs *jobs, job_action *action, void *context, GError **error)
{
    enum outcome outcome = OUTCOME_OK;

    for (size_t i = 0; i < jobs->count && outcome == OUTCOME_OK; i++) {
        struct job *job = &jobs->all[i];

        if (jobs->count > 1) {
            warn("%s on %s", job->scenario->path, arch_name(job->scenario->arch));
        }
        g_autofree char *reason = run_why_skipped(job->run);

        if (!reserve_outputs(job, error)) {
            return OUTCOME_BAD_INPUT;
        }
        outcome = reason ? skip(job, reason, error) : action(context, jobs, job, error);
    }
    return outcome;
}

static void tell_failure(const struct run_result *result)
{
    if (result->postmortem) {
        cli_print_postmortem(result->postmortem);
    }
    if (!result->postmortem || strcmp(result->cause, result->postmortem->cause) != 0) {
        warn_of_failure(result->cause);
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
    if (result->warning) {
        warn("%s", result->warning);
    }
    if (result->dropped != 0) {
        warn("%" PRIu64 " event%s could not be recorded", result->dropped, plural(result->dropped));
    }
}

/* No dump may come, so its file is not reserved. The others exist by now. */
static bool check_live_dump(const struct job *job, GError **error)
{
    return cli_check_output(job->live_dump, (const char *[]){job->trace, NULL}, error) &&
           cli_check_output(job->live_dump, (const char *[]){job->report, NULL}, error) &&
           cli_check_output(job->live_dump, (const char *[]){job->dump, NULL}, error);
}

bool job_execute(const struct jobs *jobs, const struct job *job, GError **error)
{
    const volatile sig_atomic_t *interrupted = cli_catch_interrupts();

    run_set_live_dump(job->run, job->live_dump);
    if (!run_prepare_machine(job->run, interrupted, error) ||
        !run_start(job->run, job->trace, stdout, error) || !check_live_dump(job, error) ||
        !(jobs->has_debugger ? gdb_serve(job->run, jobs->debugger_port, interrupted, error)
                             : run_to_end(job->run, interrupted, error)) ||
        !run_close_trace(job->run, error)) {
        return false;
    }
    tell_result(job);
    return true;
}

static bool write_report(const struct run *run, json_t *extra, const char *path, GError **error)
{
    g_autoptr(json_t) report = run_report(run);

    json_object_update(report, extra);
    return cli_write_report(report, path, error);
}

enum outcome job_finish(const struct job *job, json_t *extra, GError **error)
{
    const struct run_result *result = run_result(job->run);

    if ((job->report && !write_report(job->run, extra, job->report, error)) ||
        (job->dump && !run_write_dump(job->run, job->dump, error))) {
        return OUTCOME_BAD_INPUT;
    }
    return result->has_passed ? OUTCOME_OK : result->outcome;
}
