/* Changing what probes log. A tracepoint is in the code only while it has events. */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/probes.h"
#include "cores/ports/nt/system/activity.h"

static bool make_switch(const struct armed_probe *probe, struct patch_edit *edit)
{
    if (fbt_probe_events(&tracer_stubs[probe->number].probe) == 0) {
        return tracer_make_entry_undo(probe, edit);
    }
    *edit = probe->entry;
    return edit->code[0] != edit->after[0];
}

static NTSTATUS set_events(const struct tracer_events *changes, size_t count)
{
    PMDL alias;
    struct fbt_stub *stubs = tracer_open_alias(tracer_stubs, sizeof(tracer_stubs), &alias);
    NTSTATUS status = stubs ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;

    for (size_t i = 0; stubs && i < count; i++) {
        struct armed_probe *probe = tracer_probes[changes[i].number];

        tracer_set_waiting_events(&changes[i]);
        if (probe && probe->phase == PROBE_ARMED) {
            fbt_probe_set_events(&stubs[probe->number].probe, changes[i].events);
            probe->is_chosen = tracer_is_tracepoint(probe->kind);
        }
    }
    tracer_close_alias(alias);
    FOR_EACH_BATCH (batch) {
        status = NT_SUCCESS(status) ? tracer_edit_batch(batch, make_switch) : status;
        FOR_EACH_PROBE (probe, batch) {
            probe->is_chosen = false;
        }
    }
    return status;
}

NTSTATUS tracer_set_events(const struct tracer_events *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (changes[i].number >= TRACER_MAX_PROBES ||
            changes[i].events > (FBT_ENTRY | FBT_RETURN)) {
            return STATUS_INVALID_PARAMETER;
        }
    }
    tracer_acquire(&tracer_lock);
    NTSTATUS status = tracer_is_hosted() ? STATUS_SUCCESS : set_events(changes, count);
    tracer_release(&tracer_lock);
    for (size_t i = 0; NT_SUCCESS(status) && i < count; i++) {
        status = tracer_set_source_events(changes[i].number, changes[i].events);
    }
    return NT_SUCCESS(status) ? tracer_start_providers() : status;
}
