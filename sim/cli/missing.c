/* ntsim exports FILE... */
#include "cores/pe/linkage.h"
#include "sim/base/text.h"
#include "sim/cli/exports.h"
#include "sim/scenario/imports.h"

struct survey {
    const GPtrArray *modules; /* the files, and then ntsim's own */
    enum listing_format format;
    const struct module *importer;
    size_t total;
    size_t missing;
};

/* A forwarder leaves out the extension, which in the kernel need not be .dll. */
static bool answers_to(const struct module *module, const char *file_name, bool forwarded)
{
    const char *dot = forwarded && !module_is_user(module) ? strrchr(file_name, '.') : NULL;
    const size_t length = dot ? (size_t)(dot - file_name) + 1 : strlen(file_name) + 1;

    return g_ascii_strncasecmp(module->file_name, file_name, length) == 0 ||
           (module->role == MODULE_KERNEL && imports_is_kernel_alias(file_name));
}

static const struct module *find_exporter(const struct survey *survey, const char *file_name,
                                          bool forwarded)
{
    for (size_t i = 0; i < survey->modules->len; i++) {
        const struct module *module = survey->modules->pdata[i];

        if (module != survey->importer && module->arch == survey->importer->arch &&
            answers_to(module, file_name, forwarded) &&
            module_is_user(module) == module_is_user(survey->importer)) {
            return module;
        }
    }
    return NULL;
}

/* The kernel's ordinals are not Windows'. */
static bool provides(const struct module *exporter, const struct pe_import *import)
{
    return (import->name || exporter->role != MODULE_KERNEL) &&
           pe_export_for(&exporter->pe, import) != 0;
}

static bool can_be_bound(const struct survey *survey, struct pe_import import)
{
    const struct module *exporter = find_exporter(survey, import.module, false);
    char module[PE_MAX_FORWARDED_MODULE];

    for (unsigned forwards = 0; forwards < PE_MAX_FORWARDS && exporter &&
                                pe_follow_forwarder(&exporter->pe, &import, module);
         forwards++) {
        exporter = find_exporter(survey, import.module, true);
    }
    return exporter && provides(exporter, &import);
}

/* No name can end its cell, or be taken for markup. */
static void print_cell(const char *text)
{
    fputs("| ", stdout);
    for (; *text != '\0'; text++) {
        printf(strchr("\\`*_[]<>|&~", *text) ? "\\%c" : "%c", *text);
    }
    putchar(' ');
}

static void print_missing(const struct survey *survey, const char *module, const char *name,
                          const char *lacked)
{
    g_autofree char *file = text_printable(survey->importer->path);

    if (survey->format == LISTING_JSONL) {
        g_autoptr(json_t) line = json_pack("{ss ss ss ss*}", "file", file, "module", module, "name",
                                           name, "needs", lacked);
        cli_print_json_line(line);
    } else if (survey->format == LISTING_MARKDOWN) {
        print_cell(file);
        print_cell(module);
        print_cell(name);
        puts("|");
    } else {
        printf("%s: %s!%s%s%s\n", file, module, name, lacked ? "  ntsim has no " : "",
               lacked ?: "");
    }
}

static void check_import(void *context, const struct pe_import *import)
{
    struct survey *survey = context;
    const struct module *exporter = find_exporter(survey, import->module, false);

    survey->total++;
    if (can_be_bound(survey, *import)) {
        return;
    }
    g_autofree char *module = text_printable(import->module);
    g_autofree char *name =
        import->name ? text_printable(import->name) : g_strdup_printf("#%u", import->ordinal);

    survey->missing++;
    print_missing(survey, module, name, exporter ? NULL : imports_describe_module(module));
}

static bool keep(GPtrArray *modules, struct module *module)
{
    if (module) {
        g_ptr_array_add(modules, module);
    }
    return module != NULL;
}

static bool open_all(char *const *paths, const enum architecture *only, GPtrArray *modules,
                     GError **error)
{
    for (; *paths; paths++) {
        struct module *module = module_open(*paths, MODULE_ANY, error);

        if (!keep(modules, module)) {
            return false;
        }
        if (only && module->arch != *only) {
            return refuse(error, "%s: it is built for %s, not %s", *paths, arch_name(module->arch),
                          arch_name(*only));
        }
    }
    for (enum architecture arch = 0; arch < ARCH_COUNT; arch++) {
        if (!keep(modules, exports_open_own(arch, "ntoskrnl.exe", MODULE_KERNEL, error)) ||
            !keep(modules, exports_open_own(arch, "ntdll.dll", MODULE_USER_DLL, error))) {
            return false;
        }
    }
    return true;
}

bool exports_list_missing(char *const *paths, const enum architecture *only,
                          enum listing_format format, GError **error)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free);

    if (!open_all(paths, only, modules, error)) {
        return false;
    }
    if (format == LISTING_MARKDOWN) {
        puts("| File | Module | Missing import |\n|---|---|---|");
    }
    for (size_t i = 0; paths[i]; i++) {
        struct survey survey = {
            .modules = modules, .format = format, .importer = modules->pdata[i]};

        pe_imports_visit(&survey.importer->pe, check_import, &survey);
        fflush(stdout);
        warn("%s: %zu of its %zu import%s %s missing", paths[i], survey.missing, survey.total,
             plural(survey.total), survey.missing == 1 || survey.total == 1 ? "is" : "are");
    }
    return true;
}
