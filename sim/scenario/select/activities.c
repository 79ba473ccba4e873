/* Making the whole-system providers' probes, and finding the functions that two of them watch. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/scenario/select/tally.h"

bool tally_has_activity(const struct tally *tally, enum activity activity)
{
    for (size_t i = 0; i < tally->providers->len; i++) {
        const struct provider *provider = tally->providers->pdata[i];

        if (strcmp(provider->name, activity_probes[activity].provider) == 0) {
            return true;
        }
    }
    return false;
}

static bool matches(const struct tally *tally, enum activity activity)
{
    const struct trace_probe *own = &activity_probes[activity];

    return tally_has_activity(tally, activity) &&
           probe_spec_matches(tally->spec->module, own->module) &&
           probe_spec_matches(tally->spec->function, own->function) &&
           (tally->spec->wants_entry || own->has_return);
}

static bool is_named(const struct function *function, const char *name)
{
    return g_ptr_array_find_with_equal_func(function->names, name, g_str_equal, NULL);
}

uint8_t tally_watch_of(const struct compilation *compilation, const struct tally *tally,
                       const struct module *module, const struct function *function)
{
    const uint32_t found = compilation->switch_rva;

    if (module->role != MODULE_KERNEL) {
        return 0;
    }
    if (matches(tally, ACTIVITY_SWITCH) &&
        (found != 0 ? function->rva == found : is_named(function, ACTIVITY_SWITCH_FUNCTION))) {
        return ACTIVITY_WATCH_SWITCH;
    }
    return matches(tally, ACTIVITY_WAIT_OBJECT) && is_named(function, ACTIVITY_OBJECTS_FUNCTION)
               ? ACTIVITY_WATCH_OBJECTS
               : 0;
}

bool select_switch_function(struct compilation *compilation, GError **error)
{
    const struct scenario *scenario = compilation->scenario;
    struct module *kernel = system_module(&compilation->system, 0);

    if (scenario->switch_line == 0) {
        return true;
    }
    const size_t count =
        pe_signature_search(&kernel->pe, &scenario->switch_signature, &compilation->switch_rva);
    const struct function *function =
        count == 1
            ? function_table_find(module_functions(kernel), &kernel->pe, compilation->switch_rva)
            : NULL;

    if (function && function->rva == compilation->switch_rva) {
        return true;
    }
    if (count == 1) {
        set_error(error, "the signature matches nt+0x%" PRIx32 ", where no function starts",
                  compilation->switch_rva);
    } else {
        set_error(error, "the signature matches %zu places in the kernel's resident code%s", count,
                  count != 0 ? "; make it longer, until it matches one" : "");
    }
    return scenario_blame(scenario, scenario->switch_line, error);
}

static uint32_t find_watch(const struct system *system, uint8_t watch)
{
    for (uint32_t number = 0; number < system->probes->len; number++) {
        if (system_probe(system, number)->watches & watch) {
            return number;
        }
    }
    return PLAN_NONE;
}

static bool select_one(struct compilation *compilation, const GPtrArray *tallies,
                       enum activity activity, GError **error)
{
    const struct trace_probe *own = &activity_probes[activity];
    static const uint8_t watches[ACTIVITY_COUNT] = {
        [ACTIVITY_SWITCH] = ACTIVITY_WATCH_SWITCH, [ACTIVITY_WAIT_OBJECT] = ACTIVITY_WATCH_OBJECTS};
    const uint8_t watch = watches[activity];
    const uint32_t number = compilation->system.probes->len;
    struct probe probe = {.provider = own->provider,
                          .function = own->function,
                          .kind = TRACER_ACTIVITY,
                          .activity = activity,
                          .watcher = find_watch(&compilation->system, watch)};

    for (size_t i = 0; i < tallies->len; i++) {
        const struct tally *tally = tallies->pdata[i];

        if (!tally_asks(tally) || !matches(tally, activity)) {
            continue;
        }
        if (watch != 0 && probe.watcher == PLAN_NONE) {
            set_error(error, "probe '%s': %s", tally->spec->text,
                      tally->first_refusal ?: "the kernel has no symbol for the function to patch");
            return scenario_blame(compilation->scenario, tally->use->line, error);
        }
        probe.events |= tally->match.events & (FBT_ENTRY | (own->has_return ? FBT_RETURN : 0U));
    }
    for (size_t i = 0; probe.events != 0 && i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        if (matches(tally, activity)) {
            g_array_append_val(tally->match.numbers, number);
        }
    }
    if (probe.events != 0) {
        select_add_source(compilation, probe);
    }
    return true;
}

bool select_activities(struct compilation *compilation, const GPtrArray *tallies, GError **error)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!select_one(compilation, tallies, activity, error)) {
            return false;
        }
    }
    return true;
}
