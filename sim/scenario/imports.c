#include "sim/scenario/imports.h"

#include "cores/pe/linkage.h"

const char *imports_describe_module(const char *file_name)
{
    static const struct {
        const char *patterns;
        const char *description;
    } known[] = {
        {"ndis.sys", "NDIS, the framework for network drivers"},
        {"wdfldr.sys wdf01000.sys", "KMDF, the Kernel-Mode Driver Framework"},
        {"fltmgr.sys", "Filter Manager, the framework for minifilters"},
        {"fwpkclnt.sys", "WFP, the Windows Filtering Platform"},
        {"netio.sys tdi.sys", "network stack"},
        {"storport.sys scsiport.sys classpnp.sys", "framework for storage drivers"},
        {"ks.sys portcls.sys", "framework for streaming and audio drivers"},
        {"hidclass.sys hidparse.sys", "HID class driver"},
        {"usbd.sys", "USB stack"},
        {"cng.sys ksecdd.sys", "CNG, the cryptography library"},
        {"ci.dll", "Code Integrity"},
        {"wpprecorder.sys", "WPP recorder"},
        {"msvcr*.dll vcruntime*.dll ucrtbase*.dll api-ms-win-crt-*",
         "C runtime: programs may import from ntdll.dll and their own DLLs"},
        {"kernel32.dll kernelbase.dll advapi32.dll user32.dll api-ms-win-*",
         "Win32 API: programs may import from ntdll.dll and their own DLLs"},
    };
    g_autofree char *lower = g_ascii_strdown(file_name, -1);

    for (size_t i = 0; i < COUNT_OF(known); i++) {
        g_auto(GStrv) patterns = g_strsplit(known[i].patterns, " ", -1);

        for (char **pattern = patterns; *pattern; pattern++) {
            if (g_pattern_match_simple(*pattern, lower)) {
                return known[i].description;
            }
        }
    }
    return NULL;
}

bool imports_is_kernel_alias(const char *file_name)
{
    return g_ascii_strcasecmp(file_name, "hal.dll") == 0 ||
           g_ascii_strcasecmp(file_name, "wmilib.sys") == 0;
}

struct forward_search {
    const struct module *module;
    const char *library;
    bool found;
};

/* A forwarder is the text "library.name". */
static void match_forwarder(void *context, const struct pe_export *export)
{
    struct forward_search *search = context;
    const char *target =
        export->forwarded ? pe_image_string(&search->module->pe, export->rva) : NULL;
    const size_t length = strlen(search->library);

    search->found |= target && g_ascii_strncasecmp(target, search->library, length) == 0 &&
                     target[length] == '.';
}

bool imports_depend_on(const struct module *module, const struct module *library)
{
    struct forward_search search = {module, library->name, false};

    pe_exports_visit(&module->pe, match_forwarder, &search);
    return search.found || module_imports_from(module, library->file_name);
}

static bool is_present(const struct system *system, const struct module *importer,
                       const char *file_name)
{
    for (size_t i = 0; i < system->modules->len; i++) {
        const struct module *module = system_module(system, i);

        if (module != importer && g_ascii_strcasecmp(module->file_name, file_name) == 0) {
            return true;
        }
    }
    return imports_is_kernel_alias(file_name);
}

void imports_warn(const struct system *system, const struct module *importer,
                  const GPtrArray *names)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) list = g_string_new(NULL);

    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        char *file_name = g_strndup(name, strcspn(name, "!"));

        g_string_append_printf(list, "%s%s", i ? ", " : "", name);
        if (!g_hash_table_add(seen, file_name) || is_present(system, importer, file_name)) {
            continue;
        }
        const char *description = imports_describe_module(file_name);
        if (description) {
            warn("%s: it imports from %s, and ntsim has no %s", importer->path, file_name,
                 description);
        } else {
            warn("%s: it imports from %s, which ntsim does not have; if it is yours, add it to the "
                 "run",
                 importer->path, file_name);
        }
    }
    if (names->len != 0) {
        warn("%s: the run stops if it uses one of these missing imports: %s", importer->path,
             list->str);
    }
}
