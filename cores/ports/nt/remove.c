/*
 * Taking probes out. First their entries go back, so that no thread comes in. Only when no thread
 * stands in an island or a stub do the islands go back, and the stubs become free.
 *
 * What a failed removal leaves half done, the next one finishes.
 */
#include "cores/ports/nt/extension.h"
#include "cores/ports/nt/far.h"
#include "cores/ports/nt/survey.h"
#include "cores/ports/nt/tracepoints.h"

static bool make_island_undo(const struct armed_probe *probe, struct patch_edit *edit)
{
    *edit = patch_edit_reversed(&probe->island);
    return edit->size != 0;
}

static NTSTATUS close_entries(void)
{
    NTSTATUS status = STATUS_SUCCESS;

    FOR_EACH_BATCH (batch) {
        status = NT_SUCCESS(status) ? tracer_edit_batch(batch, tracer_make_entry_undo) : status;
        FOR_EACH_PROBE (probe, batch) {
            if (probe->is_chosen && NT_SUCCESS(status)) {
                probe->phase = PROBE_DRAINING;
            }
            probe->is_chosen = false;
            if (probe->phase == PROBE_DRAINING && tracer_is_tracepoint(probe->kind)) {
                tracer_free_probe(batch, probe);
            }
        }
    }
    return status;
}

static bool is_any_draining(void)
{
    FOR_EACH_BATCH (batch) {
        FOR_EACH_PROBE (probe, batch) {
            if (probe->phase == PROBE_DRAINING) {
                return true;
            }
        }
    }
    return false;
}

/* It runs on other threads, for the holder of the lock. Any gateway may lead to a draining stub. */
static bool is_in_draining_island(uintptr_t address)
{
    FOR_EACH_BATCH (batch) {
        if (address - (uintptr_t)batch->module.base >= batch->module.size) {
            continue;
        }
        FOR_EACH_PROBE (probe, batch) {
            if ((probe->phase == PROBE_DRAINING || probe->kind == TRACER_GATEWAY) &&
                address - (uintptr_t)probe->island.code < probe->island.size) {
                return true;
            }
        }
    }
    return false;
}

static NTSTATUS free_drained(void)
{
    NTSTATUS status = STATUS_SUCCESS;

    FOR_EACH_BATCH (batch) {
        FOR_EACH_PROBE (probe, batch) {
            probe->is_chosen = probe->phase == PROBE_DRAINING;
        }
        status = NT_SUCCESS(status) ? tracer_edit_batch(batch, make_island_undo) : status;
        FOR_EACH_PROBE (probe, batch) {
            if (probe->is_chosen && NT_SUCCESS(status)) {
                tracer_free_probe(batch, probe);
            }
            probe->is_chosen = false;
        }
    }
    return status;
}

/* Lets go of the lock. */
static NTSTATUS remove_chosen(void)
{
    NTSTATUS status = close_entries();

    tracer_review_gateways();
    if (NT_SUCCESS(status) && is_any_draining()) {
        status = tracer_wait_for_drain(is_in_draining_island);
        if (NT_SUCCESS(status)) {
            status = free_drained();
        }
    }
    tracer_release(&tracer_lock);
    tracer_free_empty_batches();
    return status;
}

static void choose(uint32_t number)
{
    struct armed_probe *probe = tracer_probes[number];

    if (probe) {
        probe->is_chosen = probe->phase == PROBE_ARMED;
    }
}

NTSTATUS tracer_remove(const uint32_t *numbers, size_t count)
{
    tracer_acquire(&tracer_lock);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] < TRACER_MAX_PROBES) { /* TRACER_ALL_SOURCES is not for callers. */
            tracer_set_source_events(numbers[i], 0);
            tracer_withdraw_waiting(numbers[i]);
            choose(numbers[i]);
        }
    }
    return remove_chosen();
}

NTSTATUS tracer_remove_all(void)
{
    tracer_acquire(&tracer_lock);
    tracer_withdraw_all_waiting();
    for (uint32_t number = 0; number < TRACER_MAX_PROBES; number++) {
        choose(number);
    }
    const NTSTATUS status = remove_chosen();
    return NT_SUCCESS(status) ? tracer_unhook_breakpoints() : status;
}
