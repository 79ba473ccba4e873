#include "sim/inspect/module.h"

#include "cores/pe/linkage.h"
#include "cores/pe/map.h"
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/inspect/functions.h"

static void ignore_export(void *context, const struct pe_export *export)
{
}

static void ignore_import(void *context, const struct pe_import *import)
{
}

static void ignore_relocation(void *context, uint32_t rva, enum pe_relocation_type type)
{
}

/* Finds now what would otherwise fail in the guest's loader. */
static enum pe_status check_tables(const struct pe_image *file, enum module_role role)
{
    enum pe_status status = pe_imports_visit(file, ignore_import, NULL);

    status = status ?: pe_exports_visit(file, ignore_export, NULL);
    status = status ?: pe_relocations_visit(file, ignore_relocation, NULL);
    if (status == PE_OK && role != MODULE_KERNEL &&
        (file->file->characteristics & PE_FILE_RELOCS_STRIPPED)) {
        return PE_NOT_RELOCATABLE;
    }
    return status;
}

static bool check_machine(const char *path, const struct pe_image *file, GError **error)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } others[] = {{PE_MACHINE_X86, "x86"}, {0xaa64, "ARM64"}, {0x01c4, "ARM"}, {0x0200, "Itanium"}};

    if (file->file->machine == PE_MACHINE_X64 && file->pointer_size == sizeof(uint64_t)) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (file->file->machine == others[i].machine) {
            return refuse(error, "%s: it is built for %s, and ntsim runs x64 drivers", path,
                          others[i].name);
        }
    }
    return refuse(error, "%s: it is not a 64-bit x64 image (its machine type is 0x%04x)", path,
                  file->file->machine);
}

static bool map_image(struct module *module, GError **error)
{
    size_t size;
    const void *data = g_bytes_get_data(module->file, &size);
    struct pe_image file;
    enum pe_status status = pe_image_open(&file, data, size, PE_LAYOUT_FILE);

    if (status != PE_OK) {
        return refuse(error, "%s: %s", module->path,
                      size == 0 ? "it is empty" : pe_status_text(status));
    }
    if (!check_machine(module->path, &file, error)) {
        return false;
    }
    const uint32_t image_size = file.optional->image_size;
    if (image_size > MODULE_MAX_SIZE) {
        return refuse(error, "%s: it is too large: its image takes %u MiB, and the limit is %u MiB",
                      module->path, image_size >> 20, MODULE_MAX_SIZE >> 20);
    }
    status = check_tables(&file, module->role);
    if (status == PE_OK) {
        void *memory = g_malloc0(image_size);

        pe_map_sections(&file, memory);
        status = pe_image_open(&module->pe, memory, image_size, PE_LAYOUT_MAPPED);
    }
    return status == PE_OK || refuse(error, "%s: %s", module->path, pe_status_text(status));
}

/* Windows does not look at a driver's subsystem, and mingw-w64's default is not native. */
static bool check_is_driver(const struct module *module, GError **error)
{
    if (module->pe.optional->subsystem != PE_SUBSYSTEM_NATIVE &&
        !module_imports_from(module, "ntoskrnl.exe")) {
        return refuse(error, "%s: it is a user-mode program or DLL, not a driver", module->path);
    }
    if (!pe_image_is_code(&module->pe, module->pe.optional->entry_point)) {
        return refuse(error,
                      "%s: it has no entry point in executable code; link it with "
                      "DriverEntry as the entry point",
                      module->path);
    }
    return true;
}

struct module *module_open(const char *path, enum module_role role, GError **error)
{
    struct module *module = g_new0(struct module, 1);
    g_autofree char *file_name = g_path_get_basename(path);

    module->role = role;
    module->path = g_strdup(path);
    module->file_name = text_printable(file_name);

    const char *dot = strrchr(module->file_name, '.');
    const bool has_extension = dot && dot != module->file_name;
    module->name =
        role == MODULE_KERNEL
            ? g_strdup("nt")
            : g_strndup(module->file_name, has_extension ? (size_t)(dot - module->file_name)
                                                         : strlen(module->file_name));
    module->file = file_read(path, MODULE_MAX_SIZE, "a driver", error);
    if (!module->file || !map_image(module, error) || !check_is_driver(module, error)) {
        module_free(module);
        return NULL;
    }
    module->base = role == MODULE_KERNEL ? module->pe.preferred_base : 0;
    return module;
}

void module_free(struct module *module)
{
    if (module->functions) {
        function_table_free(module->functions);
    }
    g_free((void *)module->pe.data);
    g_bytes_unref(module->file);
    g_free(module->name);
    g_free(module->file_name);
    g_free(module->path);
    g_free(module);
}

struct function_table *module_functions(struct module *module)
{
    if (!module->functions) {
        module->functions = function_table_build(&module->pe, module->path);
    }
    return module->functions;
}

struct import_search {
    uint32_t slot;
    const char *module;
    struct pe_import found;
};

static void match_import(void *context, const struct pe_import *import)
{
    struct import_search *search = context;

    if (search->module ? g_ascii_strcasecmp(import->module, search->module) == 0
                       : import->slot == search->slot) {
        search->found = *import;
    }
}

char *module_import_name(const struct module *module, uint32_t slot)
{
    struct import_search search = {.slot = slot};
    const struct pe_import *import = &search.found;

    pe_imports_visit(&module->pe, match_import, &search);
    if (!import->module) {
        return NULL;
    }
    g_autofree char *name = import->name
                                ? g_strdup_printf("%s!%s", import->module, import->name)
                                : g_strdup_printf("%s!#%u", import->module, import->ordinal);
    return text_printable(name);
}

bool module_imports_from(const struct module *module, const char *file_name)
{
    struct import_search search = {.module = file_name};

    pe_imports_visit(&module->pe, match_import, &search);
    return search.found.module != NULL;
}
