#include "sim/scenario/run.h"

#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/inspect/names.h"
#include "sim/scenario/notices.h"
#include "sim/scenario/recorder.h"
#include "vmtests/qemu/qemu.h"

enum {
    GUEST_MEMORY = 512 << 20,
    MAX_LOADER_SIZE = 1 << 20,
};

struct run {
    const struct scenario *scenario;
    struct system system;
    GBytes *loader;
    GPtrArray *boot_modules;
    GArray *steps;
    char *limit;

    struct machine *machine;
    struct machine_state state;
    struct recorder recorder;
    FILE *console;
    struct notice_decoder decoder;
    GString *missing_imports; /* of the image that is being loaded */
    bool has_ended;           /* with this notice: */
    enum notice_type last_type;
    union notice_body last_notice;

    struct run_result result;
};

/* ---- The kernel's notices ---- */

static struct module *module_of_file(const struct run *run, uint32_t file)
{
    return file < run->system.modules->len - 1 ? system_module(&run->system, file + 1) : NULL;
}

static void on_booted(struct run *run, const struct notice_booted *booted)
{
    if (run->system.kernel.thread_list != 0) {
        return;
    }
    run->system.kernel = *booted;
    if (run->machine->operations->seed) { /* Boot is the same for every seed. */
        run->machine->operations->seed(run->machine, run->scenario->seed);
    }
}

static void on_missing_import(struct run *run, const struct notice_import *import)
{
    const struct module *module = module_of_file(run, import->file);
    g_autofree char *name =
        module && !module->base ? module_import_name(module, import->slot) : NULL;

    if (name) {
        system_add_missing_import(&run->system, import->address, name);
        g_string_append_printf(run->missing_imports, "%s%s", run->missing_imports->len ? ", " : "",
                               name);
    }
}

static void on_loaded(struct run *run, const struct notice_image *image)
{
    struct module *module = module_of_file(run, image->file);

    if (!module || module->base != 0) {
        return;
    }
    module->base = image->base;
    recorder_write_module(&run->recorder, module);
    if (run->missing_imports->len != 0) {
        warn("%s: the run stops if it uses one of these missing imports: %s", module->path,
             run->missing_imports->str);
        g_string_truncate(run->missing_imports, 0);
    }
}

static void on_notice(struct run *run, enum notice_type type, const union notice_body *body)
{
    switch (type) {
    case NOTICE_BOOTED:
        on_booted(run, &body->booted);
        break;
    case NOTICE_MISSING_IMPORT:
        on_missing_import(run, &body->import);
        break;
    case NOTICE_LOADED:
        on_loaded(run, &body->image);
        break;
    case NOTICE_UNLOADED:
        if (module_of_file(run, body->image.file)) {
            module_of_file(run, body->image.file)->is_unloaded = true;
        }
        break;
    case NOTICE_TRACER:
        run->system.tracer = body->tracer;
        break;
    default:
        run->has_ended = type == NOTICE_FINISHED || body->stopped.reason < NOTICE_STOP_REASON_COUNT;
        run->last_type = type;
        run->last_notice = *body;
        break;
    }
}

static void on_console(void *context, uint16_t port, const uint8_t *bytes, size_t size)
{
    struct run *run = context;
    enum notice_type type;
    union notice_body body;

    if (port == CONSOLE_PORT) {
        fwrite(bytes, 1, size, run->console);
        return;
    }
    for (size_t i = 0; i < size && !run->has_ended; i++) {
        if (notice_decoder_feed(&run->decoder, bytes[i], &type, &body)) {
            fflush(run->console); /* so that a warning comes after the prints before it */
            on_notice(run, type, &body);
        }
    }
}

/* ---- The outcome ---- */

static char *explain_failure(const struct run *run, const struct plan_result *result)
{
    const struct step_summary *step =
        result->step < run->steps->len
            ? &g_array_index(run->steps, struct step_summary, result->step)
            : NULL;
    const struct tracer_state *tracer = &result->tracer;
    const bool in_arming = result->outcome == PLAN_ARMING_FAILED;
    g_autofree char *status = status_text(in_arming ? tracer->status : result->status);

    if (!step || !step->module || result->outcome == PLAN_MALFORMED) {
        return g_strdup("The guest could not read its plan.");
    }
    const char *name = step->module->file_name;
    if (in_arming && tracer->patch_status != PATCH_OK &&
        tracer->patch_status < PATCH_STATUS_COUNT &&
        tracer->failed_probe < run->system.probes->len) {
        g_autofree char *probe = probe_name(system_probe(&run->system, tracer->failed_probe));
        return g_strdup_printf("No probe was armed in %s, because of %s: %s.", name, probe,
                               patch_status_text((enum patch_status)tracer->patch_status));
    }
    if (in_arming || step->operation != PLAN_LOAD) {
        return g_strdup_printf("The tracer failed for %s with %s.", name, status);
    }
    return step->module->base != 0 ? g_strdup_printf("DriverEntry of %s returned %s.", name, status)
                                   : g_strdup_printf("%s could not be loaded: %s.", name, status);
}

