/* Snapshots of a run: the machine, and all that the host has heard from it. */
#include "sim/machine/simulator.h"
#include "sim/scenario/run_state.h"

struct run_snapshot {
    struct simulator_snapshot *machine;
    bool is_seeded;
    struct system system;
    struct module *modules; /* for where they are loaded */

    /* Of what only grows, it has the lengths. */
    struct hearing hearing;
    size_t printed;
    guint visits;

    struct recording recording;
    struct pt_recording pt_recording;
    void *counts;
};

static size_t size_of_counts(const struct run *run)
{
    return run->compilation.system.probes->len * sizeof(*run->recorder.counts);
}

struct run_snapshot *run_save(struct run *run)
{
    const struct system *system = &run->compilation.system;
    struct simulator_snapshot *machine = simulator_save(run->machine);

    if (!machine) {
        return NULL;
    }
    const struct run_snapshot snapshot = {
        .machine = machine,
        .is_seeded = run->is_seeded,
        .system = *system,
        .modules = g_new(struct module, system->modules->len),
        .hearing = run->listener.so_far,
        .printed = run->listener.printed->len,
        .visits = run->listener.visits->len,
        .recording = run->recorder.so_far,
        .pt_recording = run->pt_recorder.so_far,
        .counts = g_memdup2(run->recorder.counts, size_of_counts(run)),
    };

    for (size_t i = 0; i < system->modules->len; i++) {
        snapshot.modules[i] = *system_module(system, i);
    }
    return g_memdup2(&snapshot, sizeof(snapshot));
}

/* No driver of the user's has run by then, to set a breakpoint. */
struct run_snapshot *run_save_at_seed(struct run *run, const volatile sig_atomic_t *interrupted)
{
    while (!run_is_over(run) && !*interrupted) {
        if (run_awaits_seed(run)) {
            return run_save(run);
        }
        run_advance(run, NULL);
    }
    return NULL;
}

void run_restore(struct run *run, const struct run_snapshot *snapshot)
{
    struct system *system = &run->compilation.system;

    run_clear_result(run);
    simulator_restore(run->machine, snapshot->machine);
    run->status = MACHINE_RUNNING;
    run->is_seeded = snapshot->is_seeded;
    *system = snapshot->system;
    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);

        module->base = snapshot->modules[i].base;
        module->load_order = snapshot->modules[i].load_order;
        module->is_unloaded = snapshot->modules[i].is_unloaded;
    }
    run->listener.so_far = snapshot->hearing;
    g_string_truncate(run->listener.printed, snapshot->printed);
    g_array_set_size(run->listener.visits, snapshot->visits);
    run->recorder.so_far = snapshot->recording;
    pt_recorder_restore(&run->pt_recorder, &snapshot->pt_recording);
    if (snapshot->counts) {
        memcpy(run->recorder.counts, snapshot->counts, size_of_counts(run));
    }
}

void run_snapshot_free(struct run_snapshot *snapshot)
{
    g_free(snapshot->counts);
    g_free(snapshot->modules);
    simulator_snapshot_free(snapshot->machine);
    g_free(snapshot);
}
