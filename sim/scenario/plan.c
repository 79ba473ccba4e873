/* Writing the plan: the scenario's steps, between those that every run has. */
#include "sim/scenario/compile.h"

#define SYSTEM_FOLDER "\\Windows\\System32\\"

enum {
    /* The simulator drains the rings long before they fill; under QEMU a full ring makes a writer
     * wait. */
    LOG_SLOTS = 8192,
    TRACED_THREADS = 256,
    /* More calls than fit on the largest kernel stack, at 16 bytes each. */
    TRACED_DEPTH = 5120,
};

/* How things stand after the steps so far. */
struct writer {
    struct compilation *out;
    uint8_t *events; /* for each probe */
    GPtrArray *armed_modules;
    GArray *loaded_files;
    bool has_controller;
};

static struct module *module_of_file(const struct writer *writer, uint32_t file)
{
    return system_module(&writer->out->system, file + 1);
}

static uint32_t file_count(const struct writer *writer)
{
    return writer->out->system.modules->len - 1;
}

/* ---- Single steps ---- */

static void write_step(const struct writer *writer, const struct step *step,
                       const struct module *module, const struct step *source)
{
    static const uint8_t zeros[PLAN_ALIGNMENT];
    GByteArray *plan = writer->out->plan;
    const struct compiled_step compiled = {plan->len, module, source};
    struct plan_step head = step->head;

    g_byte_array_set_size(plan, plan->len + sizeof(head));
    for (size_t i = 0; i < PLAN_PART_COUNT; i++) {
        size_t size = 0;
        const void *bytes = step->parts[i] ? g_bytes_get_data(step->parts[i], &size) : zeros;

        head.parts[i] = (struct plan_span){(uint32_t)(plan->len - compiled.offset), (uint32_t)size};
        g_byte_array_append(plan, bytes, (unsigned)size);
        g_byte_array_append(plan, zeros, (unsigned)(align_up(size, PLAN_ALIGNMENT) - size));
    }
    head.size = (uint32_t)(plan->len - compiled.offset);
    memcpy(plan->data + compiled.offset, &head, sizeof(head));
    g_array_append_val(writer->out->steps, compiled);
}

/* Writes `step` with one part more. */
static void write_with_part(const struct writer *writer, struct step step, enum plan_part part,
                            GBytes *bytes, const struct module *module, const struct step *source)
{
    step.parts[part] = bytes;
    write_step(writer, &step, module, source);
    g_bytes_unref(bytes);
}

static struct step plain_step(enum plan_operation operation, union plan_operands operands,
                              enum plan_checks checks)
{
    return (struct step){.head = {.operation = operation, .operands = operands, .checks = checks}};
}

static void write_plain(const struct writer *writer, enum plan_operation operation,
                        union plan_operands operands, const struct module *module)
{
    const struct step step = plain_step(operation, operands, 0);

    write_step(writer, &step, module, NULL);
}

static void write_input(const struct writer *writer, enum plan_operation operation,
                        const void *input, size_t size, const struct module *module,
                        const struct step *source)
{
    const struct step step = {.head.operation = operation};

    write_with_part(writer, step, PLAN_INPUT, g_bytes_new(input, size), module, source);
}

/* The module's file name after `folder`. */
static GBytes *guest_path(const char *folder, const struct module *module)
{
    g_autofree char *name = scenario_guest_name(module->file_name);
    g_autofree char *path = g_strconcat(folder, name, NULL);

    return step_text(path);
}

/* ---- Probes ---- */

static void switch_events(const struct writer *writer, size_t use)
{
    const struct probe_match *match = compilation_match(writer->out, use);
    const enum probe_purpose purpose = scenario_probe(writer->out->scenario, use)->purpose;

    for (size_t i = 0; i < match->numbers->len; i++) {
        const uint32_t number = g_array_index(match->numbers, uint32_t, i);
        const uint8_t of_file = writer->out->file_events[number];
        const uint32_t chosen = match->events & (purpose == PROBE_FROM_OPTION ? ~of_file : of_file);

        if (purpose == PROBE_STOPPED) {
            writer->events[number] &= (uint8_t)~chosen;
        } else {
            writer->events[number] |= (uint8_t)chosen;
        }
    }
}

