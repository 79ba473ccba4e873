#include "cores/ports/nt/far.h"

#include "cores/patch/gateway.h"
#include "cores/probe/thunk.h"

enum {
    SLOT_COUNT = 2 * TRACER_MAX_PROBES
};

/* A byte of the section that is discarded along with the gateway, which may lie behind its end. */
static uint32_t anchor_of(const struct pe_section *section, uint32_t gateway)
{
    return min(gateway, section->rva + pe_section_size(section) - 1);
}

bool tracer_read_offer(const struct pe_image *image, const struct tracer_arm *request,
                       struct batch *batch, struct gateway_offer *offer)
{
    *offer = (struct gateway_offer){0};
    for (uint32_t i = 0; i < request->probe_count; i++) {
        const uint32_t gateway = request->probes[i].site.function;

        if (request->probes[i].kind != TRACER_GATEWAY) {
            continue;
        }
        const struct pe_section *section = patch_gateway_section(image, gateway);
        if (!section || offer->record) {
            return false;
        }
        const int64_t anchor = anchor_of(section, gateway);
        *offer = (struct gateway_offer){tracer_code_section(image, anchor, anchor + 1),
                                        image->data + gateway, &batch->probes[i]};
    }
    return true;
}

struct armed_probe *tracer_make_gateway(const struct pe_image *image,
                                        const struct gateway_offer *offer)
{
    const struct patch_edit jump = patch_gateway_edit(offer->code, FBT_FAR_THUNK);
    const uint32_t anchor = anchor_of(offer->section, (uint32_t)(offer->code - image->data));

    if (offer->record->phase != PROBE_FREE || RtlEqualMemory(jump.before, jump.after, jump.size)) {
        return NULL;
    }
    *offer->record = (struct armed_probe){
        .kind = TRACER_GATEWAY,
        .phase = PROBE_ARMED,
        .entry.code = (uint8_t *)image->data + anchor,
        .island = jump,
    };
    return offer->record;
}

NTSTATUS tracer_note_far_probe(const struct armed_probe *probe)
{
    struct address_table *table = &fbt_thunk_engine.far_stubs;

    if (!table->slots) {
        table->slots = tracer_allocate_zeros(SLOT_COUNT * sizeof(table->slots[0]));
        if (!table->slots) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        table->slot_count = SLOT_COUNT;
    }
    return address_table_add(table, probe->far_return, (void *)&tracer_stubs[probe->number])
               ? STATUS_SUCCESS
               : STATUS_INVALID_PARAMETER;
}

void tracer_forget_far_probe(const struct armed_probe *probe)
{
    address_table_remove(&fbt_thunk_engine.far_stubs, probe->far_return);
}

static bool has_far_probe(const struct tracer_module *module)
{
    FOR_EACH_BATCH (batch) {
        FOR_EACH_PROBE (probe, batch) {
            if (probe->phase == PROBE_ARMED && probe->far_return &&
                batch->module.base == module->base) {
                return true;
            }
        }
    }
    return false;
}

/* One that a failed removal has left draining may have new callers. */
void tracer_review_gateways(void)
{
    FOR_EACH_BATCH (batch) {
        FOR_EACH_PROBE (probe, batch) {
            if (probe->kind == TRACER_GATEWAY && probe->phase != PROBE_FREE) {
                probe->phase = has_far_probe(&batch->module) ? PROBE_ARMED : PROBE_DRAINING;
            }
        }
    }
}
