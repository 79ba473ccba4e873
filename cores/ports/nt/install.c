/* Writing probes into a module: all of them or none. */
#include "cores/patch/gateway.h"
#include "cores/ports/nt/far.h"
#include "cores/ports/nt/tracepoints.h"

_Static_assert(TRACER_MAX_PROBES == 16384, "stubs.S");

enum {
    OPCODE_INT3 = 0xcc
};

struct installation {
    struct pe_image image;
    struct batch *batch;
    struct fbt_stub *stubs; /* writable, and only from the request's lowest number to its highest */
    uint32_t lowest;
    struct gateway_offer offer;
    struct patch_edit *edits; /* two for each probe */
    size_t edit_count;
};

static bool is_sound(const struct tracer_probe *probe)
{
    return probe->number < TRACER_MAX_PROBES &&
           probe->events <=
               (FBT_ENTRY | FBT_RETURN | (probe->kind == TRACER_FBT ? FBT_WATCHES : 0)) &&
           probe->kind < TRACER_KIND_COUNT && probe->register_arguments <= FBT_ARGUMENT_REGISTERS &&
           probe->register_arguments + probe->stack_arguments <= LOG_MAX_ARGUMENTS;
}

static enum patch_status prepare_far(const struct installation *installation,
                                     const struct tracer_probe *request, struct fbt_stub *stub,
                                     struct patch *patch)
{
    const struct pe_image *image = &installation->image;
    const struct gateway_offer *offer = &installation->offer;

    if (!offer->section ||
        !patch_gateway_serves(offer->section, pe_image_section(image, request->site.function))) {
        return PATCH_NO_GATEWAY;
    }
    return fbt_prepare_far(stub, (uintptr_t)&tracer_stubs[request->number], &request->site,
                           image->data + request->site.function, (uintptr_t)offer->code, patch);
}

static NTSTATUS prepare_fbt(const struct installation *installation,
                            const struct tracer_probe *request, struct fbt_stub *stub,
                            struct armed_probe *probe)
{
    const uint8_t *function = installation->image.data + request->site.function;
    struct patch patch;
    enum patch_status status = fbt_prepare(stub, (uintptr_t)&tracer_stubs[request->number],
                                           &request->site, function, &patch);

    if (status == PATCH_OUT_OF_REACH) {
        probe->far_return =
            (uintptr_t)patch_far_return_address(&request->site, (uintptr_t)function);
        status = prepare_far(installation, request, stub, &patch);
    }
    if (status != PATCH_OK) {
        tracer_state.patch_status = status;
        return STATUS_NOT_SUPPORTED;
    }
    probe->entry = patch_entry_edit(&patch, function);
    probe->island = patch_island_edit(&patch, function);
    return probe->far_return ? tracer_note_far_probe(probe) : STATUS_SUCCESS;
}

static NTSTATUS prepare(struct installation *installation, const struct tracer_probe *request,
                        struct armed_probe *probe)
{
    const struct pe_image *image = &installation->image;
    const uint8_t *code = image->data + request->site.function;
    struct fbt_stub *stub = &installation->stubs[request->number - installation->lowest];
    int64_t first;
    int64_t end;

    patch_site_extent(&request->site, &first, &end);
    if (tracer_probes[request->number] || !tracer_code_section(image, first, end)) {
        return STATUS_INVALID_PARAMETER;
    }
    probe->number = request->number;
    fbt_probe_init(&stub->probe, request->number, request->events, request->register_arguments,
                   request->stack_arguments);
    if (request->kind == TRACER_FBT) {
        return prepare_fbt(installation, request, stub, probe);
    }
    const NTSTATUS status =
        tracer_add_tracepoint(request, &tracer_stubs[request->number].probe, image);
    probe->entry = patch_edit_at(code, &(uint8_t){OPCODE_INT3}, 1);
    return status;
}

static void add_gateway(struct installation *installation)
{
    const struct armed_probe *gateway =
        tracer_make_gateway(&installation->image, &installation->offer);

    if (gateway) {
        installation->batch->in_use++;
        installation->edits[installation->edit_count++] = gateway->island;
    }
}

