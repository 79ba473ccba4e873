#include "sim/base/file.h"
#include "sim/machine/simulator.h"
#include "sim/scenario/debugged.h"
#include "sim/scenario/disks.h"
#include "sim/scenario/run_state.h"
#include "sim/scenario/windows.h"

enum {
    MAX_LOADER_SIZE = 1 << 20
};

/* ---- Starting ---- */

char *run_why_skipped(const struct run *run)
{
    return scenario_is_for_windows(run->scenario) ? windows_why_skipped(&run->compilation) : NULL;
}

bool run_prepare_machine(struct run *run, const volatile sig_atomic_t *interrupted, GError **error)
{
    if (run->vm) {
        run->vm_snapshot =
            vm_snapshot_obtain(run->vm, run->scenario->cpu_count, interrupted, error);
    }
    return !run->vm || run->vm_snapshot;
}

bool run_start(struct run *run, const char *trace_path, FILE *console, GError **error)
{
    g_autoptr(json_t) info = run_describe_machine(run);
    struct recorder *recorder = &run->recorder;

    if (!run_start_machine(run, error)) {
        return false;
    }
    run->listener.console = console;
    run->listener.machine = run->machine;
    recorder->ram = &run->machine->ram;
    recorder->writer = trace_path ? trace_writer_create(trace_path, info, error) : NULL;
    if (trace_path && !recorder->writer) {
        return false;
    }
    recorder_write_beginning(recorder);
    if (run->scenario->machine == MACHINE_SIMULATOR) {
        pt_recorder_start(&run->pt_recorder, run->machine, recorder->writer);
    }
    return true;
}

/* ---- Running ---- */

bool run_awaits_seed(const struct run *run)
{
    return run->listener.so_far.has_reached_seed && !run->is_seeded &&
           run->scenario->machine == MACHINE_SIMULATOR;
}

void run_set_seed(struct run *run, uint64_t seed)
{
    run->seed = seed;
}

void run_set_live_dump(struct run *run, const char *path)
{
    run->listener.live_dump_path = path;
}

void run_allow_write_back(struct run *run)
{
    for (size_t i = 0; i < run->scenario->disk_count; i++) {
        run->disks[i].is_written = run->scenario->disks[i].is_written;
    }
}

/* The guest has announced the step that takes the seed, and has not yet read it. */
static void sow(struct run *run)
{
    const struct compilation *compilation = &run->compilation;

    if (scenario_fails_allocations(run->scenario)) {
        ram_write(&run->machine->ram,
                  compilation->system.kernel.plan +
                      compilation_step(compilation, compilation->first_seeded_step)->offset +
                      offsetof(struct plan_step, operands.failures.seed),
                  &run->seed, sizeof(run->seed));
    }
    simulator_seed(run->machine, run->seed, run->scenario->disturbances);
    run->is_seeded = true;
}

bool run_is_over(const struct run *run)
{
    return run->status != MACHINE_RUNNING || run->listener.so_far.has_ended;
}

static void flush_console(const struct run *run)
{
    if (run->listener.console) {
        fflush(run->listener.console);
    }
}

static bool poll_debugger(struct run *run, GError **error)
{
    if (!kd_session_poll(run->debugger, error)) {
        return false;
    }
    if (run->debugger->has_bugcheck) {
        listener_hear_notice(&run->listener, NOTICE_STOPPED,
                             &(union notice_body){.stopped = debugged_bugcheck(run->debugger)});
    }
    return true;
}

bool run_advance(struct run *run, GError **error)
{
    struct trace_writer *writer = run->recorder.writer;

    if (run_awaits_seed(run)) {
        sow(run);
    }
    if (run->scenario->traces_cpus && run_system(run)->kernel.thread_list != 0) {
        pt_recorder_trace_cpus(&run->pt_recorder);
    }
    run->status = run->machine->operations->run(run->machine, error);
    if (run->debugger && run->status != MACHINE_BROKEN && !poll_debugger(run, error)) {
        return false;
    }
    flush_console(run);
    if (run->status != MACHINE_ABANDONED) {
        recorder_drain(&run->recorder, run->machine);
        pt_recorder_drain(&run->pt_recorder, false);
    }
    return run->status != MACHINE_BROKEN && (!writer || trace_writer_check(writer, error));
}

bool run_conclude(struct run *run, GError **error)
{
    if (!run->machine->operations->stop(run->machine, &run->state, error)) {
        return false;
    }
    flush_console(run);
    recorder_finish(&run->recorder, run->machine, &run->state.memory);
    if (run->status != MACHINE_ABANDONED) {
        pt_recorder_drain(&run->pt_recorder, true);
    }
    if (run->scenario->machine == MACHINE_VM) {
        debugged_add_modules(&run->compilation.system, run->debugger, &run->state,
                             run->debugger->bugcheck.cpu % run->machine->cpu_count);
    }
    run_find_result(run);
    return true;
}

