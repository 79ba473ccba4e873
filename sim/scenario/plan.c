/* Writing the plan: the scenario's steps, between those that every run has. */
#include "sim/scenario/writer.h"

#define SYSTEM_FOLDER "\\Windows\\System32\\"

/* ---- Drivers and programs ---- */

static bool step_is_about(const struct step *step, uint32_t file)
{
    if (step->head.operation == PLAN_PLUG || step->head.operation == PLAN_UNPLUG) {
        return step->head.operands.plug.device == file;
    }
    if (step->head.operation != PLAN_ADD_DEVICE) {
        return step->head.operands.file == file;
    }
    size_t size;
    const uint32_t *files = g_bytes_get_data(step->parts[PLAN_INPUT], &size);

    for (size_t i = 0; i < size / sizeof(*files); i++) {
        if (files[i] == file) {
            return true;
        }
    }
    return false;
}

/* The index of the first of the scenario's steps that does this with the file, or SIZE_MAX. */
static size_t find_step(const struct writer *writer, enum plan_operation operation, uint32_t file)
{
    const GPtrArray *steps = writer->out->scenario->steps;

    for (size_t i = 0; i < steps->len; i++) {
        const struct step *step = steps->pdata[i];

        if (step->head.operation == operation && step_is_about(step, file)) {
            return i;
        }
    }
    return SIZE_MAX;
}

static bool loads_at_start(const struct writer *writer, uint32_t file)
{
    return writer_module(writer, file)->role == MODULE_DRIVER &&
           find_step(writer, PLAN_UNLOAD, file) <= find_step(writer, PLAN_LOAD, file);
}

static bool is_plugin_from_start(const struct writer *writer, uint32_t file)
{
    return writer_module(writer, file)->role == MODULE_PLUGIN &&
           find_step(writer, PLAN_UNLOAD_PLUGIN, file) <= find_step(writer, PLAN_LOAD_PLUGIN, file);
}

static void write_own_plugin_step(const struct writer *writer, enum plan_operation operation,
                                  uint32_t file)
{
    const struct step step = plain_step(operation, OPERANDS(file, file), 0);

    write_plugin_step(writer, &step, NULL);
}

/* `source` is NULL for a load that no step asks for. */
static void write_load(const struct writer *writer, uint32_t file, const struct step *source)
{
    const struct module *module = writer_module(writer, file);
    const union plan_operands operands = OPERANDS(file, file);
    const struct step load = source ? *source : plain_step(PLAN_LOAD, operands, 0);

    write_with_part(writer, load, PLAN_NAME, guest_path("", module), module, source);
    if (!step_may_succeed(&load)) {
        return;
    }
    g_array_append_val(writer->loaded_files, file);
    if (find_step(writer, PLAN_ADD_DEVICE, file) == SIZE_MAX) {
        write_with_part(writer, plain_step(PLAN_ADD_DEVICE, operands, PLAN_OPTIONAL), PLAN_INPUT,
                        g_bytes_new(&file, sizeof(file)), module, source);
    }
}

/* A DriverEntry that is expected to fail is traced too, and its image goes again. */
static void write_load_step(const struct writer *writer, const struct step *step)
{
    struct module *module = writer_module(writer, step->head.operands.file);
    const bool was_loaded = writer_is_resident(writer, module);

    write_arming(writer, module);
    write_load(writer, step->head.operands.file, step);
    if (!was_loaded && !step_may_succeed(step)) {
        writer_note_unload(writer, module);
    }
}

static void write_program(const struct writer *writer, const struct step *step,
                          const struct step *source)
{
    const struct module *module = writer_module(writer, step->head.operands.file);

    write_with_part(writer, *step, PLAN_NAME, guest_path("\\??\\C:" SYSTEM_FOLDER, module), module,
                    source);
}

static uint32_t find_file(const struct writer *writer, const char *file_name)
{
    uint32_t file = writer_file_count(writer) - 1;

    while (strcmp(writer_module(writer, file)->file_name, file_name) != 0) {
        file--;
    }
    return file;
}

