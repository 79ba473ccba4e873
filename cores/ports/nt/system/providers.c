/* Which activities are on. A provider starts with its first, and goes on until the tracer stops. */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/system/filter.h"

static struct provider {
    enum activity first;
    enum activity end;
    NTSTATUS (*start)(void);
    void (*stop)(void);
    bool is_started;
} providers[] = {
    {ACTIVITY_FS_ATTACH, ACTIVITY_DISK_ATTACH, tracer_start_fs, tracer_stop_fs, false},
    {ACTIVITY_DISK_ATTACH, ACTIVITY_NET_ATTACH, tracer_start_disk, tracer_stop_disk, false},
    {ACTIVITY_NET_ATTACH, ACTIVITY_KBD_ATTACH, tracer_start_net, tracer_stop_net, false},
    {ACTIVITY_KBD_ATTACH, ACTIVITY_SWITCH, tracer_start_kbd, tracer_stop_kbd, false},
    {ACTIVITY_PROCESS_CREATE, ACTIVITY_PROCESS_RUNDOWN, tracer_watch_processes,
     tracer_unwatch_processes, false},
};

static bool is_armed[ACTIVITY_COUNT];
static bool is_new[ACTIVITY_COUNT]; /* It has just come on. */

static void set_tag(enum activity activity, uint32_t number, uint32_t events)
{
    is_new[activity] = events != 0 && fbt_tag_events(tracer_tag_of(activity)) == 0;
    tracer_activity_tags[activity] = fbt_tag(number, events);
}

/* Wine has no stacks of devices to filter, and no code of a kernel to patch. */
NTSTATUS tracer_arm_activity(const struct tracer_source *source)
{
    if (source->bit >= ACTIVITY_COUNT ||
        (source->bit == ACTIVITY_SWITCH && source->next_thread > LOG_MAX_ARGUMENTS)) {
        return STATUS_INVALID_PARAMETER;
    }
    if (tracer_is_hosted() && source->bit < ACTIVITY_PROCESS_CREATE) {
        return STATUS_NOT_SUPPORTED;
    }
    if (source->bit == ACTIVITY_SWITCH) {
        tracer_next_thread_argument = source->next_thread;
    }
    is_armed[source->bit] = true;
    set_tag(source->bit, source->number, source->events);
    return STATUS_SUCCESS;
}

void tracer_set_activity_events(uint32_t number, uint32_t events)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        const uint32_t own = fbt_tag_number(tracer_tag_of(activity));

        if (is_armed[activity] && (number == own || number == TRACER_ALL_SOURCES)) {
            set_tag(activity, own, events);
        }
    }
}

/* A trace that begins later still learns which device a number stands for. */
static NTSTATUS start(struct provider *provider)
{
    bool is_wanted = false;

    for (enum activity activity = provider->first; activity < provider->end; activity++) {
        is_wanted |= fbt_tag_events(tracer_tag_of(activity)) != 0;
    }
    if (is_new[provider->first]) {
        tracer_announce_filters(provider->first);
    }
    const NTSTATUS status = is_wanted && !provider->is_started ? provider->start() : STATUS_SUCCESS;

    provider->is_started |= is_wanted && NT_SUCCESS(status);
    return status;
}

NTSTATUS tracer_start_providers(void)
{
    NTSTATUS status = STATUS_SUCCESS;

    for (size_t i = 0; NT_SUCCESS(status) && i < COUNT_OF(providers); i++) {
        status = start(&providers[i]);
    }
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (NT_SUCCESS(status) && is_new[activity] && activity >= ACTIVITY_PROCESS_RUNDOWN &&
            activity <= ACTIVITY_IMAGE_RUNDOWN) {
            status = tracer_run_down(activity);
        }
        is_new[activity] = false;
    }
    return status;
}

NTSTATUS tracer_stop_providers(void)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        if (providers[i].is_started) {
            providers[i].stop();
            providers[i].is_started = false;
        }
    }
    return tracer_detach_filters();
}
