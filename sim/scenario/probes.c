/* From probe specs to patch sites. */
#include "cores/patch/plan.h"
#include "cores/probe/fbt.h"
#include "sim/base/probe_spec.h"
#include "sim/base/text.h"
#include "sim/inspect/functions.h"
#include "sim/scenario/scenario.h"

enum {
    NEAR_NAME_COUNT = 5
};

/* How one spec has fared. */
struct tally {
    const struct probe_spec *spec;
    bool matched_module;
    size_t armed;
    size_t skipped;
    char *first_refusal;
};

/* Returns NULL, or why the function cannot be probed. */
static const char *plan_site(struct module *module, const struct function *function,
                             struct patch_site *site)
{
    const struct pe_section *section = pe_image_section(&module->pe, function->rva);

    const struct flow flow = function_flow(function, &module->pe, 0);

    if (function->kind == FUNCTION_TRAP_HANDLER || flow.has_iret) {
        return "the CPU enters it, so it has no return address";
    }
    if (module->role == MODULE_KERNEL && pe_section_name_starts(section, ".trap")) {
        return "it is not entered by a call, or depends on its return address";
    }
    if (module_functions(module)->reads_idt && flow.jumps_through_pointer && !flow.has_ret) {
        return "it only passes control on, in a driver that reads the IDT, so it may be an "
               "interrupt hook";
    }
    if (function->kind == FUNCTION_FRAGMENT) {
        return "it is a place inside another function";
    }
    if (function->kind == FUNCTION_UNDECODABLE) {
        return "its bytes do not look like code";
    }
    /* A driver is patched before its first instruction runs. The kernel is running already. */
    const struct patch_planner planner = {
        .image = module->pe.data + section->rva,
        .marks = module_functions(module)->marks + section->rva,
        .size = pe_section_size(section),
        .may_be_running = module->role == MODULE_KERNEL,
    };
    const enum patch_status status = patch_plan(&planner, function->rva - section->rva, site);

    site->function = function->rva;
    return status == PATCH_OK ? NULL : patch_status_text(status);
}

static bool covers_module(const struct probe_spec *spec, const struct module *module)
{
    return module->role != MODULE_TRACER && probe_spec_matches(spec->module, module->name);
}

static const char *matching_name(const struct probe_spec *spec, const struct function *function)
{
    for (size_t i = 0; i < function->names->len; i++) {
        if (probe_spec_matches(spec->function, function->names->pdata[i])) {
            return function->names->pdata[i];
        }
    }
    return NULL;
}

/* Several specs may want one function. It gets one probe, with the events of them all. */
static void select_function(struct system *system, struct module *module,
                            const struct function *function, const GPtrArray *tallies)
{
    struct probe probe = {.module = module};
    const char *refusal = NULL;

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];
        const char *name = matching_name(tally->spec, function);

        if (!name) {
            continue;
        }
        if (!probe.function) {
            probe.function = name;
            refusal = plan_site(module, function, &probe.site);
        }
        probe.events |= (tally->spec->wants_entry ? FBT_ENTRY : 0U) |
                        (tally->spec->wants_return ? FBT_RETURN : 0U);
        tally->armed += !refusal;
        if (refusal && tally->skipped++ == 0) {
            tally->first_refusal =
                g_strdup_printf("%s!%s cannot be probed: %s", module->name, name, refusal);
        }
    }
    if (probe.function && !refusal) {
        g_array_append_val(system->probes, probe);
    }
}

static void select_in_module(struct system *system, struct module *module, const GArray *tallies)
{
    g_autoptr(GPtrArray) interested = g_ptr_array_new();

    for (size_t i = 0; i < tallies->len; i++) {
        struct tally *tally = &g_array_index(tallies, struct tally, i);

        if (covers_module(tally->spec, module)) {
            tally->matched_module = true;
            g_ptr_array_add(interested, tally);
        }
    }
    for (size_t i = 0; interested->len != 0 && i < module_functions(module)->functions->len; i++) {
        select_function(system, module, module_functions(module)->functions->pdata[i], interested);
    }
}

