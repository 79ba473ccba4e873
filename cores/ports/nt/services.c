/*
 * System calls, for the probes and for the plugins. Once a service has been asked for, its two
 * callbacks stay with the kernel until the tracer stops. So every call that began can end.
 */
#include "cores/ports/nt/capture.h"
#include "cores/ports/nt/logging.h"
#include "cores/ports/nt/plugins.h"
#include "cores/ports/nt/service_table.h"
#include "cores/ports/nt/stack.h"

enum {
    ALL_EVENTS = FBT_ENTRY | FBT_RETURN,
    TAG_SHIFT = 8,
};

struct traced_service {
    char name[TRACER_SERVICE_NAME_SIZE];
    uint32_t index;
    bool is_probed;
    _Atomic uint32_t tag; /* as a traced call has it */
    uint8_t captures[TRACER_SERVICE_ARGUMENTS];
    struct plugin_interest plugins;
};

/* The kernel gets a service's index as its probe id. */
static struct traced_service *services[TRACER_MOST_SERVICES];
static _Atomic uint32_t service_count;
static KMUTEX services_lock;

/* ---- Calls ---- */

static void drop(uint32_t tag)
{
    tracer_log_drop((unsigned)__builtin_popcount(tag & ALL_EVENTS));
}

/* An APC that interrupts this logs its own calls without their data. */
static __attribute__((noinline)) void log_call(struct thread_state *thread,
                                               const struct traced_call *call, enum log_kind kind,
                                               uintptr_t result)
{
    const bool has_data = !thread->is_data_in_use && kind != LOG_UNWIND;
    const uint8_t *captures = services[call->service]->captures;
    struct log_items items = {thread->data, 0, sizeof(thread->data)};
    struct log_event event = {
        .probe = call->tag >> TAG_SHIFT, .kind = (uint8_t)kind, .value = result};

    for (; kind == LOG_ENTRY && event.argument_count < call->argument_count;
         event.argument_count++) {
        event.arguments[event.argument_count] = call->arguments[event.argument_count];
    }
    if (has_data) {
        thread->is_data_in_use = true;
        if (kind == LOG_ENTRY) {
            tracer_capture_inputs(&items, call, captures);
        } else {
            tracer_capture_outputs(&items, call, captures, (NTSTATUS)result);
        }
        if (tracer_logs_stacks && (kind == LOG_ENTRY || !(call->tag & FBT_ENTRY))) {
            tracer_add_stack(&items, NULL, STACK_MAY_PAGE_IN);
        }
        event.data = items.bytes;
        event.data_size = (uint16_t)items.size;
    }
    tracer_log(&event);
    thread->is_data_in_use &= !has_data;
}

static struct traced_call *newest(struct thread_state *thread)
{
    return thread->depth != 0 ? &thread->calls[thread->depth - 1] : NULL;
}

static void end_newest(struct thread_state *thread, enum log_kind kind, uintptr_t result)
{
    struct traced_call *call = newest(thread);

    if (call->tag & FBT_RETURN) {
        log_call(thread, call, kind, result);
    }
    call->frame = UINTPTR_MAX;
    thread->depth--;
}

/* An exception has left those calls. A stack that lies lower may be another one. */
static void end_calls_below(struct thread_state *thread, uintptr_t frame)
{
    while (newest(thread) && newest(thread)->frame <= frame) {
        ULONG_PTR bottom;
        ULONG_PTR top;

        IoGetStackLimits(&bottom, &top);
        if (newest(thread)->frame < bottom) {
            return;
        }
        thread->too_deep = 0;
        end_newest(thread, LOG_UNWIND, 0);
    }
}

static struct traced_call *begin_call(struct thread_state *thread, uint32_t index, uint32_t tag,
                                      uintptr_t frame)
{
    end_calls_below(thread, frame);
    if (thread->depth == TRACER_NESTED_SERVICES) {
        thread->too_deep++;
        return NULL;
    }
    struct traced_call *call = &thread->calls[thread->depth++];

    atomic_signal_fence(memory_order_seq_cst);
    call->service = index;
    call->tag = tag;
    RtlZeroMemory(call->offered_to, sizeof(call->offered_to));
    call->frame = frame;
    return call;
}

