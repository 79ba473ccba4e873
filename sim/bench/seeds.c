/*
 * Runs a second on one core: from a snapshot, and from power-on. docs/benchmarks.md has the method.
 */
#include "sim/scenario/run.h"

#define BUILT(path) NTSIM_BUILD_DIR "/" path

enum {
    RUNS_FROM_SNAPSHOT = 2000,
    RUNS_FROM_POWER_ON = 40,
};

static const volatile sig_atomic_t never;

static bool check(const struct run *run, GError **error)
{
    return run_result(run)->has_passed || refuse(error, "a run failed: %s", run_result(run)->cause);
}

static bool run_from_power_on(const struct scenario *scenario, GError **error)
{
    bool is_sound = true;

    for (uint64_t seed = 0; is_sound && seed < RUNS_FROM_POWER_ON; seed++) {
        struct run *run = run_prepare(scenario, BUILT("guest"), error);

        if (!run) {
            return false;
        }
        run_set_seed(run, seed);
        is_sound = run_execute(run, NULL, NULL, &never, error) && check(run, error);
        run_free(run);
    }
    return is_sound;
}

/* The one boot counts too. */
static bool run_from_snapshot(const struct scenario *scenario, GError **error)
{
    struct run *run = run_prepare(scenario, BUILT("guest"), error);
    struct run_snapshot *start =
        run && run_start(run, NULL, NULL, error) ? run_save_at_seed(run, &never) : NULL;
    bool is_sound = start != NULL;

    for (uint64_t seed = 0; is_sound && seed < RUNS_FROM_SNAPSHOT; seed++) {
        run_restore(run, start);
        run_set_seed(run, seed);
        is_sound = run_to_end(run, &never, error) && check(run, error);
    }
    g_clear_pointer(&start, run_snapshot_free);
    g_clear_pointer(&run, run_free);
    return is_sound;
}

static bool print_row(const char *label, const char *path, unsigned cpus, const char *probe,
                      GError **error)
{
    struct scenario *scenario = scenario_from_files((const char *[]){path, NULL});
    g_autoptr(GTimer) timer = g_timer_new();

    scenario->cpu_count = cpus;
    if (probe) {
        scenario_add_probe(scenario, probe, PROBE_FROM_OPTION, 0);
    }
    bool is_sound = run_from_power_on(scenario, error);
    const double cold = (double)RUNS_FROM_POWER_ON / g_timer_elapsed(timer, NULL);

    g_timer_start(timer);
    is_sound = is_sound && run_from_snapshot(scenario, error);

    const double warm = (double)RUNS_FROM_SNAPSHOT / g_timer_elapsed(timer, NULL);

    if (is_sound) {
        printf("%-32s %9.0f %9.1f %6.0f\n", label, warm, cold, warm / cold);
    }
    scenario_free(scenario);
    return is_sound;
}

int main(void)
{
    g_autoptr(GError) error = NULL;

    printf("%-32s %9s %9s %6s\n", "Runs a second", "snapshot", "power-on", "ratio");
    if (print_row("demo.sys, x64", BUILT("fixtures/demo.sys"), 1, NULL, &error) &&
        print_row("demo.sys, x86", BUILT("fixtures/x86/demo.sys"), 1, NULL, &error) &&
        print_row("demo.sys, x64, 4 CPUs, traced", BUILT("fixtures/demo.sys"), 4, "fbt:demo:*",
                  &error)) {
        return 0;
    }
    warn("%s", error ? error->message : "the run ended before a seed could count");
    return 1;
}