static void write_arm(const struct writer *writer, struct module *module)
{
    const struct system *system = &writer->out->system;
    g_autoptr(GBytes) name = guest_path("", module);
    g_autofree struct tracer_arm *request =
        g_malloc0(sizeof(*request) + system->probes->len * sizeof(struct tracer_probe));

    memcpy(request->module, g_bytes_get_data(name, NULL), g_bytes_get_size(name));
    request->timestamp = module->pe.file->timestamp;
    request->image_size = module->pe.optional->image_size;
    request->when = module->role == MODULE_KERNEL ? TRACER_NOW : TRACER_ON_LOAD;
    for (uint32_t number = 0; number < system->probes->len; number++) {
        const struct probe *probe = system_probe(system, number);

        if (probe->module == module) {
            request->probes[request->probe_count++] =
                (struct tracer_probe){number, writer->events[number], probe->site};
        }
    }
    if (request->probe_count != 0) {
        write_input(writer, PLAN_ARM, request,
                    sizeof(*request) + request->probe_count * sizeof(struct tracer_probe), module,
                    NULL);
    }
    g_ptr_array_add(writer->armed_modules, module);
}

/* A driver brings in the kernel DLLs that it imports from. */
static void arm_for_load(const struct writer *writer, struct module *module)
{
    write_arm(writer, module);
    for (uint32_t file = 0; file < file_count(writer); file++) {
        struct module *library = module_of_file(writer, file);

        if (library->role == MODULE_KERNEL_DLL && module_imports_from(module, library->file_name) &&
            !g_ptr_array_find(writer->armed_modules, library, NULL)) {
            arm_for_load(writer, library);
        }
    }
}

/* ---- Drivers and programs ---- */

static bool step_is_about(const struct step *step, uint32_t file)
{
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
    return module_of_file(writer, file)->role == MODULE_DRIVER &&
           find_step(writer, PLAN_UNLOAD, file) <= find_step(writer, PLAN_LOAD, file);
}

/* `source` is NULL for a load that no step asks for. */
static void write_load(const struct writer *writer, uint32_t file, const struct step *source)
{
    const struct module *module = module_of_file(writer, file);
    const union plan_operands operands = {.file = file};

    write_with_part(writer, source ? *source : plain_step(PLAN_LOAD, operands, 0), PLAN_NAME,
                    guest_path("", module), module, source);
    if (module->role == MODULE_TRACER) {
        return;
    }
    g_array_append_val(writer->loaded_files, file);
    if (find_step(writer, PLAN_ADD_DEVICE, file) == SIZE_MAX) {
        write_with_part(writer, plain_step(PLAN_ADD_DEVICE, operands, PLAN_OPTIONAL), PLAN_INPUT,
                        g_bytes_new(&file, sizeof(file)), module, source);
    }
}

static void write_program(const struct writer *writer, const struct step *step,
                          const struct step *source)
{
    const struct module *module = module_of_file(writer, step->head.operands.file);

    write_with_part(writer, *step, PLAN_NAME, guest_path("\\??\\C:" SYSTEM_FOLDER, module), module,
                    source);
}

static uint32_t find_file(const struct writer *writer, const char *file_name)
{
    uint32_t file = file_count(writer) - 1;

    while (strcmp(module_of_file(writer, file)->file_name, file_name) != 0) {
        file--;
    }
    return file;
}

static void write_scenario_step(struct writer *writer, const struct step *step)
{
    const uint32_t file = step->head.operands.file;

    if (plan_is_request(step->head.operation) && !writer->has_controller) {
        const union plan_operands operands = {.file = find_file(writer, CONTROLLER_FILE_NAME)};
        const struct step begin = plain_step(PLAN_BEGIN_REQUESTS, operands, 0);

        write_program(writer, &begin, NULL);
        writer->has_controller = true;
    }
    switch (step->head.operation) {
    case PLAN_LOAD:
        arm_for_load(writer, module_of_file(writer, file));
        write_load(writer, file, step);
        break;
    case PLAN_UNLOAD:
        write_step(writer, step, module_of_file(writer, file), step);
        break;
    case PLAN_RUN:
        write_program(writer, step, step);
        break;
    default:
        write_step(writer, step, NULL, step);
        break;
    }
}

/* ---- The whole plan ---- */

