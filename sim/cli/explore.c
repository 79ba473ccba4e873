/* ntsim explore */
#include "sim/lab/explore.h"

#include <inttypes.h>

#include "sim/cli/job.h"

#define PROGRESS_SECONDS 5.0

enum {
    DEFAULT_SEEDS = 1000
};

struct search {
    struct exploration exploration;
    GTimer *timer;
    double next_progress;
};

static void show_progress(void *context, uint64_t passed)
{
    struct search *search = context;
    const uint64_t count = search->exploration.seed_count;
    const double elapsed = g_timer_elapsed(search->timer, NULL);

    if (elapsed < search->next_progress) {
        return;
    }
    search->next_progress = elapsed + PROGRESS_SECONDS;
    if (passed == 0) {
        warn("the first seeds are still running");
    } else {
        warn("%" PRIu64 " of %" PRIu64 " seeds, about %.0f s to go", passed, count,
             elapsed * (double)(count - passed) / (double)passed);
    }
}

static char *replay_command(const struct jobs *jobs, const struct job *job)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *seed = g_strdup_printf("%" PRIu64, job->scenario->seed);
    struct settings settings = jobs->settings;

    settings.values[SETTING_SEED] = (char *[]){seed, NULL};
    g_strv_builder_add(builder, "run");
    g_strv_builder_addv(builder, (const char **)jobs->files);
    if (job->scenario->path) {
        g_strv_builder_add_many(builder, "--arch", arch_name(job->scenario->arch), NULL);
    }
    settings_add_arguments(&settings, builder);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return cli_shell_command(arguments);
}

/* It runs from power-on, exactly as it will for the user. */
static enum outcome replay_failure(const struct jobs *jobs, struct job *job, json_t *extra,
                                   GError **error)
{
    g_autofree char *command = replay_command(jobs, job);

    if (!job_renew(job, error) || !job_execute(jobs, job, error)) {
        return OUTCOME_BAD_INPUT;
    }
    const enum outcome outcome = job_finish(job, extra, error);

    if (outcome == OUTCOME_OK) {
        warn("the seed passed when it ran again; the guest may use a stale TLB entry");
        return OUTCOME_FAILED;
    }
    warn("to see it again: %s", command);
    return outcome;
}

static enum outcome write_last_pass(struct job *job, json_t *extra, GError **error)
{
    if (!job->trace && !job->report && !job->dump) {
        return OUTCOME_OK;
    }
    return job_renew(job, error) &&
                   run_execute(job->run, job->trace, NULL, cli_catch_interrupts(), error)
               ? job_finish(job, extra, error)
               : OUTCOME_BAD_INPUT;
}

static enum outcome explore_job(void *context, const struct jobs *jobs, struct job *job,
                                GError **error)
{
    struct search *search = context;
    struct exploration exploration = search->exploration;
    struct explored explored;

    exploration.first_seed = job->scenario->seed;
    exploration.seed_count = MIN(exploration.seed_count, INT64_MAX - exploration.first_seed + 1);
    search->next_progress = PROGRESS_SECONDS;
    g_timer_start(search->timer);
    if (job->scenario->machine != MACHINE_SIMULATOR) {
        refuse(error, "QEMU has its own timing, and no seeds to explore; use --machine sim");
        return OUTCOME_BAD_INPUT;
    }
    if (!explore(job->run, &exploration, &explored, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (*exploration.interrupted) {
        warn("%" PRIu64 " seed%s passed before the interruption", explored.passed,
             plural(explored.passed));
        return OUTCOME_INTERRUPTED;
    }
    const uint64_t tried = explored.passed + explored.has_failure;
    const double seconds = g_timer_elapsed(search->timer, NULL);
    g_autoptr(json_t) extra = json_pack("{sI}", "seeds", (json_int_t)tried);

    job->scenario->seed += tried - 1;
    if (explored.has_failure) {
        warn("seed %" PRIu64 " fails, after %" PRIu64 " that passed (%.1f s)", job->scenario->seed,
             explored.passed, seconds);
        return replay_failure(jobs, job, extra, error);
    }
    warn("%" PRIu64 " seed%s passed (%.1f s)", tried, plural(tried), seconds);
    return write_last_pass(job, extra, error);
}

enum outcome command_explore(const struct command *command, int argc, const char **argv,
                             GError **error)
{
    g_auto(GStrv) seeds = NULL;
    g_auto(GStrv) workers = NULL;
    g_autoptr(GTimer) timer = g_timer_new();
    struct poptOption options[] = {
        {"seeds", 0, POPT_ARG_ARGV, &seeds, 0, "how many to try, from --seed on (default 1000)",
         "N"},
        {"jobs", 'j', POPT_ARG_ARGV, &workers, 0, "runs at once (default: the host's cores)", "N"},
        POPT_TABLEEND,
    };
    struct search search = {
        .exploration = {.seed_count = DEFAULT_SEEDS, .progress = show_progress, .context = &search},
        .timer = timer,
    };
    struct jobs jobs;
    enum outcome outcome = OUTCOME_BAD_INPUT;

    if (jobs_init(&jobs, command, options, argc, argv, error) &&
        cli_number("seeds", seeds, 1, INT64_MAX, &search.exploration.seed_count, error) &&
        cli_jobs(workers, &search.exploration.jobs, error)) {
        search.exploration.interrupted = cli_catch_interrupts();
        outcome = jobs_for_each(&jobs, explore_job, &search, error);
    }
    jobs_clear(&jobs);
    return outcome;
}
