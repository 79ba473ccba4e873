#include "sim/scenario/compile.h"

static void clear_match(void *match)
{
    g_array_unref(((struct probe_match *)match)->numbers);
}

/* Only its headers tell that an image is a DLL. */
static bool check_roles(const struct compilation *compilation, GError **error)
{
    const struct scenario *scenario = compilation->scenario;

    for (size_t i = 0; i < scenario->steps->len; i++) {
        const struct step *step = scenario->steps->pdata[i];
        const enum plan_operation operation = step->head.operation;

        if (operation != PLAN_LOAD && operation != PLAN_UNLOAD && operation != PLAN_RUN) {
            continue;
        }
        const struct module *module = compilation_module(compilation, step->head.operands.file);

        if (module->role == MODULE_KERNEL_DLL || module->role == MODULE_USER_DLL) {
            set_error(error, "%s is a DLL, which comes and goes with what imports from it",
                      module->path);
            return scenario_blame(scenario, step->line, error);
        }
    }
    return true;
}

/* Only the options, with the file, tell that a run has no probes. */
static bool check_tracer(const struct scenario *scenario, GError **error)
{
    const struct step *unload = scenario_find_step(scenario, PLAN_UNLOAD_TRACER);

    if (unload && !scenario_needs_tracer(scenario)) {
        set_error(error, "there is no tracer to unload, since the run has no probes");
        return scenario_blame(scenario, unload->line, error);
    }
    return true;
}

static bool check_machine(const struct scenario *scenario, GError **error)
{
    if (scenario->machine == MACHINE_QEMU && (scenario->traces_cpus || scenario->pt_line != 0)) {
        set_error(error, "only the simulator has Intel PT; use --machine sim");
        return scenario_blame(scenario, scenario->pt_line, error);
    }
    return true;
}

bool compilation_init(struct compilation *compilation, const struct scenario *scenario,
                      const char *guest_folder, GError **error)
{
    *compilation = (struct compilation){
        .scenario = scenario,
        .matches = g_array_new(FALSE, FALSE, sizeof(struct probe_match)),
        .is_live = g_array_new(FALSE, FALSE, sizeof(bool)),
        .gateways = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .plan = g_byte_array_new(),
        .steps = g_array_new(FALSE, FALSE, sizeof(struct compiled_step)),
    };
    g_array_set_clear_func(compilation->matches, clear_match);
    system_init(&compilation->system);
    if (!check_tracer(scenario, error) || !check_machine(scenario, error) ||
        !compilation_open_modules(compilation, guest_folder, error) ||
        !check_roles(compilation, error) || !compilation_find_extension(compilation, error) ||
        !compilation_select_probes(compilation, error)) {
        return false;
    }
    return compilation_offer_tracer(compilation, error) &&
           compilation_write_plan(compilation, error);
}

void compilation_clear(struct compilation *compilation)
{
    g_array_unref(compilation->steps);
    g_byte_array_unref(compilation->plan);
    g_hash_table_unref(compilation->gateways);
    g_array_unref(compilation->is_live);
    g_free(compilation->why_no_tracing);
    g_free(compilation->file_events);
    g_array_unref(compilation->matches);
    system_clear(&compilation->system);
}
