#include "sim/inspect/system.h"

#include <inttypes.h>

#include "cores/probe/fbt.h"
#include "sim/inspect/functions.h"
#include "sim/machine/memory.h"

void system_init(struct system *system)
{
    *system = (struct system){
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free),
        .probes = g_array_new(FALSE, FALSE, sizeof(struct probe)),
        .missing_imports = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
}

void system_clear(struct system *system)
{
    g_hash_table_unref(system->missing_imports);
    g_array_unref(system->probes);
    g_ptr_array_unref(system->modules);
}

void system_note_load(struct system *system, struct module *module, uint64_t base)
{
    module->base = base;
    module->load_order = ++system->load_count;
    module->is_unloaded = false;
}

void system_add_missing_import(struct system *system, uint64_t address, const char *name)
{
    g_hash_table_insert(system->missing_imports, GSIZE_TO_POINTER(address / PAGE_SIZE),
                        g_strdup(name));
}

struct module *system_module_at(const struct system *system, uint64_t address)
{
    struct module *latest = NULL;

    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);

        if (module->base != 0 && address - module->base < module->pe.optional->image_size &&
            (!latest || module->load_order > latest->load_order)) {
            latest = module;
        }
    }
    return latest;
}

const struct probe *system_tracepoint_at(const struct system *system, uint64_t address)
{
    const struct module *module = system_module_at(system, address);

    for (size_t i = 0; module && i < system->probes->len; i++) {
        const struct probe *probe = system_probe(system, i);

        if (probe->module == module && module->base + probe->site.function == address &&
            (probe->kind == TRACER_TP_CALL || probe->kind == TRACER_TP_PLACE)) {
            return probe;
        }
    }
    return NULL;
}

const struct probe *system_probe_with_stub_at(const struct system *system, uint64_t address)
{
    const uint64_t number = (address - system->tracer.stubs) / sizeof(struct fbt_stub);
    return system->tracer.stubs && number < system->probes->len ? system_probe(system, number)
                                                                : NULL;
}

uint64_t system_original_address(const struct system *system, uint64_t address)
{
    const struct probe *probe = system_probe_with_stub_at(system, address);
    const uint64_t offset = (address - system->tracer.stubs) % sizeof(struct fbt_stub);

    if (!probe || offset < PATCH_JUMP_SIZE) {
        return address;
    }
    const struct pe_image *image = &probe->module->pe;
    const uint64_t function = probe->module->base + probe->site.function;
    uint8_t moved[PATCH_MAX_MOVED];
    struct patch_writer writer = {
        .mode = pe_image_mode(image),
        .bytes = moved,
        .capacity = sizeof(moved),
        .address = address - offset + PATCH_JUMP_SIZE,
        .far_frame_marker = address, /* Only its size matters. */
    };

    return function + patch_moved_origin(&writer, image->data + probe->site.function,
                                         probe->site.displaced, function, offset - PATCH_JUMP_SIZE);
}

struct location system_locate(const struct system *system, uint64_t address, bool is_return_address)
{
    address = system_original_address(system, address - is_return_address);

    struct module *module = system_module_at(system, address);
    struct location location = {
        .module = module,
        .function_address = address,
        .probe = system_probe_with_stub_at(system, address),
        .missing_import =
            g_hash_table_lookup(system->missing_imports, GSIZE_TO_POINTER(address / PAGE_SIZE)),
    };
    const struct function *function =
        module ? function_table_find(module_functions(module), &module->pe,
                                     (uint32_t)(address - module->base))
               : NULL;

    if (function) {
        location.function = function_name(function);
        location.function_address = module->base + function->rva;
    }
    return location;
}

char *symbol_text(const char *module, const char *function, int64_t offset)
{
    GString *text = g_string_new(module);

    if (function) {
        g_string_append_printf(text, "!%s", function);
    }
    if (offset != 0) {
        g_string_append_printf(text, "%c0x%" PRIx64, offset < 0 ? '-' : '+', (uint64_t)ABS(offset));
    }
    return g_string_free(text, FALSE);
}

char *system_symbol(const struct system *system, uint64_t address, bool is_return_address)
{
    const struct location location = system_locate(system, address, is_return_address);

    if (location.probe) {
        g_autofree char *name = probe_name(location.probe);
        return g_strconcat("probe ", name, NULL);
    }
    if (location.missing_import) {
        return g_strdup(location.missing_import);
    }
    if (!location.module) {
        return g_strdup_printf("0x%" PRIx64, address);
    }
    const int64_t offset =
        (int64_t)(system_original_address(system, address) -
                  (location.function ? location.function_address : location.module->base));
    g_autofree char *text = symbol_text(location.module->name, location.function, offset);

    return g_strconcat(text, location.module->is_unloaded ? " (unloaded)" : NULL, NULL);
}
