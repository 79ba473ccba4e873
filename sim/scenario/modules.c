/* The images that take part in a run. */
#include "sim/base/text.h"
#include "sim/scenario/scenario.h"

enum {
    MAX_DRIVERS = BOOT_MAX_FILES - 1,
    /* A file and its image both stay in the guest's memory. */
    MAX_TOTAL_SIZE = 256 << 20,
};

static struct module *find_by_name(const struct system *system, const char *name)
{
    g_autofree char *wanted = text_fold(name);

    for (size_t i = 0; i < system->modules->len; i++) {
        g_autofree char *folded = text_fold(system_module(system, i)->name);

        if (strcmp(folded, wanted) == 0) {
            return system_module(system, i);
        }
    }
    return NULL;
}

static bool add_own_image(const struct scenario *scenario, struct system *system, const char *name,
                          enum module_role role, GError **error)
{
    g_autofree char *path = g_build_filename(scenario->guest_folder, name, NULL);
    struct module *module = module_open(path, role, error);

    if (module) {
        g_ptr_array_add(system->modules, module);
    }
    return module != NULL;
}

static bool add_driver(struct system *system, const char *path, GError **error)
{
    struct module *driver = module_open(path, MODULE_DRIVER, error);

    if (!driver) {
        return false;
    }
    struct module *namesake = find_by_name(system, driver->name);

    g_ptr_array_add(system->modules, driver);
    if (namesake && namesake->role == MODULE_TRACER) { /* Ours gives way to the user's. */
        g_free(namesake->name);
        namesake->name = g_strdup("ntsim-tracer");
    } else if (namesake) {
        return refuse(error, "%s: the module name '%s' is taken by %s; rename the file", path,
                      driver->name,
                      namesake->role == MODULE_KERNEL ? "the kernel" : namesake->path);
    }
    return true;
}

bool scenario_open_modules(const struct scenario *scenario, struct system *system, GError **error)
{
    uint64_t total_size = 0;

    if (g_strv_length((char **)scenario->drivers) > MAX_DRIVERS) {
        return refuse(error, "too many drivers: a run takes up to %d", MAX_DRIVERS);
    }
    if (!add_own_image(scenario, system, "ntoskrnl.exe", MODULE_KERNEL, error) ||
        (scenario->probes &&
         !add_own_image(scenario, system, "tracer.sys", MODULE_TRACER, error))) {
        return false;
    }
    for (const char *const *path = scenario->drivers; *path; path++) {
        if (!add_driver(system, *path, error)) {
            return false;
        }
        const struct module *driver = system_module(system, system->modules->len - 1);

        total_size += g_bytes_get_size(driver->file) + driver->pe.optional->image_size;
        if (total_size > MAX_TOTAL_SIZE) {
            return refuse(error, "%s: with it, the drivers' files and images take more than %d MiB",
                          *path, MAX_TOTAL_SIZE >> 20);
        }
    }
    return true;
}
