/* From probe specs to patch sites. */
#include "cores/pe/linkage.h"
#include "cores/probe/fbt.h"
#include "sim/base/probe_spec.h"
#include "sim/base/text.h"
#include "sim/inspect/site.h"
#include "sim/scenario/compile.h"

enum {
    NEAR_NAME_COUNT = 5
};

/* How one use of a spec has fared. */
struct tally {
    const struct probe_use *use;
    struct probe_spec *spec;
    struct probe_match match;
    bool wants_services_only;
    bool matched_module;
    const char *name; /* by which it matches the function at hand, or NULL */
    size_t skipped;
    char *first_refusal;
};

static bool asks_for_probes(const struct tally *tally)
{
    return tally->use->purpose <= PROBE_STARTED;
}

static bool covers_module(const struct tally *tally, const struct module *module)
{
    return module->role != MODULE_TRACER && !module_is_user(module) &&
           (!tally->wants_services_only || module->role == MODULE_KERNEL) &&
           probe_spec_matches(tally->spec->module, module->name);
}

/* The kernel exports a Zw stub for each of its system services. */
static bool is_service(const struct module *kernel, const char *name)
{
    g_autofree char *stub = g_str_has_prefix(name, "Nt") ? g_strconcat("Zw", name + 2, NULL) : NULL;

    return stub && pe_export_by_name(&kernel->pe, stub) != 0;
}

static bool covers_name(const struct tally *tally, const struct module *module, const char *name)
{
    return !tally->wants_services_only || is_service(module, name);
}

static const char *matching_name(const struct tally *tally, const struct module *module,
                                 const struct function *function)
{
    for (size_t i = 0; i < function->names->len; i++) {
        const char *name = function->names->pdata[i];

        if (probe_spec_matches(tally->spec->function, name) && covers_name(tally, module, name)) {
            return name;
        }
    }
    return NULL;
}

/* Several specs may want one function. It gets one probe, with the events of them all. */
static void select_function(struct system *system, struct module *module,
                            const struct function *function, const GPtrArray *tallies)
{
    const uint32_t number = system->probes->len;
    struct probe probe = {.module = module};

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        tally->name = matching_name(tally, module, function);
        if (tally->name && asks_for_probes(tally)) {
            probe.function = probe.function ?: tally->name;
            probe.events |= tally->match.events;
            probe.provider = tally->wants_services_only ? "syscall" : probe.provider;
        }
    }
    if (!probe.function) {
        return;
    }
    const char *refusal = site_plan(module, function, &probe.site);
    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        if (tally->name && !refusal) {
            g_array_append_val(tally->match.numbers, number);
        } else if (tally->name && tally->skipped++ == 0) {
            tally->first_refusal =
                g_strdup_printf("%s!%s cannot be probed: %s", module->name, tally->name, refusal);
        }
    }
    if (!refusal) {
        g_array_append_val(system->probes, probe);
    }
}

static void select_in_module(struct system *system, struct module *module, const GArray *tallies)
{
    g_autoptr(GPtrArray) interested = g_ptr_array_new();

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = &g_array_index(tallies, struct tally, i);

        if (covers_module(tally, module)) {
            tally->matched_module = true;
            g_ptr_array_add(interested, tally);
        }
    }
    for (size_t i = 0; interested->len != 0 && i < module_functions(module)->functions->len; i++) {
        select_function(system, module, module_functions(module)->functions->pdata[i], interested);
    }
}

static bool refuse_module(const struct system *system, const struct tally *tally, GError **error)
{
    const struct probe_spec *spec = tally->spec;
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);

        if (module_is_user(module) && probe_spec_matches(spec->module, module->name)) {
            return refuse(error, "probe '%s': %s runs in user mode, where ntsim has no probes",
                          spec->text, module->file_name);
        }
        if (!module_is_user(module) && module->role != MODULE_TRACER &&
            (!tally->wants_services_only || module->role == MODULE_KERNEL)) {
            g_ptr_array_add(names, module->name);
        }
    }
    g_autofree char *near = text_nearest(spec->module, names, NEAR_NAME_COUNT);
    return refuse(error, "probe '%s' matches no module that can be probed; near names: %s",
                  spec->text, near);
}

static bool refuse_function(const struct system *system, const struct tally *tally, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);
        const GPtrArray *functions =
            covers_module(tally, module) ? module_functions(module)->functions : NULL;

        for (size_t j = 0; functions && j < functions->len; j++) {
            const GPtrArray *own = ((const struct function *)functions->pdata[j])->names;

            for (size_t k = 0; k < own->len; k++) {
                if (covers_name(tally, module, own->pdata[k])) {
                    g_ptr_array_add(names, own->pdata[k]);
                }
            }
        }
    }
    g_autofree char *near = text_nearest(tally->spec->function, names, NEAR_NAME_COUNT);
    return refuse(error, "probe '%s' matches no function; near names: %s", tally->spec->text, near);
}