static void write_setup(const struct writer *writer)
{
    const struct scenario *scenario = writer->out->scenario;

    if (!scenario->debug) {
        write_plain(writer, PLAN_DISABLE_DEBUGGING, (union plan_operands){0}, NULL);
    }
    for (uint32_t file = 0; file < file_count(writer); file++) {
        const struct module *module = module_of_file(writer, file);
        const bool is_user = module_is_user(module);

        /* A driver loads without its file, so its name need not suit the file system. */
        write_with_part(writer,
                        plain_step(PLAN_ADD_FILE, (union plan_operands){.file = file},
                                   is_user ? 0 : PLAN_ANY_STATUS),
                        PLAN_NAME,
                        guest_path(is_user ? SYSTEM_FOLDER : SYSTEM_FOLDER "drivers\\", module),
                        module, NULL);
    }
    for (size_t i = 0; i < scenario->setup->len; i++) {
        write_step(writer, scenario->setup->pdata[i], NULL, scenario->setup->pdata[i]);
    }
}

static void write_tracer_start(const struct writer *writer, uint32_t tracer)
{
    const struct scenario *scenario = writer->out->scenario;
    const struct tracer_start start = {
        .flags = scenario->unsafe_thunk ? TRACER_UNSAFE_THUNK : 0,
        .slot_count = LOG_SLOTS,
        .thread_count = TRACED_THREADS,
        .depth = TRACED_DEPTH,
    };

    write_load(writer, tracer, NULL);
    write_input(writer, PLAN_START_TRACER, &start, sizeof(start), module_of_file(writer, tracer),
                NULL);
    for (size_t use = 0; use < scenario->probe_uses->len; use++) {
        if (scenario_probe(scenario, use)->purpose <= PROBE_FROM_START) {
            switch_events(writer, use);
        }
    }
    for (uint32_t file = 0; file < tracer; file++) {
        if (loads_at_start(writer, file)) {
            arm_for_load(writer, module_of_file(writer, file));
        }
    }
    /* The kernel's come last, so that they do not trace the arming of the others. */
    write_arm(writer, system_module(&writer->out->system, 0));
}

static void write_opening(const struct writer *writer)
{
    const struct scenario *scenario = writer->out->scenario;
    union plan_operands injection = {.failures = scenario->failures};

    if (scenario->probe_uses->len != 0) {
        write_tracer_start(writer, scenario->images->len);
    }
    if (injection.failures.per_million != 0 || injection.failures.nth != 0) {
        injection.failures.seed = scenario->seed;
        write_plain(writer, PLAN_FAIL_ALLOCATIONS, injection, NULL);
    }
    for (uint32_t file = 0; file < scenario->images->len; file++) {
        if (loads_at_start(writer, file)) {
            write_load(writer, file, NULL);
        }
    }
    for (uint32_t file = 0; file < scenario->images->len; file++) {
        if (module_of_file(writer, file)->role == MODULE_PROGRAM &&
            find_step(writer, PLAN_RUN, file) == SIZE_MAX) {
            struct step *step = step_new_run(scenario, file, NULL);

            write_program(writer, step, NULL);
            step_free(step);
        }
    }
}

static void write_closing(const struct writer *writer)
{
    const union plan_operands settle = {.duration = writer->out->scenario->settle};

    if (writer->has_controller) {
        write_plain(writer, PLAN_END_REQUESTS, (union plan_operands){0}, NULL);
    }
    write_plain(writer, PLAN_SETTLE, settle, NULL);
    for (size_t i = writer->loaded_files->len; i-- > 0;) {
        const uint32_t file = g_array_index(writer->loaded_files, uint32_t, i);

        write_plain(writer, PLAN_UNLOAD, (union plan_operands){.file = file},
                    module_of_file(writer, file));
    }
    /* Whatever a driver has left behind gets the chance to run into its unmapped code. */
    write_plain(writer, PLAN_SETTLE, settle, NULL);
}

void compilation_write_plan(struct compilation *compilation)
{
    const GPtrArray *steps = compilation->scenario->steps;
    g_autofree uint8_t *events = g_new0(uint8_t, compilation->system.probes->len);
    g_autoptr(GPtrArray) armed_modules = g_ptr_array_new();
    g_autoptr(GArray) loaded_files = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct writer writer = {compilation, events, armed_modules, loaded_files, false};

    g_byte_array_set_size(compilation->plan, sizeof(struct plan_header));
    write_setup(&writer);
    write_opening(&writer);
    for (size_t i = 0; i < steps->len; i++) {
        write_scenario_step(&writer, steps->pdata[i]);
    }
    write_closing(&writer);

    const struct plan_header header = {PLAN_MAGIC, compilation->steps->len};
    memcpy(compilation->plan->data, &header, sizeof(header));
}
