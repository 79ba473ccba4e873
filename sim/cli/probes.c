/* ntsim probes */
#include "sim/base/text.h"
#include "sim/cli/places.h"
#include "sim/inspect/arguments.h"
#include "sim/inspect/refusal.h"
#include "sim/inspect/site.h"

/* Each refusal is NULL if there is none. */
struct verdict {
    const struct function *function;
    const char *fbt;
    const char *tp;
    const char *tp_return; /* why a tracepoint that can go there logs only hits */
    unsigned argument_count;
};

struct reason {
    const char *text;
    size_t count;
};

/* Sites are planned in the order in which a run plans those of `fbt:module:*`. */
static struct verdict judge(struct module *module, const struct function *function)
{
    struct patch_site site;
    struct verdict verdict = {
        .function = function,
        .fbt = site_plan(module, function, (struct site_conditions){0}, &site),
        .tp = refusal_of_offset(module, function, 0),
        .argument_count = function_arguments(module, function).count,
    };

    verdict.tp_return = verdict.tp ? NULL : refusal_of_return(module, function);
    return verdict;
}

/* Why the function cannot be probed in some way, or NULL. */
static char *join_refusals(const char *fbt, const char *tp)
{
    if (fbt && tp && strcmp(fbt, tp) != 0) {
        return g_strdup_printf("fbt: %s; tp: %s", fbt, tp);
    }
    return g_strdup(fbt ?: tp);
}

static void print_json(const struct verdict *verdict)
{
    const GPtrArray *names = verdict->function->names;
    g_autofree char *reason = join_refusals(verdict->fbt, verdict->tp);
    json_t *aliases = names->len > 1 ? json_array() : NULL;

    for (size_t i = 1; i < names->len; i++) {
        json_array_append_new(aliases, json_string(names->pdata[i]));
    }
    g_autoptr(json_t) row = json_pack(
        "{ss so sb sb ss* ss* ss* sb sI si so*}", "function", function_name(verdict->function),
        "rva", json_hex(verdict->function->rva), "fbt", !verdict->fbt, "tp", !verdict->tp, "reason",
        reason, "fbt_reason", verdict->fbt, "tp_reason", verdict->tp, "tp_return",
        !verdict->tp && !verdict->tp_return, "size", (json_int_t)verdict->function->size, "args",
        (int)verdict->argument_count, "aliases", aliases);
    cli_print_json_line(row);
}

static void print_row(const struct verdict *verdict)
{
    g_autofree char *reason = join_refusals(verdict->fbt, verdict->tp);
    const char *tp = verdict->tp_return ? "hit" : "yes";

    printf("0x%06x %7u %4u  %-3s  %-3s  %s%s%s\n", verdict->function->rva, verdict->function->size,
           verdict->argument_count, verdict->fbt ? "no" : "yes", verdict->tp ? "no" : tp,
           function_name(verdict->function), reason ? "  - " : "", reason ?: "");
}

static void count_reason(GArray *reasons, const char *text)
{
    for (size_t i = 0; text && i < reasons->len; i++) {
        struct reason *reason = &g_array_index(reasons, struct reason, i);

        if (strcmp(reason->text, text) == 0) {
            reason->count++;
            return;
        }
    }
    if (text) {
        g_array_append_vals(reasons, &(struct reason){text, 1}, 1);
    }
}

static int by_falling_count(const void *first, const void *second)
{
    const struct reason *left = first;
    const struct reason *right = second;

    return (left->count < right->count) - (left->count > right->count);
}

/* The percentage is rounded down, so that 100 means all. */
static void print_totals(const char *provider, size_t total, GArray *reasons)
{
    size_t accepted = total;

    for (size_t i = 0; i < reasons->len; i++) {
        accepted -= g_array_index(reasons, struct reason, i).count;
    }
    const size_t hundredths = accepted * 10000 / total;

    printf("\n%s can probe %zu of %zu function%s (%zu.%02zu%%)%s\n", provider, accepted, total,
           plural(total), hundredths / 100, hundredths % 100,
           reasons->len ? ", and refuses:" : ".");
    g_array_sort(reasons, by_falling_count);
    for (size_t i = 0; i < reasons->len; i++) {
        const struct reason *reason = &g_array_index(reasons, struct reason, i);
        printf("%8zu  %s\n", reason->count, reason->text);
    }
}

