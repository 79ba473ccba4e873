/* ETW events, for the probes and for the plugins. The probes share one logger. */
#include "cores/ports/nt/late.h"
#include "cores/ports/nt/logging.h"
#include "cores/ports/nt/plugins.h"

static struct etw_probe {
    GUID provider;
    uint32_t number;
    bool is_armed;
    bool is_for_all;
    bool is_enabled; /* in the logger, where it stays */
    _Atomic bool is_on;
} probes[TRACER_MAX_ETW_PROBES];

static _Atomic uint32_t probe_count; /* No later one is armed. */
static ULONG probes_logger;

/* Not memcmp, which is the kernel's. */
static bool is_same_guid(const GUID *left, const GUID *right)
{
    return load64(left) == load64(right) && load64(left->Data4) == load64(right->Data4);
}

static void log_event(const void *bytes, ULONG size, const GUID *provider)
{
    uint64_t wanted_by = 0;
    uint32_t number = 0;

    for (uint32_t bit = 0; bit < probe_count; bit++) {
        const struct etw_probe *probe = &probes[bit];

        if (probe->is_on && (probe->is_for_all || is_same_guid(&probe->provider, provider))) {
            wanted_by |= 1ULL << bit;
            number = probe->number;
        }
    }
    if (wanted_by != 0) {
        tracer_log_message(number, wanted_by, bytes, size);
    }
}

VOID NTAPI tracer_on_etw_event(PVOID event, ULONG size, LPCGUID provider, ULONG_PTR context)
{
    if (context < TRACER_MAX_PLUGINS) {
        tracer_give_plugin_event((unsigned)context, event, size, provider);
    } else {
        log_event(event, size, provider);
    }
}

NTSTATUS tracer_stop_listening(ULONG *logger)
{
    const ULONG id = *logger;

    *logger = 0;
    return id != 0 ? etw_stop_logger(id) : STATUS_NOT_FOUND;
}

NTSTATUS tracer_listen_to(ULONG *logger, unsigned context, const GUID *provider)
{
    WCHAR name[] = L"NtsimTracer0";
    NTSTATUS status = STATUS_SUCCESS;

    if (!tracer_late.trace_control) {
        return STATUS_NOT_SUPPORTED;
    }
    if (*logger == 0) {
        name[COUNT_OF(name) - 2] += (WCHAR)context;
        status = etw_start_logger(name, logger);
        if (NT_SUCCESS(status)) {
            status =
                tracer_kernel_api->EtwRegisterEventCallback(*logger, tracer_on_etw_event, context);
        }
        if (!NT_SUCCESS(status)) {
            tracer_stop_listening(logger);
        }
    }
    return NT_SUCCESS(status) ? etw_enable_provider(*logger, provider) : status;
}

/* It is on before its provider hears of that, since a provider may answer with events. */
static NTSTATUS set_events(struct etw_probe *probe, uint32_t events)
{
    probe->is_on = events != 0;
    if (events == 0 || probe->is_enabled) {
        return STATUS_SUCCESS;
    }
    const NTSTATUS status = tracer_listen_to(&probes_logger, TRACER_MAX_PLUGINS, &probe->provider);

    probe->is_enabled = NT_SUCCESS(status);
    return status;
}

NTSTATUS tracer_arm_etw(const struct tracer_source *source)
{
    static const GUID all;

    if (source->bit >= TRACER_MAX_ETW_PROBES) {
        return STATUS_INVALID_PARAMETER;
    }
    struct etw_probe *probe = &probes[source->bit];

    probe->is_on = false;
    RtlCopyMemory(&probe->provider, source->provider, sizeof(probe->provider));
    probe->number = source->number;
    probe->is_armed = true;
    probe->is_for_all = is_same_guid(&probe->provider, &all);
    probe->is_enabled = false;
    probe_count = max(probe_count, source->bit + 1U);
    return set_events(probe, source->events);
}

NTSTATUS tracer_set_etw_events(uint32_t number, uint32_t events)
{
    NTSTATUS status = STATUS_SUCCESS;

    for (uint32_t bit = 0; NT_SUCCESS(status) && bit < probe_count; bit++) {
        if (probes[bit].is_armed &&
            (number == probes[bit].number || number == TRACER_ALL_SOURCES)) {
            status = set_events(&probes[bit], events);
        }
    }
    return status;
}

void tracer_close_etw(void)
{
    tracer_stop_listening(&probes_logger);
}