static void add(struct installation *installation, const struct tracer_probe *request,
                struct armed_probe *probe)
{
    probe->kind = request->kind;
    probe->phase = PROBE_ARMED;
    tracer_probes[probe->number] = probe;
    installation->batch->in_use++;
    tracer_state.armed++;

    /* The entry comes last, for an NMI that runs the code in between. */
    if (probe->far_return) {
        add_gateway(installation);
    }
    if (probe->island.size != 0) {
        installation->edits[installation->edit_count++] = probe->island;
    }
    if (request->kind == TRACER_FBT || request->events != 0) {
        installation->edits[installation->edit_count++] = probe->entry;
    }
}

static NTSTATUS prepare_all(struct installation *installation, const struct tracer_arm *request)
{
    uint32_t highest = 0;
    PMDL alias;

    installation->lowest = TRACER_MAX_PROBES;
    for (uint32_t i = 0; i < request->probe_count; i++) {
        if (request->probes[i].kind == TRACER_GATEWAY) {
            continue;
        }
        if (!is_sound(&request->probes[i])) {
            return STATUS_INVALID_PARAMETER;
        }
        installation->lowest = min(installation->lowest, request->probes[i].number);
        highest = max(highest, request->probes[i].number);
    }
    if (highest < installation->lowest ||
        !tracer_read_offer(&installation->image, request, installation->batch,
                           &installation->offer)) {
        return STATUS_INVALID_PARAMETER;
    }
    installation->stubs =
        tracer_open_alias(&tracer_stubs[installation->lowest],
                          (highest + 1 - installation->lowest) * sizeof(struct fbt_stub), &alias);

    NTSTATUS status = installation->stubs ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
    for (uint32_t i = 0; NT_SUCCESS(status) && i < request->probe_count; i++) {
        if (request->probes[i].kind == TRACER_GATEWAY) {
            continue;
        }
        status = prepare(installation, &request->probes[i], &installation->batch->probes[i]);
        if (NT_SUCCESS(status)) {
            add(installation, &request->probes[i], &installation->batch->probes[i]);
        } else {
            tracer_state.failed_probe = request->probes[i].number;
        }
    }
    tracer_close_alias(alias);
    return status;
}

static NTSTATUS install(struct installation *installation, const struct tracer_arm *request)
{
    struct batch *batch = installation->batch;
    NTSTATUS status = STATUS_INVALID_IMAGE_FORMAT;

    if (batch->module.base == tracer_driver->DriverStart) {
        return STATUS_NOT_SUPPORTED; /* Its probes would fire without end. */
    }
    if (pe_image_open(&installation->image, batch->module.base, batch->module.size,
                      PE_LAYOUT_MAPPED) == PE_OK) {
        status = prepare_all(installation, request);
    }
    if (NT_SUCCESS(status)) {
        tracer_expect_traced_calls();
        status =
            tracer_edit_code(&installation->image, installation->edits, installation->edit_count);
    }
    if (!NT_SUCCESS(status)) {
        FOR_EACH_PROBE (probe, batch) {
            tracer_free_probe(batch, probe);
        }
    }
    return status;
}

NTSTATUS tracer_install(const struct tracer_arm *request, const struct tracer_module *module)
{
    const size_t count = request->probe_count;
    const size_t size = sizeof(struct batch) + count * sizeof(struct armed_probe);
    struct installation installation = {
        .batch = tracer_allocate_zeros(size),
        .edits = tracer_allocate(2 * count * sizeof(struct patch_edit)),
    };
    NTSTATUS status = STATUS_INSUFFICIENT_RESOURCES;

    if (installation.batch) {
        installation.batch->module = *module;
        installation.batch->count = request->probe_count;
        InsertTailList(&tracer_batches, &installation.batch->link);
    }
    if (installation.batch && installation.edits) {
        status = install(&installation, request);
    }
    tracer_free(installation.edits);
    if (!NT_SUCCESS(status)) {
        tracer_state.status = (uint32_t)status;
    }
    return status;
}
