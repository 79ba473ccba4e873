#include "sim/cli/settings.h"

#include "sim/base/text.h"
#include "sim/scenario/locate.h"

static const struct {
    const char *name;
    const char *help;
} flags[FLAG_COUNT] = {
    [FLAG_STACKS] = {"stacks", "record the stack of each call, hit and ETW event"},
    [FLAG_PT] = {"pt", "record every branch with Intel PT, for the trace and the post-mortem"},
    [FLAG_FAR_TRACER] = {"far-tracer", "load the tracer more than 2 GB from all other code"},
    [FLAG_UNCHECKED_PATCHES] = {"unchecked-patches", "let unsafe changes to running code pass"},
    [FLAG_UNSAFE_THUNK] = {"unsafe-thunk",
                           "make probes touch pageable memory, to see what that does"},
    [FLAG_KD] = {"kd", "under QEMU, hear the kernel through a serial kernel debugger"},
};

static const struct {
    const char *name;
    char letter;
    const char *value;
    const char *help;
} descriptions[SETTING_COUNT] = {
    [SETTING_PROBE] = {"probe", 'p', "SPEC",
                       "trace provider:module:function[:entry|return]; repeatable"},
    [SETTING_PLUGIN] = {"plugin", 0, "DLL", "load an STrace plugin into the tracer; repeatable"},
    [SETTING_EXTENSION] = {"extension", 0, "SYS",
                           "give this driver the dynamic trace interface, or none"},
    [SETTING_MACHINE] = {"machine", 0, "NAME", "sim (default), qemu or wine"},
    [SETTING_ARCH] = {"arch", 0, "NAME", "x86 or x64 (default: as the files say)"},
    [SETTING_CPUS] = {"cpus", 0, "N", "1 (default) to 16"},
    [SETTING_SEED] = {"seed", 0, "N",
                      "decides the schedule, and which allocations fail (default 0)"},
    [SETTING_DISTURB] = {"disturb", 0, "LIST",
                         "what seeds may use: threads,paging,nmis,unloads (default), or none"},
    [SETTING_FAIL_ALLOCATIONS] = {"fail-allocations", 0, "N|P%",
                                  "fail the drivers' Nth allocation, or each by chance"},
    [SETTING_MAX_INSTRUCTIONS] = {"max-instructions", 0, "N",
                                  "call it a hang after these (default 10 billion)"},
    [SETTING_TIMEOUT] = {"timeout", 0, "SECONDS",
                         "under QEMU, call it a hang after these (default 60)"},
    [SETTING_SETTLE] = {"settle", 0, "MS",
                        "the longest wait for a driver's pending work (default 5000)"},
    [SETTING_IMAGE] = {"image", 0, "FILE", "run in a virtual machine from this Windows disk"},
    [SETTING_MEMORY] = {"memory", 0, "MIB", "that machine's, up to 3072 (default 2048)"},
    [SETTING_FIRMWARE] = {"firmware", 0, "FILE", "that machine's, in place of the BIOS"},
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
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        settings->options[SETTING_COUNT + i] = (struct poptOption){
            .longName = flags[i].name,
            .argInfo = POPT_ARG_NONE,
            .arg = &settings->flags[i],
            .descrip = flags[i].help,
        };
    }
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

/* Leaves `*machine` alone if --machine was not given. */
static bool get_machine(const struct settings *settings, enum machine_kind *machine, GError **error)
{
    static const char *const names[] = {
        [MACHINE_SIMULATOR] = "sim", [MACHINE_QEMU] = "qemu", [MACHINE_WINE] = "wine", NULL};
    unsigned index = *machine;
    const bool is_known =
        cli_choice("machine", settings->values[SETTING_MACHINE], names, &index, error);

    *machine = (enum machine_kind)index;
    return is_known;
}

