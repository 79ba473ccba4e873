/* What sweep and minimize share. */
#pragma once

#include "sim/cli/settings.h"
#include "sim/lab/trial.h"

struct lab {
    struct study study;
    unsigned jobs;
    char *output; /* or NULL */
    const volatile sig_atomic_t *interrupted;
};

struct lab_command {
    const char *output_help;
    struct poptOption *options; /* its own */
    bool takes_files_probes;
};

/* Parses the command line, and checks every input. Clear the lab even if this fails. */
bool lab_init(struct lab *lab, const struct command *command, const struct lab_command *own,
              int argc, const char **argv, GError **error);
void lab_clear(struct lab *lab);

/* The report of one draft. NULL if the run could not be made, or after an interruption. */
json_t *lab_try(const struct lab *lab, const json_t *draft, GError **error);
