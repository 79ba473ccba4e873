/* Matching requests for probes with the modules that they are meant for, now or as they load. */
#include "cores/ports/nt/image_map.h"
#include "cores/ports/nt/probes.h"

struct waiting_request {
    LIST_ENTRY link;
    struct tracer_arm *request; /* follows this struct */
};

static LIST_ENTRY waiting = {&waiting, &waiting};
static bool is_watching;

static struct tracer_module module_for(const struct tracer_arm *request, void *base, size_t size)
{
    struct tracer_module module = {.base = base, .size = size};

    RtlCopyMemory(module.name, request->module, sizeof(module.name));
    return module;
}

static bool is_same_build(const struct tracer_arm *request, const struct tracer_module *module)
{
    struct pe_image image;

    return pe_image_open(&image, module->base, module->size, PE_LAYOUT_MAPPED) == PE_OK &&
           image.file->timestamp == request->timestamp &&
           image.optional->image_size == request->image_size;
}

static void stop_waiting(struct waiting_request *entry)
{
    RemoveEntryList(&entry->link);
    tracer_free(entry);
    tracer_state.waiting--;
}

/* Returns NULL if no request waits with that number. */
static struct tracer_probe *find_waiting(uint32_t number, struct waiting_request **entry)
{
    for (PLIST_ENTRY link = waiting.Flink; link != &waiting; link = link->Flink) {
        *entry = CONTAINING_RECORD(link, struct waiting_request, link);

        for (uint32_t i = 0; i < (*entry)->request->probe_count; i++) {
            struct tracer_probe *probe = &(*entry)->request->probes[i];

            if (probe->number == number && probe->kind != TRACER_GATEWAY) {
                return probe;
            }
        }
    }
    return NULL;
}

void tracer_set_waiting_events(const struct tracer_events *change)
{
    struct waiting_request *entry;
    struct tracer_probe *probe = find_waiting(change->number, &entry);

    if (probe) {
        probe->events = (uint8_t)((probe->events & FBT_WATCHES) | change->events);
    }
}

void tracer_withdraw_waiting(uint32_t number)
{
    struct waiting_request *entry;
    struct tracer_probe *probe = find_waiting(number, &entry);

    if (probe) {
        struct tracer_arm *request = entry->request;

        *probe = request->probes[--request->probe_count];
        if (request->probe_count == 0 ||
            (request->probe_count == 1 && request->probes[0].kind == TRACER_GATEWAY)) {
            stop_waiting(entry);
        }
    }
}

void tracer_withdraw_all_waiting(void)
{
    while (!IsListEmpty(&waiting)) {
        stop_waiting(CONTAINING_RECORD(waiting.Flink, struct waiting_request, link));
    }
}

static void NTAPI on_image(PUNICODE_STRING path, HANDLE process_id, PIMAGE_INFO image)
{
    if (path) {
        tracer_map_image(path, process_id, image); /* first, to copy the code without its probes */
    }
    if (!path || !image->SystemModeImage) {
        return;
    }
    tracer_acquire(&tracer_lock);
    tracer_forget_replaced(path, image->ImageBase, image->ImageSize);
    for (PLIST_ENTRY link = waiting.Flink; link != &waiting;) {
        struct waiting_request *entry = CONTAINING_RECORD(link, struct waiting_request, link);
        const struct tracer_module module =
            module_for(entry->request, image->ImageBase, image->ImageSize);

        link = link->Flink;
        if (tracer_path_has_name(path, module.name) && is_same_build(entry->request, &module)) {
            tracer_install(entry->request, &module);
            stop_waiting(entry);
        }
    }
    tracer_release(&tracer_lock);
}

static NTSTATUS arm_on_load(const struct tracer_arm *request, size_t size)
{
    struct waiting_request *entry = tracer_allocate(sizeof(*entry) + size);

    if (!entry) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    entry->request = RtlCopyMemory(entry + 1, request, size);
    tracer_acquire(&tracer_lock);
    InsertTailList(&waiting, &entry->link);
    tracer_state.waiting++;
    tracer_release(&tracer_lock);
    return STATUS_SUCCESS;
}

static NTSTATUS arm_now(const struct tracer_arm *request)
{
    struct tracer_module module = module_for(request, NULL, 0);
    PDRIVER_OBJECT pin;
    NTSTATUS status = tracer_pin_module(&module, &pin);

    if (NT_SUCCESS(status)) {
        tracer_acquire(&tracer_lock);
        status = is_same_build(request, &module) ? tracer_install(request, &module)
                                                 : STATUS_DLL_NOT_FOUND;
        tracer_release(&tracer_lock);
        tracer_unpin_module(pin);
    }
    return status;
}

/*
 * Takes the request's numbers back from any load that never came. True if a removal that gave up
 * still holds one of them.
 */
static bool prepare_for(const struct tracer_arm *request)
{
    bool is_any_draining = false;

    tracer_acquire(&tracer_lock);
    for (uint32_t i = 0; i < request->probe_count; i++) {
        const uint32_t number = request->probes[i].number;

        if (request->probes[i].kind != TRACER_GATEWAY && number < TRACER_MAX_PROBES) {
            tracer_withdraw_waiting(number);
            is_any_draining |=
                tracer_probes[number] && tracer_probes[number]->phase == PROBE_DRAINING;
        }
    }
    tracer_state.status = STATUS_SUCCESS;
    tracer_state.patch_status = PATCH_OK;
    tracer_release(&tracer_lock);
    tracer_free_empty_batches();
    return is_any_draining;
}

NTSTATUS tracer_arm(const struct tracer_arm *request, size_t size)
{
    if (size < sizeof(*request) || request->module[TRACER_NAME_LENGTH - 1] != 0 ||
        request->when > TRACER_ON_LOAD || request->probe_count == 0 ||
        request->probe_count > TRACER_MAX_PROBES + 1 /* a gateway */ ||
        request->probe_count > (size - sizeof(*request)) / sizeof(request->probes[0])) {
        return STATUS_INVALID_PARAMETER;
    }
    const bool is_any_draining = prepare_for(request);

    /* A load does away with the old module's probes. */
    if (request->when == TRACER_ON_LOAD) {
        return arm_on_load(request, size);
    }
    const NTSTATUS status = is_any_draining ? tracer_remove(NULL, 0) : STATUS_SUCCESS;

    return NT_SUCCESS(status) ? arm_now(request) : status;
}

NTSTATUS tracer_watch_images(void)
{
    const NTSTATUS status = PsSetLoadImageNotifyRoutine(on_image);

    is_watching = NT_SUCCESS(status);
    return status;
}

void tracer_unwatch_images(void)
{
    if (is_watching) {
        PsRemoveLoadImageNotifyRoutine(on_image); /* It waits for calls in progress. */
        is_watching = false;
    }
}
