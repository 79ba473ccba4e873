#include "sim/scenario/compile.h"

static void clear_match(void *match)
{
    g_array_unref(((struct probe_match *)match)->numbers);
}

bool compilation_init(struct compilation *compilation, const struct scenario *scenario,
                      const char *guest_folder, GError **error)
{
    *compilation = (struct compilation){
        .scenario = scenario,
        .matches = g_array_new(FALSE, FALSE, sizeof(struct probe_match)),
        .plan = g_byte_array_new(),
        .steps = g_array_new(FALSE, FALSE, sizeof(struct compiled_step)),
    };
    g_array_set_clear_func(compilation->matches, clear_match);
    system_init(&compilation->system);
    if (!compilation_open_modules(compilation, guest_folder, error) ||
        !compilation_select_probes(compilation, error)) {
        return false;
    }
    compilation_write_plan(compilation);
    return true;
}

void compilation_clear(struct compilation *compilation)
{
    g_array_unref(compilation->steps);
    g_byte_array_unref(compilation->plan);
    g_free(compilation->file_events);
    g_array_unref(compilation->matches);
    system_clear(&compilation->system);
}

bool scenario_makes_requests(const struct scenario *scenario)
{
    for (size_t i = 0; i < scenario->steps->len; i++) {
        const struct step *step = scenario->steps->pdata[i];

        if (plan_is_request(step->head.operation)) {
            return true;
        }
    }
    return false;
}
