#include "sim/inspect/probe.h"

#include "cores/probe/fbt.h"
#include "sim/inspect/services.h"

static const char *module_part(const struct probe *probe)
{
    return probe->kind == TRACER_ETW ? probe->etw.provider : probe->module->name;
}

const struct trace_probe *probe_wait_function(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(activity_wait_functions); i++) {
        if (strcmp(name, activity_wait_functions[i].function) == 0) {
            return &activity_wait_functions[i];
        }
    }
    return NULL;
}

/* NULL unless a table names its parameters. */
static const struct trace_probe *find_description(const struct probe *probe)
{
    if (probe->kind == TRACER_ACTIVITY) {
        return &activity_probes[probe->activity];
    }
    return strcmp(probe_provider(probe), "wait") == 0 ? probe_wait_function(probe->function) : NULL;
}

struct trace_probe probe_describe(const struct probe *probe)
{
    const bool is_place = probe->kind == TRACER_TP_PLACE;
    struct trace_probe described = {
        .provider = probe_provider(probe),
        .module = module_part(probe),
        .function = probe->function,
        .rva = probe->site.function,
        .has_entry = probe->events & FBT_ENTRY,
        .has_return = !is_place && (probe->events & FBT_RETURN),
        .has_arguments = !is_place && probe->kind != TRACER_ETW && probe->kind != TRACER_ACTIVITY,
        .is_place = is_place,
        .offset = probe->offset,
    };

    for (unsigned i = 0; i < probe->arguments.count; i++) {
        described.unknown_arguments |= probe->arguments.arguments[i].size == 0 ? 1U << i : 0;
    }
    if (strcmp(described.provider, "syscall") == 0) {
        service_describe(probe->function, &described);
    }
    const struct trace_probe *known = find_description(probe);

    if (known) {
        described.kind = known->kind;
        described.returns_status = known->returns_status;
        described.parameters = known->parameters;
        described.parameter_count = known->parameter_count;
    }
    return described;
}

char *probe_name(const struct probe *probe)
{
    g_autofree char *place =
        probe->kind == TRACER_TP_PLACE ? g_strdup_printf("+0x%x", probe->offset) : NULL;

    return g_strconcat(probe_provider(probe), ":", module_part(probe), ":", probe->function, place,
                       NULL);
}
