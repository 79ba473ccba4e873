/* Writing probes into a module: all of them or none. */
#include "cores/ports/nt/probes.h"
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
    struct patch_edit *edits; /* two for each probe */
    size_t edit_count;
};

static bool is_sound(const struct tracer_probe *probe)
{
    return probe->number < TRACER_MAX_PROBES && probe->events <= (FBT_ENTRY | FBT_RETURN) &&
           probe->kind < TRACER_GATEWAY && probe->register_arguments <= FBT_ARGUMENT_REGISTERS &&
           probe->register_arguments + probe->stack_arguments <= LOG_MAX_ARGUMENTS;
}

static struct patch_edit edit_at(const uint8_t *code, const uint8_t *bytes, uint8_t size)
{
    struct patch_edit edit = {.code = (uint8_t *)code, .size = size};

    RtlCopyMemory(edit.before, code, size);
    RtlCopyMemory(edit.after, bytes, size);
    return edit;
}

static NTSTATUS prepare_fbt(const struct tracer_probe *request, const uint8_t *function,
                            struct fbt_stub *stub, struct armed_probe *probe)
{
    struct patch patch;
    const enum patch_status status = fbt_prepare(stub, (uintptr_t)&tracer_stubs[request->number],
                                                 &request->site, function, &patch);

    if (status != PATCH_OK) {
        tracer_state.patch_status = status;
        return STATUS_NOT_SUPPORTED;
    }
    probe->entry = edit_at(function, patch.entry, patch.entry_size);
    if (patch.has_island) {
        probe->island = edit_at(function + PATCH_SHORT_JUMP_SIZE + patch.island_displacement,
                                patch.island, sizeof(patch.island));
    }
    return STATUS_SUCCESS;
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
    fbt_probe_init(&stub->probe, request->number, request->events, request->register_arguments,
                   request->stack_arguments);
    if (request->kind == TRACER_FBT) {
        return prepare_fbt(request, code, stub, probe);
    }
    const NTSTATUS status =
        tracer_add_tracepoint(request, &tracer_stubs[request->number].probe, image);
    probe->entry = edit_at(code, &(uint8_t){OPCODE_INT3}, 1);
    return status;
}

static void add(struct installation *installation, const struct tracer_probe *request,
                struct armed_probe *probe)
{
    probe->number = request->number;
    probe->kind = request->kind;
    probe->phase = PROBE_ARMED;
    tracer_probes[probe->number] = probe;
    installation->batch->in_use++;
    tracer_state.armed++;

    /* The island comes first, for an NMI that runs the code in between. */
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
        if (!is_sound(&request->probes[i])) {
            return STATUS_INVALID_PARAMETER;
        }
        installation->lowest = min(installation->lowest, request->probes[i].number);
        highest = max(highest, request->probes[i].number);
    }
    installation->stubs =
        tracer_open_alias(&tracer_stubs[installation->lowest],
                          (highest + 1 - installation->lowest) * sizeof(struct fbt_stub), &alias);

    NTSTATUS status = installation->stubs ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
    for (uint32_t i = 0; NT_SUCCESS(status) && i < request->probe_count; i++) {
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

    if (pe_image_open(&installation->image, batch->module.base, batch->module.size,
                      PE_LAYOUT_MAPPED) == PE_OK) {
        status = prepare_all(installation, request);
    }
    if (NT_SUCCESS(status)) {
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
        .batch = tracer_allocate(size),
        .edits = tracer_allocate(2 * count * sizeof(struct patch_edit)),
    };
    NTSTATUS status = STATUS_INSUFFICIENT_RESOURCES;

    if (installation.batch) {
        RtlZeroMemory(installation.batch, size);
        installation.batch->module = *module;
        installation.batch->count = request->probe_count;
        InsertTailList(&tracer_batches, &installation.batch->link);
    }
    if (installation.batch && installation.edits) {
        status = install(&installation, request);
    }
    if (installation.edits) {
        tracer_free(installation.edits);
    }
    if (!NT_SUCCESS(status)) {
        tracer_state.status = (uint32_t)status;
    }
    return status;
}
