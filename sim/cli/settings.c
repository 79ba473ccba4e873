#include "sim/cli/settings.h"

#define FAR_TRACER "far-tracer"

static const struct {
    const char *name;
    char letter;
    const char *value;
    const char *help;
} descriptions[SETTING_COUNT] = {
    [SETTING_PROBE] = {"probe", 'p', "SPEC",
                       "trace provider:module:function[:entry|return]; repeatable"},
    [SETTING_MACHINE] = {"machine", 0, "NAME", "sim (default) or qemu"},
    [SETTING_ARCH] = {"arch", 0, "NAME", "x86 or x64 (default: as the files say)"},
    [SETTING_CPUS] = {"cpus", 0, "N", "1 (default) to 16"},
    [SETTING_SEED] = {"seed", 0, "N",
                      "decides how CPUs interleave and which allocations fail (default 0)"},
    [SETTING_FAIL_ALLOCATIONS] = {"fail-allocations", 0, "N|P%",
                                  "fail the drivers' Nth allocation, or each by chance"},
    [SETTING_MAX_INSTRUCTIONS] = {"max-instructions", 0, "N",
                                  "call it a hang after these (default 10 billion)"},
    [SETTING_TIMEOUT] = {"timeout", 0, "SECONDS",
                         "under QEMU, call it a hang after these (default 60)"},
    [SETTING_SETTLE] = {"settle", 0, "MS",
                        "the longest wait for a driver's pending work (default 5000)"},
};

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        settings->options[i] = (struct poptOption){
            .longName = descriptions[i].name,
            .shortName = descriptions[i].letter,
            .argInfo = POPT_ARG_ARGV,
            .arg = &settings->values[i],
            .descrip = descriptions[i].help,
            .argDescrip = descriptions[i].value,
        };
    }
    settings->options[SETTING_COUNT] = (struct poptOption){
        .longName = FAR_TRACER,
        .argInfo = POPT_ARG_NONE,
        .arg = &settings->far_tracer,
        .descrip = "load the tracer more than 2 GB from all other code",
    };
}

void settings_clear(struct settings *settings)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        g_strfreev(settings->values[i]);
    }
}

static bool get_number(const struct settings *settings, enum setting setting, uint64_t lowest,
                       uint64_t highest, uint64_t *number, GError **error)
{
    return cli_number(descriptions[setting].name, settings->values[setting], lowest, highest,
                      number, error);
}

static bool apply_failures(const struct settings *settings, struct scenario *scenario,
                           GError **error)
{
    const char *text = cli_last(settings->values[SETTING_FAIL_ALLOCATIONS]);

    if (text && !scenario_parse_failures(text, &scenario->failures, error)) {
        g_prefix_error(error, "--%s: ", descriptions[SETTING_FAIL_ALLOCATIONS].name);
        return false;
    }
    return true;
}

bool settings_apply(const struct settings *settings, struct scenario *scenario, GError **error)
{
    char **const *values = settings->values;
    unsigned machine = scenario->machine;
    uint64_t cpus = scenario->cpu_count;
    uint64_t settle = 0;

    if (!cli_choice("machine", values[SETTING_MACHINE], (const char *[]){"sim", "qemu", NULL},
                    &machine, error) ||
        !cli_arch(values[SETTING_ARCH], &scenario->arch, error) ||
        !get_number(settings, SETTING_CPUS, 1, BOOT_MAX_CPUS, &cpus, error) ||
        !get_number(settings, SETTING_SEED, 0, INT64_MAX, &scenario->seed, error) ||
        !get_number(settings, SETTING_SETTLE, 0, UINT32_MAX, &settle, error) ||
        !get_number(settings, SETTING_TIMEOUT, 1, UINT32_MAX, &scenario->max_seconds, error) ||
        !get_number(settings, SETTING_MAX_INSTRUCTIONS, 1, INT64_MAX, &scenario->max_instructions,
                    error) ||
        !apply_failures(settings, scenario, error)) {
        return false;
    }
    scenario->has_arch |= values[SETTING_ARCH] != NULL;
    scenario->machine = (enum machine_kind)machine;
    scenario->cpu_count = (unsigned)cpus;
    scenario->far_tracer |= settings->far_tracer;
    if (values[SETTING_SETTLE]) {
        scenario->settle = settle * TIME_UNITS_PER_MILLISECOND;
    }
    for (char **spec = values[SETTING_PROBE]; spec && *spec; spec++) {
        scenario_add_probe(scenario, *spec, PROBE_FROM_OPTION, 0);
    }
    return true;
}

void settings_add_arguments(const struct settings *settings, GStrvBuilder *arguments)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        g_autofree char *option = g_strconcat("--", descriptions[i].name, NULL);

        for (char **value = settings->values[i]; i != SETTING_ARCH && value && *value; value++) {
            g_strv_builder_add_many(arguments, option, *value, NULL);
        }
    }
    if (settings->far_tracer) {
        g_strv_builder_add(arguments, "--" FAR_TRACER);
    }
}
