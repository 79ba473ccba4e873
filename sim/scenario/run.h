/* Running a scenario on a machine, from its files to its outcome. */
#pragma once

#include <signal.h>
#include <stdio.h>

#include "sim/inspect/postmortem.h"
#include "sim/scenario/scenario.h"

struct run;
struct run_snapshot;

/*
 * Reads and checks every input. Nothing is written yet. The run keeps `scenario`. `guest_folder`
 * has a folder of ntsim's own images for each architecture.
 */
struct run *run_prepare(const struct scenario *scenario, const char *guest_folder, GError **error);
void run_free(struct run *run);

enum architecture run_arch(const struct run *run);

/* The paths of all the user's files that it reads. */
char **run_inputs(const struct run *run);

/* NULL, or a clause that says why its machine cannot run it. */
char *run_why_skipped(const struct run *run);

/*
 * Boots the machine and runs to the end, or until `*interrupted` is set. The guest's prints go to
 * `console`. It and `trace_path` may be NULL. Fails only for the host's reasons, such as a full
 * disk.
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
    char *warning;               /* that the patch checker has not seen everything, or NULL */
};

const struct run_result *run_result(const struct run *run);

/* What --report writes. */
json_t *run_report(const struct run *run);

/* Its first line is the cause. */
char *run_postmortem_text(const struct postmortem *postmortem);

/* What --dump writes, after run_execute. */
bool run_write_dump(const struct run *run, const char *path, GError **error);

/* ---- run_execute in parts, for those who go back and forth ---- */

/* Only a virtual machine needs this, before its start. The first time, it boots the image. */
bool run_prepare_machine(struct run *run, const volatile sig_atomic_t *interrupted, GError **error);

bool run_start(struct run *run, const char *trace_path, FILE *console, GError **error);

/* Runs for a short while. Snapshots are taken between two calls. */
bool run_advance(struct run *run, GError **error);
bool run_is_over(const struct run *run);

/* Finds the result. Nothing may run after it, but from a snapshot. */
bool run_conclude(struct run *run, GError **error);

/* Advances and concludes. */
bool run_to_end(struct run *run, const volatile sig_atomic_t *interrupted, GError **error);
bool run_close_trace(struct run *run, GError **error);

/* In place of the scenario's. It is not too late at the snapshot from run_save_at_seed. */
void run_set_seed(struct run *run, uint64_t seed);

/* Where the first live dump goes. Later ones get ".2" and so on. The caller keeps the path. */
void run_set_live_dump(struct run *run, const char *path);

/* Before the start. Without it, no disk's image is written, whatever the scenario says. */
void run_allow_write_back(struct run *run);

enum machine_status run_status(const struct run *run);
const struct scenario *run_scenario(const struct run *run);
struct machine *run_machine(const struct run *run);
const struct system *run_system(const struct run *run);

/* Only on the simulator. NULL while the guest has a hardware breakpoint set. */
struct run_snapshot *run_save(struct run *run);

/* Advances through the part that all seeds share. NULL if the run ends in it, or is interrupted. */
struct run_snapshot *run_save_at_seed(struct run *run, const volatile sig_atomic_t *interrupted);

/* It must have come through the snapshot. Prints, warnings and events do not go out twice. */
void run_restore(struct run *run, const struct run_snapshot *snapshot);
void run_snapshot_free(struct run_snapshot *snapshot);