static void write_scenario_step(struct writer *writer, const struct step *step)
{
    const uint32_t file = step->head.operands.file;

    if (plan_is_request(step->head.operation) && !writer->has_controller) {
        const union plan_operands operands =
            OPERANDS(file, find_file(writer, CONTROLLER_FILE_NAME));
        const struct step begin = plain_step(PLAN_BEGIN_REQUESTS, operands, 0);

        write_program(writer, &begin, NULL);
        writer->has_controller = true;
    }
    switch (step->head.operation) {
    case PLAN_LOAD:
        write_load_step(writer, step);
        break;
    case PLAN_UNLOAD:
        if (step_may_succeed(step)) {
            writer_note_unload(writer, writer_module(writer, file));
        }
        write_step(writer, step, writer_module(writer, file), step);
        break;
    case PLAN_RUN:
        write_program(writer, step, step);
        break;
    case PLAN_SET_EVENTS:
        write_probe_switch(writer, step);
        break;
    case PLAN_REMOVE_PROBES:
        write_probe_removal(writer, step);
        break;
    case PLAN_UNLOAD_TRACER:
        write_tracer_unload(writer, step);
        break;
    case PLAN_LOAD_PLUGIN:
    case PLAN_UNLOAD_PLUGIN:
        write_plugin_step(writer, step, step);
        break;
    default:
        write_step(writer, step, NULL, step);
        break;
    }
}

/* ---- Loops ---- */

static size_t write_loop(struct writer *writer, size_t index);

/* Writes the steps from `index` to the end of their list, and returns where that is. */
static size_t write_list(struct writer *writer, size_t index)
{
    const GPtrArray *steps = writer->out->scenario->steps;

    for (; index < steps->len; index++) {
        const struct step *step = steps->pdata[index];

        if (step->head.operation == PLAN_END_REPEAT) {
            break;
        }
        if (step->head.operation == PLAN_REPEAT) {
            index = write_loop(writer, index);
        } else {
            write_scenario_step(writer, step);
        }
    }
    return index;
}

/*
 * What a step becomes depends on what is loaded and armed before it. So a round that changes these
 * is written to run once, and the first round that does not stands for all the rest. Steps only set
 * and clear things, so that is one of the first few. Returns the index of the loop's end.
 */
static size_t write_loop(struct writer *writer, size_t index)
{
    struct compilation *out = writer->out;
    const struct step *loop = out->scenario->steps->pdata[index];

    for (uint32_t rounds = loop->head.operands.times;; rounds--) {
        g_autoptr(GBytes) before = writer_snapshot(writer);
        const size_t offset = out->plan->len;
        const uint64_t visits = out->most_visits;

        write_plain(writer, PLAN_REPEAT, OPERANDS(times, 1));
        const size_t end = write_list(writer, index + 1);
        write_plain(writer, PLAN_END_REPEAT, OPERANDS(file, 0));

        g_autoptr(GBytes) after = writer_snapshot(writer);

        if (out->plan->len > WRITER_MAX_SIZE) {
            return end;
        }
        if (rounds == 1 || g_bytes_equal(before, after)) {
            ((struct plan_step *)(void *)(out->plan->data + offset))->operands.times = rounds;
            out->most_visits += (out->most_visits - visits) * (rounds - 1);
            return end;
        }
    }
}

/* ---- The whole plan ---- */

/* It is there from the start, unless the first step about it plugs it in. */
static void write_device(const struct writer *writer, uint32_t device, char letter)
{
    if (find_step(writer, PLAN_UNPLUG, device) <= find_step(writer, PLAN_PLUG, device)) {
        write_plain(writer, PLAN_PLUG,
                    OPERANDS(plug, ((struct plan_plug){device, (uint32_t)letter, 0})));
    }
}

static void write_setup(const struct writer *writer)
{
    const struct scenario *scenario = writer->out->scenario;

    if (!scenario->debug) {
        write_plain(writer, PLAN_DISABLE_DEBUGGING, OPERANDS(file, 0));
    }
    if (writer->out->extension != PLAN_NONE) {
        write_plain(writer, PLAN_SET_EXTENSION, OPERANDS(file, writer->out->extension));
    }
    for (uint32_t file = 0; file < writer_file_count(writer); file++) {
        const struct module *module = writer_module(writer, file);
        const bool is_user = module_is_user(module);

        /* A driver that is named after what it imports from must not be loaded as that too. */
        if (!is_user && module_imports_from(module, module->file_name)) {
            continue;
        }
        /* A driver loads without its file, so its name need not suit the file system. */
        write_with_part(
            writer, plain_step(PLAN_ADD_FILE, OPERANDS(file, file), is_user ? 0 : PLAN_ANY_STATUS),
            PLAN_NAME, guest_path(is_user ? SYSTEM_FOLDER : SYSTEM_FOLDER "drivers\\", module),
            module, NULL);
    }
    for (uint32_t i = 0; i < scenario->disk_count; i++) {
        write_device(writer, i, scenario->disks[i].letter);
    }
    if (scenario->has_keyboard) {
        write_device(writer, PLAN_KEYBOARD, 0);
    }
    for (size_t i = 0; i < scenario->setup->len; i++) {
        write_step(writer, scenario->setup->pdata[i], NULL, scenario->setup->pdata[i]);
    }
}