static void print_table(struct module *module, const GPtrArray *functions)
{
    g_autoptr(GArray) fbt_reasons = g_array_new(FALSE, FALSE, sizeof(struct reason));
    g_autoptr(GArray) tp_reasons = g_array_new(FALSE, FALSE, sizeof(struct reason));
    size_t only_hits = 0;

    printf("%-8s %7s %4s  %-3s  %-3s  %s\n", "rva", "size", "args", "fbt", "tp", "function");
    for (size_t i = 0; i < functions->len; i++) {
        const struct verdict verdict = judge(module, functions->pdata[i]);

        print_row(&verdict);
        count_reason(fbt_reasons, verdict.fbt);
        count_reason(tp_reasons, verdict.tp);
        only_hits += verdict.tp_return != NULL;
    }
    print_totals("fbt", functions->len, fbt_reasons);
    print_totals("tp", functions->len, tp_reasons);
    if (only_hits != 0) {
        printf("\nAt %zu marked \"hit\", tp logs hits, since it cannot trace a return.\n",
               only_hits);
    }
    if (module_is_user(module)) {
        puts(
            "\nThis judges the code alone: it runs in user mode, where `ntsim run` has no probes.");
    }
}

static void list_probes(struct module *module, enum listing_format format)
{
    const GPtrArray *functions = module_functions(module)->functions;

    if (functions->len == 0) {
        warn("%s: it has no functions", module->path);
    } else if (format == LISTING_TABLE) {
        print_table(module, functions);
    }
    for (size_t i = 0; format == LISTING_JSONL && i < functions->len; i++) {
        const struct verdict verdict = judge(module, functions->pdata[i]);
        print_json(&verdict);
    }
}

static struct module *open_image(const char *path, char *const *archs, GError **error)
{
    enum architecture arch = ARCH_X64;

    if (!cli_arch(archs, &arch, error)) {
        return NULL;
    }
    if (strcmp(path, "nt") == 0) {
        return exports_open_own(arch, "ntoskrnl.exe", MODULE_KERNEL, error);
    }
    struct module *module = module_examine(path, error);

    if (module && archs && module->arch != arch) {
        refuse(error, "%s: it is built for %s, but --arch says %s", path, arch_name(module->arch),
               arch_name(arch));
        g_clear_pointer(&module, module_free);
    }
    return module;
}

enum outcome command_probes(const struct command *command, int argc, const char **argv,
                            GError **error)
{
    g_auto(GStrv) formats = NULL;
    g_auto(GStrv) archs = NULL;
    g_auto(GStrv) globs = NULL;
    struct poptOption options[] = {
        {"format", 'f', POPT_ARG_ARGV, &formats, 0, "table (default) or jsonl", "NAME"},
        {"arch", 0, POPT_ARG_ARGV, &archs, 0, "which kernel nt is: x64 (default) or x86", "NAME"},
        {"instructions", 0, POPT_ARG_ARGV, &globs, 0, "list the places in these functions for tp",
         "GLOB"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) paths = cli_parse(command, argc, argv, options, error);
    enum listing_format format = LISTING_TABLE;

    if (!paths || !cli_table_or_jsonl(formats, &format, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (paths[1]) {
        refuse(error, "%s: probes takes one image at a time", paths[1]);
        return OUTCOME_BAD_INPUT;
    }
    struct module *module = open_image(paths[0], archs, error);

    if (!module) {
        return OUTCOME_BAD_INPUT;
    }
    if (!globs) {
        list_probes(module, format);
    }
    const bool listed = !globs || places_list(module, cli_last(globs), format, error);

    module_free(module);
    return listed ? OUTCOME_OK : OUTCOME_BAD_INPUT;
}
