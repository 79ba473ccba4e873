/*
 * The system calls that probes and plugins want. Once a service has been asked for, its two
 * callbacks stay with the kernel until the tracer stops. So every call that began can end.
 */
#include "cores/ports/nt/services.h"

struct traced_service *tracer_services[TRACER_MOST_SERVICES];
static _Atomic uint32_t service_count;
static KMUTEX services_lock;

void tracer_init_services(void)
{
    KeInitializeMutex(&services_lock, 0);
}

static struct traced_service *find(const char *name)
{
    for (uint32_t i = 0; i < service_count; i++) {
        if (strcmp(tracer_services[i]->name, name) == 0) {
            return tracer_services[i];
        }
    }
    return NULL;
}

static void unregister(const struct traced_service *service)
{
    if (tracer_kernel_api) {
        tracer_kernel_api->KeSetSystemServiceCallback(service->name, TRUE, NULL, 0);
        tracer_kernel_api->KeSetSystemServiceCallback(service->name, FALSE, NULL, 0);
    }
}

/* The return's callback comes first, so that no entry goes without it. */
static NTSTATUS register_callbacks(const char *name, uint32_t index)
{
    const NTSTATUS status =
        tracer_kernel_api->KeSetSystemServiceCallback(name, FALSE, tracer_on_service_return, index);

    return NT_SUCCESS(status) ? tracer_kernel_api->KeSetSystemServiceCallback(
                                    name, TRUE, tracer_on_service_entry, index)
                              : status;
}

static NTSTATUS add(const char *name, struct traced_service **added)
{
    const uint32_t index = service_count;
    struct traced_service *service =
        index < TRACER_MOST_SERVICES ? tracer_allocate(sizeof(*service)) : NULL;

    if (!service) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *service = (struct traced_service){.index = index};
    RtlCopyMemory(service->name, name, strlen(name));
    tracer_services[index] = service;

    const NTSTATUS status =
        tracer_kernel_api ? register_callbacks(name, index) : tracer_hook_service(name, index);

    if (!NT_SUCCESS(status)) {
        unregister(service);
        tracer_free(service);
        return status;
    }
    service_count++;
    *added = service;
    return status;
}

static NTSTATUS find_or_add(const char *name, struct traced_service **service)
{
    if (!memchr(name, '\0', TRACER_SERVICE_NAME_SIZE)) {
        return STATUS_INVALID_PARAMETER;
    }
    tracer_acquire(&services_lock);
    *service = find(name);
    const NTSTATUS status = *service ? STATUS_SUCCESS : add(name, service);
    tracer_release(&services_lock);
    return status;
}

NTSTATUS tracer_arm_service(const struct tracer_source *source)
{
    struct traced_service *service;
    NTSTATUS status = find_or_add(source->service.name, &service);

    if (NT_SUCCESS(status) && !tracer_kernel_api) { /* A stop that gave up has unhooked it. */
        status = tracer_hook_service(service->name, service->index);
    }
    if (NT_SUCCESS(status)) {
        RtlCopyMemory(service->captures, source->service.captures, sizeof(service->captures));
        service->is_probed = true;
        service->tag = fbt_tag(source->number, source->events);
    }
    return status;
}

void tracer_set_service_events(uint32_t number, uint32_t events)
{
    for (uint32_t i = 0; i < service_count; i++) {
        const uint32_t own = fbt_tag_number(tracer_services[i]->tag);

        if (tracer_services[i]->is_probed && (number == own || number == TRACER_ALL_SOURCES)) {
            tracer_services[i]->tag = fbt_tag(own, events);
        }
    }
}

NTSTATUS tracer_add_service_plugin(const char *name, unsigned plugin, uint32_t id)
{
    struct traced_service *service;
    const NTSTATUS status = find_or_add(name, &service);

    if (NT_SUCCESS(status)) {
        service->plugins.ids[plugin] = id;
        service->plugins.mask |= 1U << plugin;
    }
    return status;
}

NTSTATUS tracer_remove_service_plugin(const char *name, unsigned plugin)
{
    NTSTATUS status = STATUS_NOT_FOUND;

    for (uint32_t i = 0; i < service_count; i++) {
        if ((tracer_services[i]->plugins.mask & 1U << plugin) &&
            (!name || strcmp(tracer_services[i]->name, name) == 0)) {
            tracer_services[i]->plugins.mask &= ~(1U << plugin);
            status = STATUS_SUCCESS;
        }
    }
    return status;
}

/* A return may still look at the services of the calls that it ends. */
void tracer_close_services(void)
{
    for (uint32_t i = 0; i < service_count; i++) {
        unregister(tracer_services[i]);
    }
    while (service_count != 0) {
        tracer_free(tracer_services[--service_count]);
    }
}