static void conclude(struct run *run, enum machine_status status)
{
    struct run_result *result = &run->result;

    result->written = run->recorder.written;
    result->dropped = MIN(run->recorder.dropped, INT64_MAX);
    if (run->has_ended && run->last_type == NOTICE_FINISHED) {
        if (run->last_notice.finished.outcome != PLAN_DONE) {
            result->outcome = OUTCOME_FAILED;
            result->cause = explain_failure(run, &run->last_notice.finished);
        }
    } else if (!run->has_ended && status == MACHINE_RUNNING) {
        result->outcome = OUTCOME_INTERRUPTED;
        result->cause = g_strdup("The run was interrupted.");
    } else {
        result->postmortem = postmortem_create(&(struct evidence){
            .system = &run->system,
            .machine = run->machine,
            .state = &run->state,
            .status = status,
            .notice = run->has_ended ? &run->last_notice.stopped : NULL,
            .limit = run->limit,
            .recent = run->recorder.recent,
        });
        result->outcome = result->postmortem->outcome;
        result->cause = g_strdup(result->postmortem->cause);
    }
}

/* The members that a trace starts with. */
static json_t *describe_machine(const struct scenario *scenario)
{
    return json_pack("{ss ss si sI}", "arch", "x64", "machine",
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

    json_object_update_new(report, describe_machine(run->scenario));
    json_object_set_new(report, "faults", json_array());
    if (run->result.postmortem) {
        postmortem_add_to_report(run->result.postmortem, report);
    }
    return report;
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
    const struct machine_config config = {
        .cpu_count = scenario->cpu_count,
        .memory_size = GUEST_MEMORY,
        .image = run->loader,
        .modules = run->boot_modules,
        .command_line = command_line,
        .max_instructions = scenario->max_instructions,
        .max_seconds = scenario->max_seconds,
        .consoles = {CONSOLE_PORT, NOTICE_PORT},
        .on_console = on_console,
        .context = run,
    };

    if (scenario->machine == MACHINE_QEMU) {
        run->limit = g_strdup_printf("the limit of %" PRIu64 " second%s", scenario->max_seconds,
                                     plural(scenario->max_seconds));
        run->machine = qemu_create(&config, error);
    } else {
        run->limit =
            g_strdup_printf("the budget of %" PRIu64 " instructions", scenario->max_instructions);
        run->machine = simulator_create(&config, error);
    }
    return run->machine != NULL;
}

static bool run_machine(struct run *run, const volatile sig_atomic_t *interrupted, GError **error)
{
    struct machine *machine = run->machine;
    enum machine_status status = MACHINE_RUNNING;

    while (status == MACHINE_RUNNING && !run->has_ended && !*interrupted) {
        status = machine->operations->run(machine, error);
        fflush(run->console);
        recorder_drain(&run->recorder, machine);
        if (status == MACHINE_BROKEN ||
            (run->recorder.writer && !trace_writer_check(run->recorder.writer, error))) {
            return false;
        }
    }
    if (!machine->operations->stop(machine, &run->state, error)) {
        return false;
    }
    fflush(run->console);
    recorder_finish(&run->recorder, machine, &run->state.memory);
    conclude(run, status);
    return true;
}

bool run_execute(struct run *run, const char *trace_path, FILE *console,
                 const volatile sig_atomic_t *interrupted, GError **error)
{
    g_autoptr(json_t) info = describe_machine(run->scenario);
    struct recorder *recorder = &run->recorder;

    run->console = console;
    if (!start_machine(run, error)) {
        return false;
    }
    recorder->writer = trace_path ? trace_writer_create(trace_path, info, error) : NULL;
    if (trace_path && !recorder->writer) {
        return false;
    }
    recorder_write_probes(recorder);
    recorder_write_module(recorder, system_module(&run->system, 0));

    const bool ran = run_machine(run, interrupted, error);
    g_autoptr(json_t) end = ran ? describe_outcome(run) : NULL;
    const bool saved = !recorder->writer || trace_writer_finish(g_steal_pointer(&recorder->writer),
                                                                end, ran ? error : NULL);
    return ran && saved;
}

static bool read_inputs(struct run *run, GError **error)
{
    const struct scenario *scenario = run->scenario;
    g_autofree char *loader_path = g_build_filename(scenario->guest_folder, "loader.bin", NULL);

    run->loader = file_read(loader_path, MAX_LOADER_SIZE, "the boot loader", error);
    if (!run->loader || !scenario_open_modules(scenario, &run->system, error) ||
        !scenario_select_probes(scenario, &run->system, error)) {
        return false;
    }
    for (size_t i = 0; i < run->system.modules->len; i++) {
        g_ptr_array_add(run->boot_modules, g_bytes_ref(system_module(&run->system, i)->file));
    }
    g_ptr_array_insert(run->boot_modules, BOOT_MODULE_PLAN,
                       scenario_compile(scenario, &run->system, run->steps));
    return true;
}

struct run *run_prepare(const struct scenario *scenario, GError **error)
{
    struct run *run = g_new0(struct run, 1);

    run->scenario = scenario;
    system_init(&run->system);
    run->boot_modules = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    run->steps = g_array_new(FALSE, FALSE, sizeof(struct step_summary));
    run->missing_imports = g_string_new(NULL);
    run->recorder.system = &run->system;
    if (!read_inputs(run, error)) {
        run_free(run);
        return NULL;
    }
    return run;
}

void run_free(struct run *run)
{
    g_clear_pointer(&run->result.postmortem, postmortem_free);
    g_free(run->result.cause);
    if (run->machine) {
        run->machine->operations->destroy(run->machine);
    }
    g_string_free(run->missing_imports, TRUE);
    g_free(run->limit);
    g_array_unref(run->steps);
    g_ptr_array_unref(run->boot_modules);
    g_bytes_unref(run->loader);
    system_clear(&run->system);
    g_free(run);
}
