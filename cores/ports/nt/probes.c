#include "cores/ports/nt/probes.h"

#include "cores/ports/nt/far.h"
#include "cores/ports/nt/tracepoints.h"

enum {
    /* A second chance can restore a tracepoint's byte between our look at it and our edit. */
    EDIT_TRIES = 3
};

KMUTEX tracer_lock;
struct tracer_state tracer_state;
LIST_ENTRY tracer_batches = {&tracer_batches, &tracer_batches};
struct armed_probe *tracer_probes[TRACER_MAX_PROBES];

void tracer_free_probe(struct batch *batch, struct armed_probe *probe)
{
    if (probe->phase == PROBE_FREE) {
        return;
    }
    if (tracer_is_tracepoint(probe->kind)) {
        tracer_remove_tracepoint(probe->number);
    }
    if (probe->far_return) {
        tracer_forget_far_probe(probe);
    }
    if (probe->kind != TRACER_GATEWAY) {
        tracer_probes[probe->number] = NULL;
        tracer_state.armed--;
    }
    probe->phase = PROBE_FREE;
    probe->is_chosen = false;
    batch->in_use--;
}

static void forget(struct batch *batch)
{
    FOR_EACH_PROBE (probe, batch) {
        tracer_free_probe(batch, probe);
    }
}

void tracer_forget_replaced(PCUNICODE_STRING path, const uint8_t *base, size_t size)
{
    FOR_EACH_BATCH (batch) {
        const struct tracer_module *module = &batch->module;

        if ((module->base < base + size && base < module->base + module->size) ||
            tracer_path_has_name(path, module->name)) {
            forget(batch);
        }
    }
}

void tracer_free_empty_batches(void)
{
    tracer_acquire(&tracer_lock);
    for (PLIST_ENTRY link = tracer_batches.Flink; link != &tracer_batches;) {
        struct batch *batch = CONTAINING_RECORD(link, struct batch, link);

        link = link->Flink;
        if (batch->in_use == 0) {
            RemoveEntryList(&batch->link);
            tracer_free(batch);
        }
    }
    tracer_release(&tracer_lock);
}

bool tracer_make_entry_undo(const struct armed_probe *probe, struct patch_edit *edit)
{
    *edit = patch_edit_reversed(&probe->entry);
    return !tracer_is_tracepoint(probe->kind) || edit->code[0] == edit->before[0];
}

static size_t count_chosen(struct batch *batch)
{
    size_t count = 0;

    FOR_EACH_PROBE (probe, batch) {
        count += probe->is_chosen;
    }
    return count;
}

/* The module is loaded. */
static NTSTATUS edit_chosen(struct batch *batch, tracer_edit_maker *make, struct patch_edit *edits)
{
    struct pe_image image;
    size_t count = 0;

    if (pe_image_open(&image, batch->module.base, batch->module.size, PE_LAYOUT_MAPPED) != PE_OK) {
        return STATUS_INVALID_IMAGE_FORMAT;
    }
    FOR_EACH_PROBE (probe, batch) {
        const int64_t offset = probe->entry.code - batch->module.base;

        if (probe->is_chosen && !tracer_code_section(&image, offset, offset + 1)) {
            tracer_free_probe(batch, probe);
        }
        count += probe->is_chosen && make(probe, &edits[count]);
    }
    return tracer_edit_code(&image, edits, count);
}

NTSTATUS tracer_edit_batch(struct batch *batch, tracer_edit_maker *make)
{
    const size_t count = count_chosen(batch);
    struct tracer_module now = batch->module;
    PDRIVER_OBJECT pin;

    if (count == 0) {
        return STATUS_SUCCESS;
    }
    struct patch_edit *edits = tracer_allocate(count * sizeof(*edits));
    if (!edits) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    tracer_release(&tracer_lock);
    NTSTATUS status = tracer_pin_module(&now, &pin);
    tracer_acquire(&tracer_lock);

    if (status == STATUS_DLL_NOT_FOUND || now.base != batch->module.base || batch->in_use == 0) {
        forget(batch);
        status = STATUS_SUCCESS;
    } else if (NT_SUCCESS(status)) {
        unsigned tries = 0;
        do {
            status = edit_chosen(batch, make, edits);
        } while (status == STATUS_REVISION_MISMATCH && ++tries < EDIT_TRIES);
    }
    tracer_unpin_module(pin);
    tracer_free(edits);
    return status;
}
