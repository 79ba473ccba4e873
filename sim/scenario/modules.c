/* The images that take part in a run. */
#include "cores/pe/linkage.h"
#include "sim/base/text.h"
#include "sim/scenario/compile.h"
#include "sim/scenario/imports.h"

enum {
    /* A file and its image both stay in the guest's memory. */
    MAX_TOTAL_SIZE = 256 << 20
};

/* Probes tell kernel modules apart by name. User modules only have to share a folder. */
static struct module *find_namesake(const struct system *system, const char *name, bool is_user)
{
    g_autofree char *wanted = text_fold(name);

    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);
        g_autofree char *folded = text_fold(is_user ? module->file_name : module->name);

        if (module_is_user(module) == is_user && strcmp(folded, wanted) == 0) {
            return module;
        }
    }
    return NULL;
}

static struct module *open_image(const struct image *image, GError **error)
{
    if (image->mode == IMAGE_PLUGIN) {
        return module_open(image->path, MODULE_PLUGIN, error);
    }
    const bool is_program =
        image->mode == IMAGE_USER_MODE && !text_has_extension(image->path, ".dll");
    struct module *module =
        module_open(image->path, is_program ? MODULE_PROGRAM : MODULE_ANY, error);

    if (module && image->mode != IMAGE_EITHER_MODE &&
        module_is_user(module) != (image->mode == IMAGE_USER_MODE)) {
        set_error(error, "%s: it is a %s", image->path,
                  module_is_user(module) ? "user-mode program or DLL, not a driver"
                                         : "driver, not a user-mode program or DLL");
        g_clear_pointer(&module, module_free);
    }
    return module;
}

static bool check_name(const struct system *system, const struct module *module, GError **error)
{
    const bool is_user = module_is_user(module);
    const char *name = is_user ? module->file_name : module->name;
    const struct module *namesake = find_namesake(system, name, is_user);
    const char *owner = namesake ? namesake->path : NULL;

    if (g_ascii_strcasecmp(name, is_user ? CONTROLLER_FILE_NAME : "nt") == 0) {
        owner = is_user ? "ntsim" : "the kernel";
    }
    return !owner || refuse(error, "%s: the module name '%s' is taken by %s; rename the file",
                            module->path, name, owner);
}

static bool check_arch(const struct compilation *compilation, const struct module *module,
                       GError **error)
{
    const struct scenario *scenario = compilation->scenario;
    const struct system *system = &compilation->system;

    if (scenario->has_arch && module->arch != scenario->arch) {
        return refuse(error, "%s: it is built for %s, and this run is for %s", module->path,
                      arch_name(module->arch), arch_name(scenario->arch));
    }
    if (system->modules->len != 0 && module->arch != system_arch(system)) {
        return refuse(error, "%s: it is built for %s, but %s is for %s; a run has one architecture",
                      module->path, arch_name(module->arch), system_module(system, 0)->path,
                      arch_name(system_arch(system)));
    }
    return true;
}

static bool add_image(struct compilation *compilation, const struct image *image,
                      uint64_t *total_size, GError **error)
{
    struct module *module = open_image(image, error);

    if (!module) {
        return false;
    }
    if (module->role != MODULE_PLUGIN && pe_export_by_name(&module->pe, "StpInitialize")) {
        warn(
            "%s: its StpInitialize is not called; to run it as a plugin, use --plugin or 'plugins'",
            module->path);
    }
    if (module->role == MODULE_PLUGIN && !pe_export_by_name(&module->pe, "StpIsTarget") &&
        (pe_export_by_name(&module->pe, "StpCallbackEntry") ||
         pe_export_by_name(&module->pe, "StpCallbackReturn"))) {
        warn("%s: its system call callbacks will not run, since it exports no StpIsTarget",
             module->path);
    }
    const bool fits =
        check_arch(compilation, module, error) && check_name(&compilation->system, module, error);

    g_ptr_array_add(compilation->system.modules, module);
    *total_size += g_bytes_get_size(module->file) + module->pe.optional->image_size;
    return fits && (*total_size <= MAX_TOTAL_SIZE ||
                    refuse(error, "%s: with it, the files and their images take more than %d MiB",
                           image->path, MAX_TOTAL_SIZE >> 20));
}

