/* The options that override a scenario's settings. The commands that make runs share them. */
#pragma once

#include <jansson.h>

#include "sim/cli/cli.h"
#include "sim/scenario/scenario.h"

enum setting {
    SETTING_PROBE,
    SETTING_PLUGIN,
    SETTING_EXTENSION,
    SETTING_MACHINE,
    SETTING_ARCH,
    SETTING_CPUS,
    SETTING_SEED,
    SETTING_DISTURB,
    SETTING_FAIL_ALLOCATIONS,
    SETTING_MAX_INSTRUCTIONS,
    SETTING_TIMEOUT,
    SETTING_SETTLE,
    SETTING_IMAGE, /* From here on, no key of a scenario has them. */
    SETTING_MEMORY,
    SETTING_FIRMWARE,
    SETTING_COUNT,
};

enum setting_flag {
    FLAG_STACKS,
    FLAG_PT,
    FLAG_FAR_TRACER,
    FLAG_UNCHECKED_PATCHES,
    FLAG_UNSAFE_THUNK,
    FLAG_KD, /* likewise */
    FLAG_COUNT,
};

struct settings {
    char **values[SETTING_COUNT]; /* NULL where the option was not given */
    int flags[FLAG_COUNT];
    struct poptOption options[(size_t)SETTING_COUNT + FLAG_COUNT + 1];
};

/* Makes `options`, for POPT_ARG_INCLUDE_TABLE. */
void settings_init(struct settings *settings);
void settings_clear(struct settings *settings);

/* Fails on a value that makes no sense, whatever the scenario. */
bool settings_apply(const struct settings *settings, struct scenario *scenario, GError **error);

/*
 * The one architecture that scenario files are run for, or ARCH_COUNT for each that they name. An
 * image has only one, as does Wine, and it is x64 unless --arch says otherwise.
 */
bool settings_choose_arch(const struct settings *settings, enum architecture *arch, GError **error);

/* Adds the options that were given to a command line, but for --arch. */
void settings_add_arguments(const struct settings *settings, GStrvBuilder *arguments);

/* The options that were given as a scenario's keys, but for --arch and --probe. */
json_t *settings_as_keys(const struct settings *settings);
