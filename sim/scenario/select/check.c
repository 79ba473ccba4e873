/* What to say about a spec that has not got all that it stands for. */
#include "sim/base/text.h"
#include "sim/scenario/select/tally.h"

enum {
    NEAR_NAME_COUNT = 5
};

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
        if (tally_can_probe(tally, module, NULL)) {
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
            tally_covers_module(tally, module) ? module_functions(module)->functions : NULL;

        for (size_t j = 0; functions && j < functions->len; j++) {
            const GPtrArray *own = ((const struct function *)functions->pdata[j])->names;

            for (size_t k = 0; k < own->len; k++) {
                if (tally_can_probe(tally, module, own->pdata[k])) {
                    g_ptr_array_add(names, own->pdata[k]);
                }
            }
        }
    }
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (tally_has_activity(tally, activity)) {
            g_ptr_array_add(names, (void *)activity_probes[activity].function);
        }
    }
    g_autofree char *near = text_nearest(tally->spec->function, names, NEAR_NAME_COUNT);
    return refuse(error, "probe '%s' matches no function; near names: %s", tally->spec->text, near);
}

static bool check_request(const struct compilation *compilation, const struct tally *tally,
                          GError **error)
{
    const struct probe_spec *spec = tally->spec;
    const size_t armed = tally->match.numbers->len;

    if (armed == 0 && tally->skipped == 0) {
        return refuse_function(&compilation->system, tally, error);
    }
    if (provider_is_stand_in(tally_provider(tally))) {
        warn("probe '%s' patches the services, and shows no strings: %s", spec->text,
             compilation->why_no_tracing);
    }
    if (tally->skipped != 0 && (tally_is_exact(tally) || armed + tally->gave_way == 0)) {
        return refuse(error, "probe '%s': %s", spec->text, tally->first_refusal);
    }
    if (tally->skipped != 0) {
        warn("probe '%s': skipped %zu of %zu %s; %s%s", spec->text, tally->skipped,
             armed + tally->skipped,
             spec->place == PROBE_AT_EVERY_INSTRUCTION ? "instructions" : "functions",
             tally->skipped > 1 ? "for one, " : "", tally->first_refusal);
    }
    return true;
}

/* To count events that nothing asks for would pass, or fail, whatever the driver did. */
static bool check_choice(const struct compilation *compilation, const struct tally *tally,
                         GError **error)
{
    const struct probe_spec *spec = tally->spec;
    const bool is_whole = spec->wants_entry && spec->wants_return;
    bool is_asked_for = false;
    bool can_pair = false;

    for (size_t i = 0; i < tally->match.numbers->len; i++) {
        const uint32_t number = g_array_index(tally->match.numbers, uint32_t, i);

        is_asked_for |= (compilation->file_events[number] & tally->match.events) != 0;
        can_pair |= is_whole && compilation_can_pair(compilation, number);
    }
    if (tally->use->purpose == PROBE_REMOVED && spec->place == PROBE_AT_FUNCTION && !is_whole) {
        return refuse(error,
                      "probe '%s': a probe is removed as a whole; 'stop-probes' can switch off "
                      "its entries or its returns",
                      spec->text);
    }
    if (!is_asked_for) {
        return refuse(error, "probe '%s' matches nothing that 'probes' or 'start-probes' asks for",
                      spec->text);
    }
    return can_pair || !tally->use->must_pair ||
           refuse(error, "probe '%s': 'paired' needs a probe with both entries and returns",
                  spec->text);
}

bool tally_check(const struct compilation *compilation, const struct tally *tally, GError **error)
{
    if (!tally->matched_module) {
        return refuse_module(&compilation->system, tally, error);
    }
    return tally_asks(tally) ? check_request(compilation, tally, error)
                             : check_choice(compilation, tally, error);
}