bool run_to_end(struct run *run, const volatile sig_atomic_t *interrupted, GError **error)
{
    while (!run_is_over(run) && !*interrupted) {
        if (!run_advance(run, error)) {
            return false;
        }
    }
    return run_conclude(run, error);
}

bool run_close_trace(struct run *run, GError **error)
{
    g_autoptr(json_t) end = run_describe_outcome(run);

    if (run->recorder.writer && run->result.postmortem) {
        json_object_set_new(end, "postmortem",
                            json_take_string(run_postmortem_text(run->result.postmortem)));
    }
    run->pt_recorder.writer = NULL;
    return !run->recorder.writer ||
           trace_writer_finish(g_steal_pointer(&run->recorder.writer), end, error);
}

bool run_execute(struct run *run, const char *trace_path, FILE *console,
                 const volatile sig_atomic_t *interrupted, GError **error)
{
    return run_prepare_machine(run, interrupted, error) &&
           run_start(run, trace_path, console, error) && run_to_end(run, interrupted, error) &&
           run_close_trace(run, error);
}

/* ---- Preparing ---- */

enum architecture run_arch(const struct run *run)
{
    return system_arch(&run->compilation.system);
}

enum machine_status run_status(const struct run *run)
{
    return run->status;
}

const struct scenario *run_scenario(const struct run *run)
{
    return run->scenario;
}

struct machine *run_machine(const struct run *run)
{
    return run->machine;
}

const struct system *run_system(const struct run *run)
{
    return &run->compilation.system;
}

char **run_inputs(const struct run *run)
{
    g_auto(GStrv) own = scenario_inputs(run->scenario);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

    g_strv_builder_addv(paths, (const char **)own);
    if (run->vm) {
        g_strv_builder_addv(paths, (const char **)run->vm->files);
    }
    return g_strv_builder_end(paths);
}

static bool open_vm(struct run *run, GError **error)
{
    if (run->scenario->machine != MACHINE_VM) {
        return true;
    }
    run->vm = vm_open(&run->scenario->vm, error);
    return run->vm != NULL;
}

static bool read_inputs(struct run *run, const char *guest_folder, GError **error)
{
    const struct system *system = &run->compilation.system;

    if (!compilation_init(&run->compilation, run->scenario, guest_folder, error) ||
        !disks_open(run->scenario, run->disks, error) || !open_vm(run, error)) {
        return false;
    }
    const GByteArray *plan = run->compilation.plan;
    g_autofree char *loader_path =
        g_build_filename(guest_folder, arch_name(system_arch(system)), "loader.bin", NULL);

    for (size_t i = 0; i < system->modules->len; i++) {
        g_ptr_array_add(run->boot_modules, g_bytes_ref(system_module(system, i)->file));
    }
    g_ptr_array_insert(run->boot_modules, BOOT_MODULE_PLAN,
                       g_bytes_new_static(plan->data, plan->len));
    recorder_init(&run->recorder, system);
    run->loader = file_read(loader_path, MAX_LOADER_SIZE, "the boot loader", error);
    return run->loader != NULL;
}

struct run *run_prepare(const struct scenario *scenario, const char *guest_folder, GError **error)
{
    struct run *run = g_new0(struct run, 1);

    run->scenario = scenario;
    run->seed = scenario->seed;
    run->boot_modules = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    pt_recorder_init(&run->pt_recorder, &run->compilation.system);
    listener_init(&run->listener, &run->compilation, &run->recorder, &run->pt_recorder);
    if (!read_inputs(run, guest_folder, error)) {
        run_free(run);
        return NULL;
    }
    return run;
}

void run_free(struct run *run)
{
    if (run->recorder.writer) {
        trace_writer_finish(run->recorder.writer, NULL, NULL);
    }
    run_clear_result(run);
    g_clear_pointer(&run->debugger, kd_session_free);
    if (run->machine) {
        run->machine->operations->destroy(run->machine);
    }
    g_clear_pointer(&run->vm_snapshot, vm_snapshot_free);
    g_clear_pointer(&run->vm, vm_free);
    disks_close(run->disks);
    listener_clear(&run->listener);
    pt_recorder_clear(&run->pt_recorder);
    recorder_clear(&run->recorder);
    g_free(run->limit);
    g_ptr_array_unref(run->boot_modules);
    g_bytes_unref(run->loader);
    compilation_clear(&run->compilation);
    g_free(run);
}
