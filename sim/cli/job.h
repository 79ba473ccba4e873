/* What run and explore share: their options, and a run for each architecture with its outputs. */
#pragma once

#include "sim/cli/settings.h"
#include "sim/scenario/run.h"

struct job {
    struct scenario *scenario;
    struct run *run;
    char *trace;
    char *report;
    char *dump;
    char *live_dump;
};

struct jobs {
    struct settings settings;
    char **files;
    char **trace;
    char **report;
    char **dump;
    char **live_dump;
    bool has_debugger;
    uint16_t debugger_port;

    struct job all[ARCH_COUNT];
    size_t count;
};

/*
 * Parses the command line, which may also have `own` options, and checks every input. Clear the
 * jobs even if this fails.
 */
bool jobs_init(struct jobs *jobs, const struct command *command, struct poptOption *own, int argc,
               const char **argv, GError **error);
void jobs_clear(struct jobs *jobs);

typedef enum outcome job_action(void *context, const struct jobs *jobs, struct job *job,
                                GError **error);

/* The first job that fails is the last, so that an output with one name tells about it. */
enum outcome jobs_for_each(struct jobs *jobs, job_action *action, void *context, GError **error);

/* Replaces the job's run with one that has not started. */
bool job_renew(struct job *job, GError **error);

/* Runs it, and tells the user what came of it. */
bool job_execute(const struct jobs *jobs, const struct job *job, GError **error);

/* Writes the report, with any `extra` members, and the dump. Returns the exit status. */
enum outcome job_finish(const struct job *job, json_t *extra, GError **error);
