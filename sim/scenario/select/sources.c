/* Making the probes that have callbacks from the kernel: on system services, and for ETW. */
#include "sim/inspect/services.h"
#include "sim/scenario/select/tally.h"

uint32_t select_add_source(struct compilation *compilation, struct probe probe)
{
    probe.module = system_module(&compilation->system, 0);
    g_array_append_val(compilation->system.probes, probe);
    g_array_append_vals(compilation->is_live, &(bool){false}, 1);
    return compilation->system.probes->len - 1;
}

void select_service(struct compilation *compilation, struct tally *tally, const char *name,
                    uint32_t rva, uint32_t first)
{
    const struct system *system = &compilation->system;
    uint32_t number = first;

    while (number < system->probes->len && system_probe(system, number)->kind != TRACER_SYSCALL) {
        number++;
    }
    if (number == system->probes->len) {
        select_add_source(compilation,
                          (struct probe){
                              .provider = tally_provider(tally)->name,
                              .function = name,
                              .kind = TRACER_SYSCALL,
                              .arguments = service_arguments(name, system_pointer_size(system)),
                              .site.function = rva,
                          });
    }
    system_probe(system, number)->events |= tally->match.events;
    g_array_append_val(tally->match.numbers, number);
}

/* ---- ETW ---- */

/* A GUID may have its braces. The patterns are interned. */
static struct probe etw_probe_for(const struct tally *tally)
{
    const char *provider = tally->spec->module;
    const bool has_braces = provider[0] == '{' && g_str_has_suffix(provider, "}");
    g_autofree char *bare = g_strndup(provider + has_braces, strlen(provider) - 2UL * has_braces);

    return (struct probe){
        .provider = "etw",
        .function = g_intern_string(tally->spec->function),
        .events = FBT_ENTRY,
        .kind = TRACER_ETW,
        .etw = {.provider = g_intern_string(bare), .is_option = tally_is_option(tally)},
    };
}

static bool may_mean_etw(const struct tally *tally)
{
    for (size_t i = 0; i < tally->providers->len; i++) {
        if (((const struct provider *)tally->providers->pdata[i])->mechanism == MECHANISM_ETW) {
            return true;
        }
    }
    return false;
}

static void take(struct tally *tally, uint32_t number)
{
    tally->matched_module = true;
    g_array_append_val(tally->match.numbers, number);
}

/* ETW's probes start at `first`. Specs that are written alike share one. */
static bool ask(struct compilation *compilation, struct tally *tally, uint32_t first,
                GError **error)
{
    const struct system *system = &compilation->system;
    struct probe wanted = etw_probe_for(tally);

    if (compilation->why_no_tracing || !tally->spec->wants_entry) {
        return refuse(error, "probe '%s': %s", tally->spec->text,
                      compilation->why_no_tracing ?: "an ETW event has no return");
    }
    if (tally->spec->module[0] == '{' && !strpbrk(wanted.etw.provider, "*?[") &&
        !g_uuid_string_is_valid(wanted.etw.provider)) {
        return refuse(error, "probe '%s': a GUID has groups of 8, 4, 4, 4 and 12 hex digits",
                      tally->spec->text);
    }
    for (uint32_t number = first; number < system->probes->len; number++) {
        struct probe *probe = system_probe(system, number);

        if (probe->function == wanted.function && probe->etw.provider == wanted.etw.provider) {
            probe->etw.is_option &= wanted.etw.is_option;
            take(tally, number);
            return true;
        }
    }
    if (system->probes->len - first == TRACER_MAX_ETW_PROBES) {
        return refuse(error, "probe '%s': a run takes %d specs for etw; use globs",
                      tally->spec->text, TRACER_MAX_ETW_PROBES);
    }
    wanted.etw.bit = (uint8_t)(system->probes->len - first);
    take(tally, select_add_source(compilation, wanted));
    return true;
}

/* A count goes by the events' names. A step takes the specs whose text it matches. */
static void choose(struct compilation *compilation, struct tally *tally, uint32_t first,
                   uint32_t end)
{
    struct probe wanted = etw_probe_for(tally);

    for (uint32_t number = first; number < end; number++) {
        const struct probe *probe = system_probe(&compilation->system, number);

        if (tally->use->purpose == PROBE_COUNTED && !probe->etw.is_option) {
            wanted.etw.is_counter = true;
            take(tally, select_add_source(compilation, wanted));
            return;
        }
        if (probe_spec_matches(wanted.etw.provider, probe->etw.provider) &&
            probe_spec_matches(wanted.function, probe->function)) {
            take(tally, number);
        }
    }
}

bool select_etw(struct compilation *compilation, const GPtrArray *tallies, GError **error)
{
    const uint32_t first = compilation->system.probes->len;

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        if (may_mean_etw(tally) && tally_asks(tally) && !ask(compilation, tally, first, error)) {
            return scenario_blame(compilation->scenario, tally->use->line, error);
        }
    }
    const uint32_t end = compilation->system.probes->len;

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];

        if (may_mean_etw(tally) && !tally_asks(tally)) {
            tally->matched_module |= tally->providers->len == 1;
            choose(compilation, tally, first, end);
        }
    }
    return true;
}
