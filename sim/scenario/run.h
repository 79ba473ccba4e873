/* Running a scenario on a machine, from its files to its outcome. */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "sim/inspect/postmortem.h"
#include "sim/scenario/scenario.h"

struct run;

/*
 * Reads and checks every input. Nothing is written yet. The run keeps `scenario`. `guest_folder`
 * has a folder of ntsim's own images for each architecture.
 */
struct run *run_prepare(const struct scenario *scenario, const char *guest_folder, GError **error);
void run_free(struct run *run);

enum architecture run_arch(const struct run *run);

/*
 * Boots the machine and runs to the end, or until `*interrupted` is set. The guest's prints go to
 * `console`. `trace_path` may be NULL. Fails only for the host's reasons, such as a full disk.
 */
bool run_execute(struct run *run, const char *trace_path, FILE *console,
                 const volatile sig_atomic_t *interrupted, GError **error);

struct run_result {
    enum outcome outcome;
    bool has_passed;               /* The outcome is the one expected, as is all else. */
    char *last_step;               /* where in a scenario file the run stopped, if it did */
    char *cause;                   /* a sentence, unless the outcome is ok */
    struct postmortem *postmortem; /* if the machine died or hung */
    uint64_t written;
    uint64_t dropped;
    uint64_t failed_allocations; /* on purpose */
};

const struct run_result *run_result(const struct run *run);

/* What --report writes. */
json_t *run_report(const struct run *run);

/* What --dump writes, after run_execute. */
bool run_write_dump(const struct run *run, const char *path, GError **error);
