/* ntsim run */
#include "sim/cli/job.h"

static enum outcome run_job(void *context, const struct jobs *jobs, struct job *job, GError **error)
{
    run_allow_write_back(job->run);
    return job_execute(jobs, job, error) ? job_finish(job, NULL, error) : OUTCOME_BAD_INPUT;
}

enum outcome command_run(const struct command *command, int argc, const char **argv, GError **error)
{
    struct jobs jobs;
    const enum outcome outcome =
        jobs_init(&jobs, command, (struct poptOption[]){POPT_TABLEEND}, argc, argv, error)
            ? jobs_for_each(&jobs, run_job, NULL, error)
            : OUTCOME_BAD_INPUT;

    jobs_clear(&jobs);
    return outcome;
}
