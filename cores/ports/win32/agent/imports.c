/* An import's entry in the table gets a stub, which goes on to the function. */
#include "cores/pe/linkage.h"
#include "cores/ports/win32/agent/agent.h"

static const uint8_t *const *slot_of(const struct module *module, const struct pe_import *import)
{
    return (const uint8_t *const *)(module->image.data + import->slot);
}

static bool replace(const uint8_t *const *slot, const void *before, const void *after)
{
    struct patch_edit edit = {.code = (volatile uint8_t *)slot, .size = sizeof(*slot)};

    memcpy(edit.before, (const void *)&before, sizeof(before));
    memcpy(edit.after, (const void *)&after, sizeof(after));
    return edit_memory(&edit);
}

/* Some imports are variables. */
static bool is_code(const void *address)
{
    MEMORY_BASIC_INFORMATION region;

    return VirtualQuery(address, &region, sizeof(region)) && region.State == MEM_COMMIT &&
           (region.Protect & (PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY));
}

/* An API set is no file, so its functions go by the module that has them. */
static struct agent_probe describe(const struct pe_import *import, const void *function)
{
    struct agent_probe described = {.is_api = true};

    name_module(&described, import->module);
    if (strncmp(described.module, "api-", 4) == 0 || strncmp(described.module, "ext-", 4) == 0) {
        name_module_at(&described, function);
    }
    if (import->name) {
        PRINT_TO(described.function, "%s", import->name);
    } else {
        PRINT_TO(described.function, "#%u", import->ordinal);
    }
    return described;
}

static const char *hook(const uint8_t *const *slot, const uint8_t *function,
                        const struct agent_probe *described)
{
    struct probe *probe = find_probe(described, function);
    struct fbt_stub stub = {0};

    if (!probe) {
        return "there is no room for more probes";
    }
    fbt_prepare_forward(&stub, (uintptr_t)probe->stub, way_to_thunk(probe), (uintptr_t)function);
    write_stub(probe, &stub);
    return replace(slot, function, probe->stub) ? NULL : "the import table cannot be written";
}

static void on_import(void *module, const struct pe_import *import)
{
    const uint8_t *const *slot = slot_of(module, import);
    const uint8_t *function = *slot;
    const struct agent_probe described = describe(import, function);

    if (wanted_events(&described) != 0 && !probe_with_stub(function) && is_code(function)) {
        tally(&described, refusal_by_name(described.function) ?: hook(slot, function, &described));
    }
}

void hook_imports(const struct module *module)
{
    pe_imports_visit(&module->image, on_import, (void *)module);
}

/* An entry that the program has changed since stays as it is. */
static void on_hooked_import(void *module, const struct pe_import *import)
{
    const uint8_t *const *slot = slot_of(module, import);
    const struct probe *probe = probe_with_stub(*slot);

    if (probe) {
        replace(slot, probe->stub, probe->function);
    }
}

void unhook_imports(const struct module *module)
{
    pe_imports_visit(&module->image, on_hooked_import, (void *)module);
}