/* STrace's header reads zeros if there are more registers than arguments. */
static struct stp_machine_state machine_state(ULONG count, ULONG_PTR *registers,
                                              ULONG register_count, void *stack)
{
    return (struct stp_machine_state){count, min(count, register_count), stack, registers};
}

VOID NTAPI tracer_on_service_entry(ULONG_PTR routine, ULONG index, ULONG count,
                                   PULONG_PTR registers, ULONG register_count, PVOID stack)
{
    const struct traced_service *service = services[index];
    const uint32_t tag = service->tag;
    struct stp_machine_state state = machine_state(count, registers, register_count, stack);
    struct thread_state *thread = tracer_thread_state();
    struct traced_call *call = thread ? begin_call(thread, index, tag, (uintptr_t)&state) : NULL;

    if (!call) {
        drop(tag);
        return;
    }
    call->argument_count = min(count, TRACER_SERVICE_ARGUMENTS);
    for (uint32_t i = 0; i < call->argument_count; i++) {
        call->arguments[i] = *stp_argument(&state, i);
    }
    if (tag & FBT_ENTRY) {
        log_call(thread, call, LOG_ENTRY, 0);
    }
    tracer_tell_plugins(&service->plugins, thread, call, LOG_ENTRY, routine, &state);
}

/* The trace has the result that the caller gets, which a plugin may have changed. */
VOID NTAPI tracer_on_service_return(ULONG_PTR routine, ULONG index, ULONG count,
                                    PULONG_PTR registers, ULONG register_count, PVOID stack)
{
    struct stp_machine_state state = machine_state(count, registers, register_count, stack);
    struct thread_state *thread = tracer_thread_state();
    uint32_t depth = thread ? thread->depth : 0;

    if (depth != 0 && thread->too_deep != 0) {
        thread->too_deep--;
        return;
    }
    while (depth != 0 && thread->calls[depth - 1].service != index) {
        depth--;
    }
    if (depth == 0) {
        return; /* It began before the callbacks were there. */
    }
    while (thread->depth > depth) {
        end_newest(thread, LOG_UNWIND, 0);
    }
    tracer_tell_plugins(&services[index]->plugins, thread, newest(thread), LOG_RETURN, routine,
                        &state);
    end_newest(thread, LOG_RETURN, registers[0]);
}

/* ---- The table ---- */

void tracer_init_services(void)
{
    KeInitializeMutex(&services_lock, 0);
}

static struct traced_service *find(const char *name)
{
    for (uint32_t i = 0; i < service_count; i++) {
        if (strcmp(services[i]->name, name) == 0) {
            return services[i];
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
    services[index] = service;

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
        service->tag = source->number << TAG_SHIFT | source->events;
    }
    return status;
}

void tracer_set_service_events(uint32_t number, uint32_t events)
{
    for (uint32_t i = 0; i < service_count; i++) {
        const uint32_t own = services[i]->tag >> TAG_SHIFT;

        if (services[i]->is_probed && (number == own || number == TRACER_ALL_SOURCES)) {
            services[i]->tag = own << TAG_SHIFT | events;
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
        if ((services[i]->plugins.mask & 1U << plugin) &&
            (!name || strcmp(services[i]->name, name) == 0)) {
            services[i]->plugins.mask &= ~(1U << plugin);
            status = STATUS_SUCCESS;
        }
    }
    return status;
}

/* A return may still look at the services of the calls that it ends. */
void tracer_close_services(void)
{
    for (uint32_t i = 0; i < service_count; i++) {
        unregister(services[i]);
    }
    while (service_count != 0) {
        tracer_free(services[--service_count]);
    }
}