static bool check_request(const struct system *system, const struct tally *tally, GError **error)
{
    const struct probe_spec *spec = tally->spec;
    const size_t armed = tally->match.numbers->len;

    if (armed == 0 && tally->skipped == 0) {
        return refuse_function(system, tally, error);
    }
    if (armed == 0 || (tally->skipped != 0 && !probe_spec_is_glob(spec->function))) {
        return refuse(error, "probe '%s': %s", spec->text, tally->first_refusal);
    }
    if (tally->skipped != 0) {
        warn("probe '%s': skipped %zu of %zu functions; %s%s", spec->text, tally->skipped,
             armed + tally->skipped, tally->skipped > 1 ? "for one, " : "", tally->first_refusal);
    }
    return true;
}

/* To count events that nothing asks for would pass, or fail, whatever the driver did. */
static bool check_choice(const struct compilation *compilation, const struct tally *tally,
                         GError **error)
{
    for (size_t i = 0; i < tally->match.numbers->len; i++) {
        const uint32_t number = g_array_index(tally->match.numbers, uint32_t, i);

        if (compilation->file_events[number] & tally->match.events) {
            return true;
        }
    }
    return refuse(error, "probe '%s' matches nothing that 'probes' or 'start-probes' asks for",
                  tally->spec->text);
}

static bool check_tally(const struct compilation *compilation, const struct tally *tally,
                        GError **error)
{
    if (!tally->matched_module) {
        return refuse_module(&compilation->system, tally, error);
    }
    return asks_for_probes(tally) ? check_request(&compilation->system, tally, error)
                                  : check_choice(compilation, tally, error);
}

static void clear_tally(void *data)
{
    const struct tally *tally = data;

    probe_spec_free(tally->spec);
    g_free(tally->first_refusal);
}

static bool add_tally(struct compilation *compilation, const struct probe_use *use, GArray *tallies,
                      GError **error)
{
    struct probe_spec *spec = probe_spec_parse(use->spec, error);

    if (!spec) {
        return false;
    }
    const struct tally tally = {
        .use = use,
        .spec = spec,
        .match = {(spec->wants_entry ? FBT_ENTRY : 0U) | (spec->wants_return ? FBT_RETURN : 0U),
                  g_array_new(FALSE, FALSE, sizeof(uint32_t))},
        .wants_services_only = !probe_spec_matches(spec->provider, "fbt"),
    };

    g_array_append_val(tallies, tally);
    g_array_append_val(compilation->matches, tally.match);
    return !tally.wants_services_only || probe_spec_matches(spec->provider, "syscall") ||
           refuse(error, "probe '%s': ntsim has no provider '%s'; it has fbt and syscall",
                  spec->text, spec->provider);
}

static void note_file_events(struct compilation *compilation, const struct tally *tally)
{
    if (tally->use->purpose != PROBE_FROM_START && tally->use->purpose != PROBE_STARTED) {
        return;
    }
    for (size_t i = 0; i < tally->match.numbers->len; i++) {
        compilation->file_events[g_array_index(tally->match.numbers, uint32_t, i)] |=
            (uint8_t)tally->match.events;
    }
}

bool compilation_select_probes(struct compilation *compilation, GError **error)
{
    const struct scenario *scenario = compilation->scenario;
    struct system *system = &compilation->system;
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));

    g_array_set_clear_func(tallies, clear_tally);
    for (size_t i = 0; i < scenario->probe_uses->len; i++) {
        if (!add_tally(compilation, scenario_probe(scenario, i), tallies, error)) {
            return scenario_blame(scenario, scenario_probe(scenario, i)->line, error);
        }
    }
    for (size_t i = 0; i < system->modules->len; i++) {
        select_in_module(system, system_module(system, i), tallies);
    }
    compilation->file_events = g_new0(uint8_t, system->probes->len);
    for (size_t i = 0; i < tallies->len; i++) {
        note_file_events(compilation, &g_array_index(tallies, struct tally, i));
    }
    for (size_t i = 0; i < tallies->len; i++) {
        if (!check_tally(compilation, &g_array_index(tallies, struct tally, i), error)) {
            return scenario_blame(scenario, scenario_probe(scenario, i)->line, error);
        }
    }
    return system->probes->len <= TRACER_MAX_PROBES ||
           refuse(error, "the probes match %u functions, and the limit is %d; use narrower globs",
                  system->probes->len, TRACER_MAX_PROBES);
}
