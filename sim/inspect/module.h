/* A PE image on the host: checked, laid out as in memory, and with its functions. */
#pragma once

#include "cores/pe/image.h"
#include "sim/base/error.h"
#include "sim/inspect/arch.h"

enum {
    MODULE_MAX_SIZE = 64 << 20 /* of the file, and of the image in memory */
};

enum module_role {
    MODULE_KERNEL,
    MODULE_TRACER,
    MODULE_PLUGIN, /* the tracer's */
    MODULE_DRIVER,
    MODULE_KERNEL_DLL, /* an export driver, which loads because another image imports from it */
    MODULE_PROGRAM,
    MODULE_USER_DLL,
    MODULE_ANY, /* for module_open: whichever of the last four the file is */
};

struct module {
    enum module_role role;
    enum architecture arch;
    char *path;
    char *file_name; /* printable */
    char *name;      /* as probes and symbols have it */
    GBytes *file;
    struct pe_image pe;               /* mapped, and not relocated */
    struct function_table *functions; /* use module_functions */

    uint64_t base; /* in the guest; 0 until it is loaded */
    unsigned load_order;
    bool is_unloaded;
};

/* Fails unless the file is a sound x86 or x64 image that can take this role. */
struct module *module_open(const char *path, enum module_role role, GError **error);

/*
 * Opens any x86 or x64 image that has machine code, even one that cannot start. It knows a kernel.
 */
struct module *module_examine(const char *path, GError **error);

/* Takes a mapped image out of a guest. It has no `file`. NULL if its headers are not there. */
struct module *module_from_memory(const char *name, void *image, size_t size);

void module_free(struct module *module);

static inline bool module_is_user(const struct module *module)
{
    return module->role == MODULE_PROGRAM || module->role == MODULE_USER_DLL;
}

/* A file's name without its extension. */
char *module_stem(const char *file_name);

/* Found on first use. */
struct function_table *module_functions(struct module *module);

/* "ntoskrnl.exe!ZwOpenKey", for the import with this address table slot, or NULL. */
char *module_import_name(const struct module *module, uint32_t slot);

/* True if one of the module's imports comes from the file with this name. */
bool module_imports_from(const struct module *module, const char *file_name);
