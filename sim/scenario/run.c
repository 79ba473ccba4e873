#include "sim/scenario/run.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/inspect/dump.h"
#include "sim/scenario/expect.h"
#include "sim/scenario/failure.h"
#include "vmtests/qemu/qemu.h"

enum {
    GUEST_MEMORY = 512 << 20,
    MAX_LOADER_SIZE = 1 << 20,
    /* QEMU's default limit is the time that it takes, slowly, for the instruction budget. */
    QEMU_START_SECONDS = 10,
    QEMU_INSTRUCTIONS_PER_SECOND = 200000000,
};

struct run {
    const struct scenario *scenario;
    struct compilation compilation;
    GBytes *loader;
    GPtrArray *boot_modules;
    char *limit;

    struct machine *machine;
    struct machine_state state;
    struct evidence evidence; /* once it has stopped */
    struct recorder recorder;
    struct listener listener;
    struct run_result result;
};

/* ---- The outcome ---- */

static void find_outcome(struct run *run, enum machine_status status)
{
    const struct listener *listener = &run->listener;
    const bool has_finished = listener->has_ended && listener->last_type == NOTICE_FINISHED;
    struct run_result *result = &run->result;

    run->evidence = (struct evidence){
        .system = &run->compilation.system,
        .machine = run->machine,
        .state = &run->state,
        .status = status,
        .notice = listener->has_ended && !has_finished ? &listener->last_notice.stopped : NULL,
        .limit = run->limit,
        .recent = run->recorder.recent,
    };
    if (has_finished) {
        if (listener->last_notice.finished.outcome != PLAN_DONE) {
            result->outcome = OUTCOME_FAILED;
            result->cause = failure_explain(listener, &listener->last_notice.finished);
        }
    } else if (!listener->has_ended && status == MACHINE_RUNNING) {
        result->outcome = OUTCOME_INTERRUPTED;
        result->cause = g_strdup("The run was interrupted.");
    } else {
        result->postmortem = postmortem_create(&run->evidence);
        result->outcome = result->postmortem->outcome;
        result->cause = g_strdup(result->postmortem->cause);
    }
}

static void conclude(struct run *run, enum machine_status status)
{
    struct run_result *result = &run->result;
    const size_t visits = run->listener.visits->len;

    result->written = run->recorder.written;
    result->dropped = MIN(run->recorder.dropped, INT64_MAX);
    result->failed_allocations = run->listener.failed_allocations;
    find_outcome(run, status);
    if (result->outcome != OUTCOME_OK && run->scenario->path && visits != 0) {
        result->last_step =
            failure_locate(&run->listener, listener_visit(&run->listener, visits - 1)->step);
    }
    char *unexpected = expect_check(&run->listener, result);
    if (unexpected) {
        g_free(result->cause);
        result->cause = unexpected;
        result->outcome = OUTCOME_FAILED;
    }
    result->has_passed = !unexpected && result->outcome == run->scenario->expect.outcome;
}

enum architecture run_arch(const struct run *run)
{
    return system_arch(&run->compilation.system);
}

/* The members that a trace starts with. */
static json_t *describe_machine(const struct run *run)
{
    const struct scenario *scenario = run->scenario;

    return json_pack("{ss ss si sI}", "arch", arch_name(run_arch(run)), "machine",
                     scenario->machine == MACHINE_QEMU ? "qemu" : "sim", "cpus",
                     (int)scenario->cpu_count, "seed", (json_int_t)scenario->seed);
}

/* The members that it ends with. */
static json_t *describe_outcome(const struct run *run)
{
    const struct run_result *result = &run->result;

    return json_pack("{ss ss* sI s{sI sI}}", "outcome", outcome_name(result->outcome), "cause",
                     result->cause, "instructions", (json_int_t)run->machine->instructions,
                     "events", "written", (json_int_t)result->written, "dropped",
                     (json_int_t)result->dropped);
}

json_t *run_report(const struct run *run)
{
    json_t *report = describe_outcome(run);

    json_object_update_new(report, describe_machine(run));
    json_object_update_new(report, json_pack("{sb ss* s[]}", "passed", run->result.has_passed,
                                             "step", run->result.last_step, "faults"));
    if (scenario_fails_allocations(run->scenario)) {
        json_object_set_new(report, "failed_allocations",
                            json_integer((json_int_t)run->result.failed_allocations));
    }
    if (run->result.postmortem) {
        postmortem_add_to_report(run->result.postmortem, report);
    }
    return report;
}

bool run_write_dump(const struct run *run, const char *path, GError **error)
{
    return dump_write(path, &run->evidence, run->result.postmortem, error);
}

