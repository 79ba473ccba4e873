#include "sim/scenario/select/tally.h"

struct tally *tally_new(const struct probe_use *use, bool has_service_callbacks, GError **error)
{
    struct probe_spec *spec = probe_spec_parse(use->spec, error);

    if (!spec) {
        return NULL;
    }
    const struct tally tally = {
        .use = use,
        .spec = spec,
        .providers = providers_for(spec, has_service_callbacks, error),
        .match.events =
            (spec->wants_entry ? FBT_ENTRY : 0U) | (spec->wants_return ? FBT_RETURN : 0U),
    };

    if (!tally.providers) {
        probe_spec_free(spec);
        return NULL;
    }
    struct tally *result = g_memdup2(&tally, sizeof(tally));

    if (tally_asks(result)) {
        g_ptr_array_set_size(result->providers, 1);
    }
    result->match.numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return result;
}

void tally_free(struct tally *tally)
{
    probe_spec_free(tally->spec);
    g_ptr_array_unref(tally->providers);
    g_free(tally->first_refusal);
    g_free(tally);
}

bool tally_is_exact(const struct tally *tally)
{
    return !probe_spec_is_glob(tally->spec->function) &&
           tally->spec->place != PROBE_AT_EVERY_INSTRUCTION;
}

bool tally_can_probe(const struct tally *tally, const struct module *module, const char *name)
{
    for (size_t i = 0; i < tally->providers->len; i++) {
        const struct provider *provider = tally->providers->pdata[i];

        if (name ? provider_has_function(provider, module, name)
                 : provider_has_module(provider, module)) {
            return true;
        }
    }
    return false;
}

bool tally_covers_module(const struct tally *tally, const struct module *module)
{
    return tally_can_probe(tally, module, NULL) &&
           probe_spec_matches(tally->spec->module, module->name);
}

const char *tally_name_for(const struct tally *tally, enum mechanism mechanism,
                           const struct module *module, const struct function *function)
{
    for (size_t i = 0; i < tally->providers->len; i++) {
        const struct provider *provider = tally->providers->pdata[i];

        for (size_t j = 0; provider->mechanism == mechanism && j < function->names->len; j++) {
            const char *name = function->names->pdata[j];

            if (probe_spec_matches(tally->spec->function, name) &&
                provider_has_function(provider, module, name)) {
                return name;
            }
        }
    }
    return NULL;
}

static bool takes_place(const struct probe_spec *spec, const struct probe *probe)
{
    switch (spec->place) {
    case PROBE_AT_OFFSET:
        return probe->offset == spec->offset;
    case PROBE_AT_EVERY_INSTRUCTION:
        return true;
    default: /* A last star matches the "+0x1c" as well. */
        return probe->offset == 0 ||
               (g_str_has_suffix(spec->function, "*") && spec->wants_entry && spec->wants_return);
    }
}

bool tally_chooses(const struct tally *tally, const struct probe *probe,
                   const struct function *function)
{
    static const enum mechanism mechanisms[] = {
        [TRACER_FBT] = MECHANISM_HOTPATCH,
        [TRACER_TP_CALL] = MECHANISM_TRACEPOINT,
        [TRACER_TP_PLACE] = MECHANISM_TRACEPOINT,
        [TRACER_SYSCALL] = MECHANISM_SERVICE_CALLBACK,
    };

    return takes_place(tally->spec, probe) &&
           tally_name_for(tally, mechanisms[probe->kind], probe->module, function);
}
