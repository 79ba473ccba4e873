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
static enum pe_status check_tables(const struct pe_image *file)
{
    enum pe_status status = pe_imports_visit(file, ignore_import, NULL);

    status = status ?: pe_exports_visit(file, ignore_export, NULL);
    return status ?: pe_relocations_visit(file, ignore_relocation, NULL);
}

static bool find_architecture(struct module *module, const struct pe_image *file, GError **error)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } others[] = {{0xaa64, "ARM64"}, {0x01c4, "ARM"}, {0x0200, "Itanium"}};
    const uint16_t machine = file->file->machine;

    if (machine == PE_MACHINE_X86 || machine == PE_MACHINE_X64) {
        module->arch = machine == PE_MACHINE_X86 ? ARCH_X86 : ARCH_X64;
        return file->pointer_size == arch_pointer_size(module->arch) ||
               refuse(error, "%s: its machine type is %s, but it has the header of a %u-bit image",
                      module->path, arch_name(module->arch), file->pointer_size * CHAR_BIT);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (machine == others[i].machine) {
            return refuse(error, "%s: it is built for %s, and ntsim runs x86 and x64 code",
                          module->path, others[i].name);
        }
    }
    return refuse(error, "%s: it is not an x86 or x64 image (its machine type is 0x%04x)",
                  module->path, machine);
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
    if (!find_architecture(module, &file, error)) {
        return false;
    }
    const uint32_t image_size = file.optional->image_size;
    if (image_size > MODULE_MAX_SIZE) {
        return refuse(error, "%s: it is too large: its image takes %u MiB, and the limit is %u MiB",
                      module->path, image_size >> 20, MODULE_MAX_SIZE >> 20);
    }
    status = check_tables(&file);
    if (status == PE_OK) {
        void *memory = g_malloc0(image_size);

        pe_map_sections(&file, memory);
        status = pe_image_open(&module->pe, memory, image_size, PE_LAYOUT_MAPPED);
    }
    return status == PE_OK || refuse(error, "%s: %s", module->path, pe_status_text(status));
}

/* Windows does not look at a driver's subsystem, and mingw-w64's default is not native. */
static enum module_role apparent_role(const struct module *module)
{
    const struct pe_image *image = &module->pe;
    const bool is_native = image->optional->subsystem == PE_SUBSYSTEM_NATIVE;

    if (!module_imports_from(module, "ntoskrnl.exe") && !module_imports_from(module, "hal.dll") &&
        (!is_native || module_imports_from(module, "ntdll.dll"))) {
        return image->file->characteristics & PE_FILE_DLL ? MODULE_USER_DLL : MODULE_PROGRAM;
    }
    const bool only_exports =
        image->optional->entry_point == 0 && pe_image_directory(image, PE_DIRECTORY_EXPORT).rva;
    return only_exports || pe_export_by_name(image, "DllInitialize") ? MODULE_KERNEL_DLL
                                                                     : MODULE_DRIVER;
}

static const char *find_user_library(const struct module *module)
{
    static const char *const libraries[] = {"kernel32.dll", "msvcrt.dll", "ucrtbase.dll",
                                            "vcruntime140.dll", "ntdll.dll"};

    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (module_imports_from(module, libraries[i])) {
            return libraries[i];
        }
    }
    return NULL;
}

/* A plugin is linked as any DLL is, and may import nothing. */
static bool check_plugin(const struct module *module, GError **error)
{
    static const char *const exports[] = {"StpInitialize",     "StpDeInitialize",
                                          "StpIsTarget",       "StpCallbackEntry",
                                          "StpCallbackReturn", "DtEtwpEventCallback"};
    const char *foreign = find_user_library(module);
    bool has_one = false;

    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        has_one |= pe_export_by_name(&module->pe, exports[i]) != 0;
    }
    if (has_one && foreign) {
        return refuse(
            error,
            "%s: it imports from %s, which is not in the kernel; link a plugin without a C runtime",
            module->path, foreign);
    }
    return has_one ||
           refuse(error,
                  "%s: it is no plugin, since it exports neither StpInitialize nor any callback; "
                  "in C++ they need extern \"C\"",
                  module->path);
}

