/* Sources: the probes that patch no code. Each request goes to the part that has their kind. */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/system/activity.h"

static NTSTATUS arm_source(const struct tracer_source *source)
{
    if (source->number >= TRACER_MAX_PROBES || source->events > (FBT_ENTRY | FBT_RETURN)) {
        return STATUS_INVALID_PARAMETER;
    }
    switch (source->kind) {
    case TRACER_SYSCALL:
        return tracer_arm_service(source);
    case TRACER_ETW:
        return tracer_kernel_api ? tracer_arm_etw(source) : STATUS_DEVICE_NOT_CONNECTED;
    case TRACER_ACTIVITY:
        return tracer_arm_activity(source);
    default:
        return STATUS_INVALID_PARAMETER;
    }
}

NTSTATUS tracer_arm_sources(const struct tracer_source *sources, size_t count)
{
    NTSTATUS status = STATUS_SUCCESS;

    for (size_t i = 0; NT_SUCCESS(status) && i < count; i++) {
        status = arm_source(&sources[i]);
    }
    return NT_SUCCESS(status) ? tracer_start_providers() : status;
}

NTSTATUS tracer_set_source_events(uint32_t number, uint32_t events)
{
    tracer_set_service_events(number, events);
    tracer_set_activity_events(number, events);
    return tracer_set_etw_events(number, events);
}