static void write_first_probes(const struct writer *writer)
{
    write_first_tracer(writer);
    for (uint32_t file = 0; file < writer->out->scenario->images->len; file++) {
        if (loads_at_start(writer, file)) {
            write_arming(writer, writer_module(writer, file));
        }
    }
    /* The kernel's come last, so that they do not trace the arming of the others. */
    write_arming(writer, system_module(&writer->out->system, 0));
}

/* The extension and the plugins come first, to see all that the drivers do. */
static void write_first_loads(const struct writer *writer)
{
    const uint32_t count = writer->out->scenario->images->len;
    const uint32_t extension = writer->out->extension;

    if (extension < count && loads_at_start(writer, extension)) {
        write_load(writer, extension, NULL);
    }
    for (uint32_t file = 0; file < count; file++) {
        if (is_plugin_from_start(writer, file)) {
            write_own_plugin_step(writer, PLAN_LOAD_PLUGIN, file);
        }
    }
    for (uint32_t file = 0; file < count; file++) {
        if (file != extension && loads_at_start(writer, file)) {
            write_load(writer, file, NULL);
        }
    }
}

static void write_opening(const struct writer *writer)
{
    const struct scenario *scenario = writer->out->scenario;
    union plan_operands injection = OPERANDS(failures, scenario->failures);

    if (scenario_needs_tracer(scenario)) {
        write_first_probes(writer);
    }
    writer->out->first_seeded_step = writer->out->steps->len;
    if (scenario_fails_allocations(scenario)) {
        injection.failures.seed = scenario->seed;
        write_plain(writer, PLAN_FAIL_ALLOCATIONS, injection);
    }
    write_first_loads(writer);
    for (uint32_t file = 0; file < scenario->images->len; file++) {
        if (writer_module(writer, file)->role == MODULE_PROGRAM &&
            find_step(writer, PLAN_RUN, file) == SIZE_MAX) {
            struct step *step = step_new_run(scenario, file, NULL);

            write_program(writer, step, NULL);
            step_free(step);
        }
    }
}

static void write_closing(const struct writer *writer)
{
    const union plan_operands settle = OPERANDS(duration, writer->out->scenario->settle);

    if (writer->has_controller) {
        write_plain(writer, PLAN_END_REQUESTS, OPERANDS(file, 0));
    }
    write_plain(writer, PLAN_SETTLE, settle);
    for (size_t i = writer->loaded_files->len; i-- > 0;) {
        const uint32_t file = g_array_index(writer->loaded_files, uint32_t, i);
        const struct step unload = plain_step(PLAN_UNLOAD, OPERANDS(file, file), PLAN_ANY_STATUS);

        write_step(writer, &unload, writer_module(writer, file), NULL);
    }
    for (uint32_t file = writer->out->scenario->images->len; file-- > 0;) {
        const struct module *module = writer_module(writer, file);

        if (module->role == MODULE_PLUGIN && writer_is_resident(writer, module)) {
            write_own_plugin_step(writer, PLAN_UNLOAD_PLUGIN, file);
        }
    }
    /* Whatever a driver has left behind gets the chance to run into its unmapped code. */
    write_plain(writer, PLAN_SETTLE, settle);
}

bool compilation_write_plan(struct compilation *compilation, GError **error)
{
    g_autofree struct probe_state *probes =
        g_new0(struct probe_state, compilation->system.probes->len);
    g_autoptr(GPtrArray) armed_modules = g_ptr_array_new();
    g_autoptr(GPtrArray) resident_modules = g_ptr_array_new();
    g_autoptr(GArray) loaded_files = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct writer writer = {compilation,      probes,       armed_modules,
                            resident_modules, loaded_files, false};

    g_byte_array_set_size(compilation->plan, sizeof(struct plan_header));
    write_setup(&writer);
    write_opening(&writer);
    write_list(&writer, 0);
    write_closing(&writer);

    const struct plan_header header = {PLAN_MAGIC, compilation->steps->len};
    memcpy(compilation->plan->data, &header, sizeof(header));
    return compilation->plan->len <= WRITER_MAX_SIZE ||
           refuse(error, "%s: it is too large: its steps and their data take more than %d MiB",
                  compilation->scenario->path, WRITER_MAX_SIZE >> 20);
}
