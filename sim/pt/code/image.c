#include "sim/pt/code/image.h"

#include "cores/ipt/blocks.h"
#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "cores/pe/optimize.h"
#include "sim/base/text.h"

static void free_module(void *module)
{
    if (module) {
        module_free(module);
    }
}

void pt_images_init(struct pt_code *code)
{
    code->optimizes_imports = true;
    code->paths =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    code->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module);
    g_mutex_init(&code->lock);
}

void pt_images_clear(struct pt_code *code)
{
    g_mutex_clear(&code->lock);
    g_hash_table_unref(code->modules);
    g_hash_table_unref(code->paths);
}

/* ---- Finding ---- */

struct module *pt_images_open(struct pt_code *code, const char *path, GError **error)
{
    if (!g_hash_table_contains(code->modules, path)) {
        g_hash_table_insert(code->modules, g_strdup(path), module_examine(path, error));
    }
    return g_hash_table_lookup(code->modules, path);
}

void pt_images_offer(struct pt_code *code, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *key = g_ascii_strdown(name, -1);

    if (!g_hash_table_contains(code->paths, key)) {
        g_hash_table_insert(code->paths, g_strdup(key), g_ptr_array_new_with_free_func(g_free));
    }
    g_ptr_array_add(g_hash_table_lookup(code->paths, key), g_strdup(path));
}

bool pt_images_offer_folder(struct pt_code *code, const char *folder, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

    if (!listing) {
        return refuse_errno(error, folder, "cannot read");
    }
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        pt_images_offer(code, path);
    }
    return true;
}

static bool fits(const struct module *module, const struct pt_mapping *mapping)
{
    return align_up(module->pe.optional->image_size, PAGE_SIZE) ==
               align_up(mapping->size, PAGE_SIZE) &&
           (mapping->timestamp == 0 || mapping->timestamp == module->pe.file->timestamp);
}

static struct module *find_module(struct pt_code *code, struct pt_mapping *mapping)
{
    if (mapping->has_searched) {
        return mapping->module;
    }
    g_autofree char *key = g_ascii_strdown(mapping->file_name, -1);
    const GPtrArray *paths = g_hash_table_lookup(code->paths, key);
    const struct module *misfit = NULL;

    mapping->has_searched = true;
    for (size_t i = 0; paths && i < paths->len; i++) {
        g_autoptr(GError) error = NULL;
        struct module *module = pt_images_open(code, paths->pdata[i], &error);

        if (module && fits(module, mapping)) {
            return mapping->module = module;
        }
        if (error) {
            warn("%s", error->message);
        }
        misfit = module ?: misfit;
    }
    if (misfit) {
        warn("%s: it is another build than the one that ran, which has the time stamp 0x%08x and "
             "takes 0x%x bytes; it is not used",
             misfit->path, mapping->timestamp, mapping->size);
    }
    return NULL;
}

struct module *pt_images_module(struct pt_code *code, struct pt_mapping *mapping)
{
    g_mutex_lock(&code->lock);

    struct module *module = find_module(code, mapping);

    g_mutex_unlock(&code->lock);
    return module;
}

/* ---- Import optimisation ---- */

struct binding {
    struct pt_code *code;
    const struct pt_mapping *mapping;
    struct pt_moment moment;
    GHashTable *imports; /* by slot */
    GHashTable *missing; /* the names of exporters */
};

static void note_import(void *context, const struct pe_import *import)
{
    const struct binding *binding = context;

    g_hash_table_insert(binding->imports, GUINT_TO_POINTER(import->slot),
                        g_memdup2(import, sizeof(*import)));
}

/* A forwarder names a DLL, which in the kernel may have any extension. */
static struct pt_mapping *find_exporter(const struct binding *binding, const char *name)
{
    static const char *const extensions[] = {".exe", ".sys"};
    const struct pt_mappings *mappings = &binding->code->mappings;
    struct pt_mapping *found = pt_mappings_named(mappings, name, binding->moment);

    for (size_t i = 0; !found && text_has_extension(name, ".dll") && i < COUNT_OF(extensions);
         i++) {
        g_autofree char *other =
            g_strdup_printf("%.*s%s", (int)(strlen(name) - strlen(".dll")), name, extensions[i]);

        found = pt_mappings_named(mappings, other, binding->moment);
    }
    return found && find_module(binding->code, found) ? found : NULL;
}

/* Returns 0 if the files do not tell. */
static uint64_t resolve(const struct binding *binding, struct pe_import import)
{
    char forwarded[PE_MAX_FORWARDED_MODULE];

    for (unsigned i = 0; i <= PE_MAX_FORWARDS; i++) {
        const struct pt_mapping *exporter = find_exporter(binding, import.module);
        const uint32_t rva = exporter ? pe_export_for(&exporter->module->pe, &import) : 0;

        if (rva != 0) {
            return exporter->base + rva;
        }
        if (!exporter || !pe_follow_forwarder(&exporter->module->pe, &import, forwarded)) {
            break;
        }
    }
    if (g_hash_table_add(binding->missing, g_strdup(import.module))) {
        g_autofree char *name = text_printable(import.module);

        warn("%s: its optimised calls into %s are gaps, since no --image has their targets",
             binding->mapping->module->path, name);
    }
    return 0;
}

static void optimize(void *context, const struct pe_import_site *site)
{
    const struct binding *binding = context;
    const struct pt_mapping *mapping = binding->mapping;
    const struct pe_import *import =
        g_hash_table_lookup(binding->imports, GUINT_TO_POINTER(site->slot));

    if (!import) {
        return;
    }
    const uint64_t target = resolve(binding, *import);

    pe_optimize_import(mapping->memory, mapping->base, site, target ?: mapping->base);
    if (target == 0) {
        memcpy(mapping->memory + site->rva + PE_IMPORT_LOAD_SIZE, IPT_UNKNOWN_BRANCH,
               IPT_UNKNOWN_BRANCH_SIZE);
    }
}

static void lay_out(struct pt_code *code, struct pt_mapping *mapping, struct pt_moment moment)
{
    const struct pe_image *image = &mapping->module->pe;
    g_autoptr(GHashTable) imports = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) missing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct binding binding = {code, mapping, moment, imports, missing};

    mapping->memory = g_memdup2(image->data, image->size);
    pe_map_relocate(image, mapping->memory, mapping->base);
    if (code->optimizes_imports &&
        (!module_is_user(mapping->module) || mapping->base > INT64_MAX)) {
        pe_imports_visit(image, note_import, &binding);
        pe_import_sites_visit(image, optimize, &binding);
    }
}

const uint8_t *pt_images_memory(struct pt_code *code, struct pt_mapping *mapping,
                                struct pt_moment moment)
{
    g_mutex_lock(&code->lock);
    if (!mapping->memory && find_module(code, mapping)) {
        lay_out(code, mapping, moment);
    }
    g_mutex_unlock(&code->lock);
    return mapping->memory;
}
