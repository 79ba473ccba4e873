/* Hotpatches, in code that other threads may be running. Each moves one instruction. */
#include "cores/patch/plan.h"
#include "cores/pe/unwind_info.h"
#include "cores/ports/win32/agent/agent.h"
#include "cores/ports/win32/symbols.h"

static const char *patch(const struct module *module, const struct agent_probe *described)
{
    const uint8_t *function = module->image.data + described->rva;
    struct probe *probe = find_probe(described, function);
    struct fbt_stub stub = {0};
    struct patch_site site;
    struct patch bytes;

    if (!probe || probe->entry.size != 0) { /* It may have two names. */
        return probe ? NULL : "there is no room for more probes";
    }
    enum patch_status status = patch_plan_alone(&module->image, described->rva, &site);

    if (status == PATCH_OK) {
        status = fbt_prepare_by_way_of(&stub, (uintptr_t)probe->stub, way_to_thunk(probe), &site,
                                       function, &bytes);
    }
    if (status != PATCH_OK) {
        return patch_status_text(status);
    }
    const struct patch_edit island = patch_island_edit(&bytes, function);
    const struct patch_edit entry = patch_entry_edit(&bytes, function);

    write_stub(probe, &stub);
    if (island.size == 0 || edit_memory(&island)) {
        probe->island = island;
        if (edit_memory(&entry)) {
            probe->entry = entry;
            return NULL;
        }
    }
    return "its code cannot be written";
}

/* A symbol may name a part of a function, which is entered by a jump with a frame in place. */
static const char *refusal_by_unwind_data(const struct pe_image *image, uint32_t rva)
{
    const struct pe_function *entry = pe_function_at(image, rva);

    return entry &&
                   (entry->begin != rva || pe_function_classify(image, entry) != PE_FUNCTION_CALLED)
               ? "it is not entered by a call"
               : NULL;
}

static void on_function(void *context, const char *name, uint32_t rva)
{
    const struct module *module = context;
    struct agent_probe described = {.rva = rva};

    memcpy(described.module, module->name, sizeof(described.module));
    PRINT_TO(described.function, "%s", name);
    if (wanted_events(&described) == 0) {
        return;
    }
    const char *refusal = refusal_by_name(name) ?: refusal_by_unwind_data(&module->image, rva);

    tally(&described, refusal ?: patch(module, &described));
}

void patch_functions(const struct module *module)
{
    for (uint32_t i = 0; i < agent_share->spec_count; i++) {
        if (spec_matches(&agent_share->specs[i], "fbt", module->name, NULL)) {
            visit_functions(&module->image, module->path, NULL, on_function, (void *)module);
            return;
        }
    }
}

void forget_functions(const void *base, size_t size)
{
    for (struct probe *probe = probes; probe < probes + probe_count; probe++) {
        if ((uintptr_t)probe->function - (uintptr_t)base < size) {
            probe->entry.size = probe->island.size = 0;
        }
    }
}

static bool undo(struct patch_edit *edit)
{
    const struct patch_edit reversed = patch_edit_reversed(edit);
    const bool is_undone = edit->size == 0 || edit_memory(&reversed);

    edit->size = 0;
    return is_undone;
}

/* Another hook on top of ours may still lead to the island. */
void restore_entries(void)
{
    for (struct probe *probe = probes; probe < probes + probe_count; probe++) {
        probe->island.size = undo(&probe->entry) ? probe->island.size : 0;
    }
}

bool is_in_island(uintptr_t address)
{
    for (const struct probe *probe = probes; probe < probes + probe_count; probe++) {
        if (address - (uintptr_t)probe->island.code < probe->island.size) {
            return true;
        }
    }
    return false;
}

void restore_islands(void)
{
    for (struct probe *probe = probes; probe < probes + probe_count; probe++) {
        undo(&probe->island);
    }
}