/* A native image with no imports looks like a driver, and may be anything. */
static bool check_role(struct module *module, GError **error)
{
    const enum module_role apparent = apparent_role(module);
    const bool looks_user = apparent == MODULE_PROGRAM || apparent == MODULE_USER_DLL;

    if (module->role == MODULE_PLUGIN) {
        return check_plugin(module, error);
    }
    if (module->role == MODULE_ANY) {
        module->role = apparent;
    }
    if (looks_user && !module_is_user(module)) {
        return refuse(error, "%s: it is a user-mode program or DLL, not a driver", module->path);
    }
    if (module_is_user(module) && module_imports_from(module, "ntoskrnl.exe")) {
        return refuse(error, "%s: it is a driver, not a user-mode program or DLL", module->path);
    }
    if (module->role == MODULE_PROGRAM && apparent == MODULE_USER_DLL) {
        return refuse(error, "%s: it is a DLL, not a program", module->path);
    }
    return true;
}

static bool check_can_start(const struct module *module, GError **error)
{
    const bool is_library = module->role == MODULE_KERNEL_DLL || module->role == MODULE_USER_DLL ||
                            module->role == MODULE_PLUGIN;

    if (module->role != MODULE_KERNEL && !module_is_user(module) &&
        (module->pe.file->characteristics & PE_FILE_RELOCS_STRIPPED)) {
        return refuse(error, "%s: %s", module->path, pe_status_text(PE_NOT_RELOCATABLE));
    }
    if (!is_library && !pe_image_is_code(&module->pe, module->pe.optional->entry_point)) {
        return refuse(error, "%s: it has no entry point in executable code%s", module->path,
                      module_is_user(module) ? ""
                                             : "; link it with DriverEntry as the entry point");
    }
    return true;
}

char *module_stem(const char *file_name)
{
    const char *dot = strrchr(file_name, '.');

    return dot && dot != file_name ? g_strndup(file_name, (size_t)(dot - file_name))
                                   : g_strdup(file_name);
}

static struct module *name_module(const char *path, enum module_role role)
{
    struct module *module = g_new0(struct module, 1);
    g_autofree char *file_name = g_path_get_basename(path);

    module->role = role;
    module->path = g_strdup(path);
    module->file_name = text_printable(file_name);
    module->name = role == MODULE_KERNEL ? g_strdup("nt") : module_stem(module->file_name);
    return module;
}

static struct module *read_module(const char *path, enum module_role role, GError **error)
{
    struct module *module = name_module(path, role);

    module->file =
        file_read(path, MODULE_MAX_SIZE, module_is_user(module) ? "a program" : "a driver", error);
    if (!module->file || !map_image(module, error) || !check_role(module, error)) {
        module_free(module);
        return NULL;
    }
    return module;
}

struct module *module_open(const char *path, enum module_role role, GError **error)
{
    struct module *module = read_module(path, role, error);

    if (module && !check_can_start(module, error)) {
        g_clear_pointer(&module, module_free);
    }
    if (module && role == MODULE_KERNEL) {
        module->base = module->pe.preferred_base;
    }
    return module;
}

struct module *module_examine(const char *path, GError **error)
{
    struct module *module = read_module(path, MODULE_ANY, error);

    if (module && pe_image_is_only_managed(&module->pe)) {
        refuse(error, "%s: it is a .NET assembly, with no machine code of its own", path);
        g_clear_pointer(&module, module_free);
    }
    if (module && !module_is_user(module) && pe_export_by_name(&module->pe, "KeBugCheckEx") &&
        !module_imports_from(module, "ntoskrnl.exe")) {
        module->role = MODULE_KERNEL;
    }
    return module;
}

struct module *module_from_memory(const char *name, void *image, size_t size)
{
    struct module *module = name_module(name, MODULE_DRIVER);
    const bool is_sound = pe_image_open(&module->pe, image, size, PE_LAYOUT_MAPPED) == PE_OK &&
                          find_architecture(module, &module->pe, NULL);

    module->pe.data = image;
    if (!is_sound) {
        g_clear_pointer(&module, module_free);
    }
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

static const char *entry_point_name(const struct module *module)
{
    if (module_is_user(module)) {
        return module->role == MODULE_PROGRAM ? "EntryPoint" : "DllMain";
    }
    return module->role == MODULE_PLUGIN ? "DllMain" : "DriverEntry";
}

struct function_table *module_functions(struct module *module)
{
    if (!module->functions) {
        struct pe_image file = module->pe;

        if (module->file) { /* It opens as it did before. */
            pe_image_open(&file, g_bytes_get_data(module->file, NULL),
                          g_bytes_get_size(module->file), PE_LAYOUT_FILE);
        }
        module->functions =
            function_table_build(&module->pe, &file, module->path, entry_point_name(module));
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
