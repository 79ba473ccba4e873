/* The options that override a scenario's settings. `run` and `test` share them. */
#pragma once

#include "sim/cli/cli.h"
#include "sim/scenario/scenario.h"

enum setting {
    SETTING_PROBE,
    SETTING_MACHINE,
    SETTING_ARCH,
    SETTING_CPUS,
    SETTING_SEED,
    SETTING_FAIL_ALLOCATIONS,
    SETTING_MAX_INSTRUCTIONS,
    SETTING_TIMEOUT,
    SETTING_SETTLE,
    SETTING_COUNT,
};

struct settings {
    char **values[SETTING_COUNT]; /* NULL where the option was not given */
    int far_tracer;
    struct poptOption options[SETTING_COUNT + 2]; /* with that flag, and the table's end */
};

/* Makes `options`, for POPT_ARG_INCLUDE_TABLE. */
void settings_init(struct settings *settings);
void settings_clear(struct settings *settings);

/* Fails on a value that makes no sense, whatever the scenario. */
bool settings_apply(const struct settings *settings, struct scenario *scenario, GError **error);

/* Adds the options that were given to a command line, but for --arch. */
void settings_add_arguments(const struct settings *settings, GStrvBuilder *arguments);