struct ranked_name {
    const char *name;
    unsigned distance;
};

static int by_distance(const void *left, const void *right)
{
    return (int)((const struct ranked_name *)left)->distance -
           (int)((const struct ranked_name *)right)->distance;
}

static char *list_near_names(const char *pattern, const GPtrArray *names)
{
    g_autoptr(GArray) ranked = g_array_new(FALSE, FALSE, sizeof(struct ranked_name));
    GString *list = g_string_new(NULL);

    for (size_t i = 0; i < names->len; i++) {
        const struct ranked_name entry = {names->pdata[i], text_distance(pattern, names->pdata[i])};
        g_array_append_val(ranked, entry);
    }
    g_array_sort(ranked, by_distance);
    for (size_t i = 0; i < MIN(ranked->len, NEAR_NAME_COUNT); i++) {
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               g_array_index(ranked, struct ranked_name, i).name);
    }
    return g_string_free(list, FALSE);
}

static char *list_near_modules(const struct system *system, const struct probe_spec *spec)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < system->modules->len; i++) {
        if (system_module(system, i)->role != MODULE_TRACER) {
            g_ptr_array_add(names, system_module(system, i)->name);
        }
    }
    return list_near_names(spec->module, names);
}

static char *list_near_functions(const struct system *system, const struct probe_spec *spec)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);

        if (!covers_module(spec, module)) {
            continue;
        }
        const GPtrArray *functions = module_functions(module)->functions;
        for (size_t j = 0; j < functions->len; j++) {
            const struct function *function = functions->pdata[j];
            g_ptr_array_extend(names, function->names, NULL, NULL);
        }
    }
    return list_near_names(spec->function, names);
}

static bool check_tally(const struct system *system, const struct tally *tally, GError **error)
{
    const struct probe_spec *spec = tally->spec;

    if (!tally->matched_module) {
        g_autofree char *near = list_near_modules(system, spec);
        return refuse(error, "probe '%s' matches no module that can be probed; near names: %s",
                      spec->text, near);
    }
    if (tally->armed == 0 && tally->skipped == 0) {
        g_autofree char *near = list_near_functions(system, spec);
        return refuse(error, "probe '%s' matches no function; near names: %s", spec->text, near);
    }
    if (tally->armed == 0 || (tally->skipped != 0 && !probe_spec_is_glob(spec->function))) {
        return refuse(error, "probe '%s': %s", spec->text, tally->first_refusal);
    }
    if (tally->skipped != 0) {
        warn("probe '%s': skipped %zu of %zu functions; %s%s", spec->text, tally->skipped,
             tally->armed + tally->skipped, tally->skipped > 1 ? "for one, " : "",
             tally->first_refusal);
    }
    return true;
}

static void clear_tally(void *data)
{
    const struct tally *tally = data;

    g_free(tally->first_refusal);
}

bool scenario_select_probes(const struct scenario *scenario, struct system *system, GError **error)
{
    g_autoptr(GPtrArray) specs = probe_spec_parse_all(scenario->probes, error);
    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));

    if (!specs) {
        return false;
    }
    g_array_set_clear_func(tallies, clear_tally);
    for (size_t i = 0; i < specs->len; i++) {
        const struct probe_spec *spec = specs->pdata[i];

        if (!probe_spec_matches(spec->provider, "fbt")) {
            return refuse(error, "probe '%s': ntsim has no provider '%s'; it has fbt", spec->text,
                          spec->provider);
        }
        const struct tally tally = {.spec = spec};
        g_array_append_val(tallies, tally);
    }
    for (size_t i = 0; i < system->modules->len; i++) {
        select_in_module(system, system_module(system, i), tallies);
    }
    for (size_t i = 0; i < tallies->len; i++) {
        if (!check_tally(system, &g_array_index(tallies, struct tally, i), error)) {
            return false;
        }
    }
    if (system->probes->len > TRACER_MAX_PROBES) {
        return refuse(error,
                      "the probes match %u functions, and the limit is %d; use narrower globs",
                      system->probes->len, TRACER_MAX_PROBES);
    }
    return true;
}