static struct module *add_own_image(struct system *system, const char *folder, const char *name,
                                    enum module_role role, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct module *module = module_open(path, role, error);

    if (module) {
        g_ptr_array_insert(system->modules, role == MODULE_KERNEL ? 0 : -1, module);
    }
    return module;
}

static bool add_tracer(struct system *system, const char *folder, GError **error)
{
    const bool name_is_taken = find_namesake(system, "tracer", false);
    struct module *tracer = add_own_image(system, folder, "tracer.sys", MODULE_TRACER, error);

    if (tracer && name_is_taken) { /* Ours gives way to the user's. */
        g_free(tracer->name);
        g_free(tracer->file_name);
        tracer->name = g_strdup("ntsim-tracer");
        tracer->file_name = g_strdup("ntsim-tracer.sys");
    }
    return tracer != NULL;
}

static bool needs_ntdll(const struct system *system)
{
    bool has_user_code = false;

    for (size_t i = 0; i < system->modules->len; i++) {
        has_user_code |= module_is_user(system_module(system, i));
    }
    return has_user_code && !find_namesake(system, "ntdll.dll", true);
}

/* A kernel DLL loads with the first driver that imports from it. With none, it is a driver. */
static bool check_library(const struct system *system, struct module *module, GError **error)
{
    if (module->role != MODULE_KERNEL_DLL) {
        return true;
    }
    for (size_t i = 0; i < system->modules->len; i++) {
        if (imports_depend_on(system_module(system, i), module)) {
            return true;
        }
    }
    module->role = MODULE_DRIVER;
    return pe_image_is_code(&module->pe, module->pe.optional->entry_point) ||
           refuse(error, "%s: it has no entry point, and no driver in the run imports from it",
                  module->path);
}

bool compilation_open_modules(struct compilation *compilation, const char *guest_folder,
                              GError **error)
{
    const struct scenario *scenario = compilation->scenario;
    struct system *system = &compilation->system;
    uint64_t total_size = 0;

    if (scenario->images->len > SCENARIO_MAX_IMAGES) {
        return refuse(error, "too many drivers and programs: a run takes up to %d",
                      SCENARIO_MAX_IMAGES);
    }
    for (size_t i = 0; i < scenario->images->len; i++) {
        if (!add_image(compilation, scenario_image(scenario, i), &total_size, error)) {
            return scenario_blame(scenario, scenario_image(scenario, i)->line, error);
        }
    }
    for (size_t i = 0; i < scenario->images->len; i++) {
        if (!check_library(system, system_module(system, i), error)) {
            return scenario_blame(scenario, scenario_image(scenario, i)->line, error);
        }
    }
    const enum architecture arch = scenario->has_arch ? scenario->arch : system_arch(system);
    g_autofree char *folder = g_build_filename(guest_folder, arch_name(arch), NULL);

    return add_own_image(system, folder, "ntoskrnl.exe", MODULE_KERNEL, error) &&
           (!scenario_needs_tracer(scenario) || add_tracer(system, folder, error)) &&
           (!scenario_makes_requests(scenario) ||
            add_own_image(system, folder, CONTROLLER_FILE_NAME, MODULE_PROGRAM, error)) &&
           (!needs_ntdll(system) ||
            add_own_image(system, folder, "ntdll.dll", MODULE_USER_DLL, error));
}

bool compilation_add_ntdll(struct compilation *compilation, GError **error)
{
    struct system *system = &compilation->system;
    g_autofree char *folder = g_path_get_dirname(system_module(system, 0)->path);

    return find_namesake(system, "ntdll.dll", true) ||
           add_own_image(system, folder, "ntdll.dll", MODULE_USER_DLL, error);
}