const struct run_result *run_result(const struct run *run)
{
    return &run->result;
}

/* ---- Running ---- */

static bool start_machine(struct run *run, GError **error)
{
    const struct scenario *scenario = run->scenario;
    g_autofree char *command_line = g_strdup_printf("cpus=%u", scenario->cpu_count);
    const uint64_t seconds =
        scenario->max_seconds
            ?: QEMU_START_SECONDS + scenario->max_instructions / QEMU_INSTRUCTIONS_PER_SECOND;
    const struct machine_config config = {
        .cpu_count = scenario->cpu_count,
        .memory_size = GUEST_MEMORY,
        .image = run->loader,
        .modules = run->boot_modules,
        .command_line = command_line,
        .max_instructions = scenario->max_instructions,
        .max_seconds = seconds,
        .consoles = {CONSOLE_PORT, NOTICE_PORT},
        .on_console = listener_hear,
        .context = &run->listener,
    };

    if (scenario->machine == MACHINE_QEMU) {
        run->limit = g_strdup_printf("the limit of %" PRIu64 " second%s", seconds, plural(seconds));
        run->machine = qemu_create(&config, error);
    } else {
        run->limit =
            g_strdup_printf("the budget of %" PRIu64 " instructions", scenario->max_instructions);
        run->machine = simulator_create(&config, error);
    }
    run->listener.machine = run->machine;
    return run->machine != NULL;
}

static bool run_machine(struct run *run, const volatile sig_atomic_t *interrupted, GError **error)
{
    struct machine *machine = run->machine;
    enum machine_status status = MACHINE_RUNNING;

    while (status == MACHINE_RUNNING && !run->listener.has_ended && !*interrupted) {
        status = machine->operations->run(machine, error);
        fflush(run->listener.console);
        recorder_drain(&run->recorder, machine);
        if (status == MACHINE_BROKEN ||
            (run->recorder.writer && !trace_writer_check(run->recorder.writer, error))) {
            return false;
        }
    }
    if (!machine->operations->stop(machine, &run->state, error)) {
        return false;
    }
    fflush(run->listener.console);
    recorder_finish(&run->recorder, machine, &run->state.memory);
    conclude(run, status);
    return true;
}

bool run_execute(struct run *run, const char *trace_path, FILE *console,
                 const volatile sig_atomic_t *interrupted, GError **error)
{
    g_autoptr(json_t) info = describe_machine(run);
    struct recorder *recorder = &run->recorder;

    run->listener.console = console;
    if (!start_machine(run, error)) {
        return false;
    }
    recorder->writer = trace_path ? trace_writer_create(trace_path, info, error) : NULL;
    if (trace_path && !recorder->writer) {
        return false;
    }
    recorder_write_probes(recorder);
    recorder_write_module(recorder, system_module(recorder->system, 0));

    const bool ran = run_machine(run, interrupted, error);
    g_autoptr(json_t) end = ran ? describe_outcome(run) : NULL;
    const bool saved = !recorder->writer || trace_writer_finish(g_steal_pointer(&recorder->writer),
                                                                end, ran ? error : NULL);
    return ran && saved;
}

static bool read_inputs(struct run *run, const char *guest_folder, GError **error)
{
    const struct system *system = &run->compilation.system;

    if (!compilation_init(&run->compilation, run->scenario, guest_folder, error)) {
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
    run->recorder.system = system;
    run->recorder.counts = g_malloc0_n(system->probes->len, sizeof(*run->recorder.counts));
    run->loader = file_read(loader_path, MAX_LOADER_SIZE, "the boot loader", error);
    return run->loader != NULL;
}

struct run *run_prepare(const struct scenario *scenario, const char *guest_folder, GError **error)
{
    struct run *run = g_new0(struct run, 1);

    run->scenario = scenario;
    run->boot_modules = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    listener_init(&run->listener, &run->compilation, &run->recorder);
    if (!read_inputs(run, guest_folder, error)) {
        run_free(run);
        return NULL;
    }
    return run;
}

void run_free(struct run *run)
{
    g_clear_pointer(&run->result.postmortem, postmortem_free);
    g_free(run->result.last_step);
    g_free(run->result.cause);
    if (run->machine) {
        run->machine->operations->destroy(run->machine);
    }
    listener_clear(&run->listener);
    g_free(run->recorder.counts);
    g_free(run->limit);
    g_ptr_array_unref(run->boot_modules);
    g_bytes_unref(run->loader);
    compilation_clear(&run->compilation);
    g_free(run);
}
