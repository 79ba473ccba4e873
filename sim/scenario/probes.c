/* From probe specs to probes. */
#include "sim/inspect/site.h"
#include "sim/scenario/select/tally.h"

static void plan_gateway(struct compilation *compilation, struct module *module)
{
    struct patch_site gateway;

    if (site_plan_gateway(module, &gateway)) {
        g_hash_table_insert(compilation->gateways, module, g_memdup2(&gateway, sizeof(gateway)));
    }
}

static void select_in_module(struct compilation *compilation, struct module *module,
                             const GPtrArray *tallies)
{
    g_autoptr(GPtrArray) interested = g_ptr_array_new();

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        if (tally_covers_module(tally, module)) {
            tally->matched_module = true;
            g_ptr_array_add(interested, tally);
        }
    }
    if (interested->len == 0) {
        return;
    }
    /* Unless the gateway is known to be needed, it gets only the padding that is left. */
    if (compilation->scenario->far_tracer) {
        plan_gateway(compilation, module);
    }
    select_sites(compilation, module, interested);
    if (!compilation->scenario->far_tracer) {
        plan_gateway(compilation, module);
    }
}

static void note_file_events(struct compilation *compilation, const struct tally *tally)
{
    if (!tally_asks(tally) || tally_is_option(tally)) {
        return;
    }
    for (size_t i = 0; i < tally->match.numbers->len; i++) {
        const uint32_t number = g_array_index(tally->match.numbers, uint32_t, i);

        compilation->file_events[number] |=
            (uint8_t)(tally->match.events & system_probe(&compilation->system, number)->events);
    }
}

bool compilation_select_probes(struct compilation *compilation, GError **error)
{
    const struct scenario *scenario = compilation->scenario;
    struct system *system = &compilation->system;
    g_autoptr(GPtrArray) tallies = g_ptr_array_new_with_free_func((GDestroyNotify)tally_free);

    for (size_t i = 0; i < scenario->probe_uses->len; i++) {
        struct tally *tally =
            tally_new(scenario_probe(scenario, i),
                      !compilation->why_no_tracing || system_arch(system) == ARCH_X86, error);

        if (!tally) {
            return scenario_blame(scenario, scenario_probe(scenario, i)->line, error);
        }
        g_ptr_array_add(tallies, tally);
        g_array_append_val(compilation->matches, tally->match);
    }
    if (!select_switch_function(compilation, error)) {
        return false;
    }
    for (size_t i = 0; i < system->modules->len; i++) {
        select_in_module(compilation, system_module(system, i), tallies);
    }
    if (!select_activities(compilation, tallies, error) ||
        !select_etw(compilation, tallies, error)) {
        return false;
    }
    if (system->probes->len > TRACER_MAX_PROBES) {
        return refuse(error, "the probes match %u places, and the limit is %d; use narrower globs",
                      system->probes->len, TRACER_MAX_PROBES);
    }
    compilation->file_events = g_new0(uint8_t, system->probes->len);
    for (size_t i = 0; i < system->probes->len; i++) {
        compilation->file_events[i] = system_probe(system, i)->etw.is_counter ? FBT_ENTRY : 0;
    }
    for (size_t i = 0; i < tallies->len; i++) {
        note_file_events(compilation, tallies->pdata[i]);
    }
    for (size_t i = 0; i < tallies->len; i++) {
        if (!tally_check(compilation, tallies->pdata[i], error)) {
            return scenario_blame(scenario, scenario_probe(scenario, i)->line, error);
        }
    }
    return true;
}
