/* What the commands share. */
#pragma once

#include <jansson.h>
#include <popt.h>
#include <signal.h>
#include <stdio.h>

#include "sim/base/error.h"
#include "sim/base/outcome.h"
#include "sim/inspect/arch.h"

struct command;
struct postmortem;

/* Returns the exit status. It is OUTCOME_BAD_INPUT if `error` is set. */
typedef enum outcome command_main(const struct command *command, int argc, const char **argv,
                                  GError **error);

struct command {
    const char *name;
    const char *operands; /* in brackets, if there may be none */
    const char *summary;
    const char *example;
    command_main *main;
};

command_main command_run;
command_main command_test;
command_main command_explore;
command_main command_sweep;
command_main command_minimize;
command_main command_show;
command_main command_probes;
command_main command_exports;
command_main command_fuzz;
command_main command_ntfs;
command_main command_vm;
command_main command_doctor;
command_main command_pt;
command_main command_pt_images;

enum listing_format {
    LISTING_TABLE,
    LISTING_JSONL,
    LISTING_MARKDOWN,
};

/* ---- options.c ---- */

/*
 * Parses the options, and returns the operands, or NULL with `error` set. --help prints and exits.
 * Every option that takes a value is a POPT_ARG_ARGV, so that the caller owns what it gets.
 */
char **cli_parse(const struct command *command, int argc, const char **argv,
                 struct poptOption *options, GError **error);

/* The last value given for an option, or NULL. */
const char *cli_last(char *const *values);

/* Takes decimal, and hexadecimal after 0x. Without the option, it leaves `*number` alone. */
bool cli_number(const char *option, char *const *values, uint64_t lowest, uint64_t highest,
                uint64_t *number, GError **error);

/* Sets `*index` to the place of the option's value in `choices`, if it was given. */
bool cli_choice(const char *option, char *const *values, const char *const *choices,
                unsigned *index, GError **error);

/* As cli_choice, for --arch. */
bool cli_arch(char *const *values, enum architecture *arch, GError **error);

/* For a --format with these two choices. The default is the table. */
bool cli_table_or_jsonl(char *const *values, enum listing_format *format, GError **error);

/* For --jobs. The default is the host's cores. */
bool cli_jobs(char *const *values, unsigned *jobs, GError **error);

/* Fails unless the files are images, or one scenario. */
bool cli_check_files(char *const *files, GError **error);

/* ---- process.c ---- */

/* The shell command that runs this program with these arguments. */
char *cli_shell_command(char *const *arguments);

/* The folder beside the program that holds the guest's images. */
char *cli_guest_folder(GError **error);

/* From now on, SIGINT, SIGTERM and SIGHUP only set the flag. */
const volatile sig_atomic_t *cli_catch_interrupts(void);

/* ---- output.c ---- */

/*
 * Creates `output`, which may be NULL, if it is new, so as to fail early. An old file stays until
 * there is something to say.
 */
bool cli_reserve_output(const char *output, GError **error);

/* Fails if writing to `output`, which may be NULL, would destroy one of `inputs`. */
bool cli_check_output(const char *output, const char *const *inputs, GError **error);

bool cli_write_report(const json_t *report, const char *path, GError **error);

void cli_print_json_line(const json_t *value);

/* To standard error. On a terminal, its headline stands out. */
void cli_print_postmortem(const struct postmortem *postmortem);

/* Reports a failed write to standard output. A reader that has gone away is no error. */
bool cli_flush_stdout(GError **error);

/* Tells the user of `error`, which may be NULL, or of lost output. Returns the exit status. */
int cli_conclude(enum outcome outcome, const GError *error);