bool settings_choose_arch(const struct settings *settings, enum architecture *arch, GError **error)
{
    enum machine_kind machine = MACHINE_SIMULATOR;

    if (!get_machine(settings, &machine, error)) {
        return false;
    }
    *arch = settings->values[SETTING_IMAGE] || machine == MACHINE_WINE ? ARCH_X64 : ARCH_COUNT;
    return cli_arch(settings->values[SETTING_ARCH], arch, error);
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

static bool apply_disturbances(const struct settings *settings, struct scenario *scenario,
                               GError **error)
{
    const char *text = cli_last(settings->values[SETTING_DISTURB]);

    if (!text) {
        return true;
    }
    scenario->disturbances = 0;
    if (!scenario_parse_disturbances(text, &scenario->disturbances, error)) {
        g_prefix_error(error, "--%s: ", descriptions[SETTING_DISTURB].name);
        return false;
    }
    return true;
}

/* Once the architecture is known, a name may stand for a build for each. */
static char *locate_image(const struct scenario *scenario, const char *name)
{
    char *path = scenario->has_arch ? locate_file(".", name, scenario->arch, NULL) : NULL;

    return path ?: g_strdup(name);
}

static void apply_images(const struct settings *settings, struct scenario *scenario)
{
    const char *extension = cli_last(settings->values[SETTING_EXTENSION]);

    for (char **name = settings->values[SETTING_PLUGIN]; name && *name; name++) {
        g_autofree char *path = locate_image(scenario, *name);

        scenario_name_plugin(scenario, path);
    }
    if (g_strcmp0(extension, "none") == 0) {
        scenario->extension_choice = EXTENSION_NONE;
    } else if (extension) {
        g_autofree char *path = locate_image(scenario, extension);

        scenario_name_extension(scenario, path);
    }
}

static bool apply_machine(const struct settings *settings, struct scenario *scenario,
                          GError **error)
{
    char **const *values = settings->values;

    scenario->vm = (struct vm_options){cli_last(values[SETTING_IMAGE]),
                                       cli_last(values[SETTING_FIRMWARE]), VM_DEFAULT_MEBIBYTES};
    scenario->uses_kd = settings->flags[FLAG_KD];
    if (scenario->vm.image ? values[SETTING_MACHINE] != NULL
                           : values[SETTING_MEMORY] || values[SETTING_FIRMWARE]) {
        return refuse(error, "--memory and --firmware go with --image, and --machine does not");
    }
    if (scenario->vm.image) {
        scenario->machine = MACHINE_VM;
    }
    return (!scenario->uses_kd || scenario->machine == MACHINE_QEMU ||
            scenario->machine == MACHINE_VM ||
            refuse(error, "--kd needs a serial port; add --machine qemu")) &&
           get_number(settings, SETTING_MEMORY, VM_FEWEST_MEBIBYTES, VM_MOST_MEBIBYTES,
                      &scenario->vm.mebibytes, error);
}

bool settings_apply(const struct settings *settings, struct scenario *scenario, GError **error)
{
    char **const *values = settings->values;
    uint64_t cpus = scenario->cpu_count;
    uint64_t settle = 0;

    if (!get_machine(settings, &scenario->machine, error) ||
        !cli_arch(values[SETTING_ARCH], &scenario->arch, error) ||
        !get_number(settings, SETTING_CPUS, 1, BOOT_MAX_CPUS, &cpus, error) ||
        !get_number(settings, SETTING_SEED, 0, INT64_MAX, &scenario->seed, error) ||
        !get_number(settings, SETTING_SETTLE, 0, UINT32_MAX, &settle, error) ||
        !get_number(settings, SETTING_TIMEOUT, 1, UINT32_MAX, &scenario->max_seconds, error) ||
        !get_number(settings, SETTING_MAX_INSTRUCTIONS, 1, INT64_MAX, &scenario->max_instructions,
                    error) ||
        !apply_failures(settings, scenario, error) ||
        !apply_disturbances(settings, scenario, error)) {
        return false;
    }
    scenario->has_arch |= values[SETTING_ARCH] != NULL;
    scenario->cpu_count = (unsigned)cpus;
    apply_images(settings, scenario);
    scenario->stacks |= settings->flags[FLAG_STACKS];
    scenario->traces_cpus |= settings->flags[FLAG_PT];
    scenario->far_tracer |= settings->flags[FLAG_FAR_TRACER];
    scenario->unchecked_patches |= settings->flags[FLAG_UNCHECKED_PATCHES];
    scenario->unsafe_thunk |= settings->flags[FLAG_UNSAFE_THUNK];
    if (values[SETTING_SETTLE]) {
        scenario->settle = settle * TIME_UNITS_PER_MILLISECOND;
    }
    for (char **spec = values[SETTING_PROBE]; spec && *spec; spec++) {
        scenario_add_probe(scenario, *spec, PROBE_FROM_OPTION, 0);
    }
    return apply_machine(settings, scenario, error);
}

void settings_add_arguments(const struct settings *settings, GStrvBuilder *arguments)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        g_autofree char *option = g_strconcat("--", descriptions[i].name, NULL);

        for (char **value = settings->values[i]; i != SETTING_ARCH && value && *value; value++) {
            g_strv_builder_add_many(arguments, option, *value, NULL);
        }
    }
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        g_autofree char *option = g_strconcat("--", flags[i].name, NULL);

        if (settings->flags[i]) {
            g_strv_builder_add(arguments, option);
        }
    }
}

/* A scenario's paths start at its own folder. */
static json_t *as_whole_path(const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, NULL);

    return json_string(strcmp(name, "none") == 0 ? name : path);
}

static json_t *as_whole_paths(char *const *names)
{
    json_t *list = json_array();

    for (; *names; names++) {
        json_array_append_new(list, as_whole_path(*names));
    }
    return list;
}

json_t *settings_as_keys(const struct settings *settings)
{
    static const char *const units[SETTING_COUNT] = {
        [SETTING_TIMEOUT] = "s", [SETTING_SETTLE] = "ms"};
    json_t *keys = json_object();

    for (size_t i = 0; i < SETTING_IMAGE; i++) {
        const char *value = cli_last(settings->values[i]);
        uint64_t number = 0;

        if (value && units[i] && text_to_number(value, 0, UINT64_MAX, &number)) {
            json_object_set_new(keys, descriptions[i].name,
                                json_sprintf("%" G_GUINT64_FORMAT "%s", number, units[i]));
        } else if (value && i == SETTING_PLUGIN) {
            json_object_set_new(keys, "plugins", as_whole_paths(settings->values[i]));
        } else if (value && i == SETTING_EXTENSION) {
            json_object_set_new(keys, descriptions[i].name, as_whole_path(value));
        } else if (value && i != SETTING_ARCH && i != SETTING_PROBE) {
            json_object_set_new(keys, descriptions[i].name, json_string(value));
        }
    }
    for (size_t i = 0; i < FLAG_KD; i++) {
        if (settings->flags[i]) {
            json_object_set_new(keys, flags[i].name, json_string("true"));
        }
    }
    return keys;
}
