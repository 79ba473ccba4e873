/*
 * The steps for the tracer. A driver's patches are best planned for code that is not running yet,
 * so a probe is armed as its module loads, whenever its events begin. Only one that comes and goes
 * is armed by the step that starts it.
 */
#include "sim/scenario/imports.h"
#include "sim/scenario/writer.h"

enum {
    /* The simulator drains a ring long before it fills. Under QEMU a writer may have to wait. */
    LOG_SLOTS = 8192,
    TRACED_THREADS = 256,
    /* More calls than fit on the largest kernel stack, at 16 bytes each. */
    TRACED_DEPTH = 5120,
};

static struct module *tracer_module(const struct writer *writer)
{
    return writer_module(writer, compilation_tracer_file(writer->out));
}

bool writer_is_resident(const struct writer *writer, const struct module *module)
{
    return g_ptr_array_find(writer->resident_modules, module, NULL);
}

/* ---- Arming ---- */

static GArray *new_numbers(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

/* A driver's INIT section is gone once it has started. */
static bool is_discarded(const struct probe *probe)
{
    return probe->module->role != MODULE_KERNEL &&
           (pe_image_section(&probe->module->pe, probe->site.function)->characteristics &
            PE_SECTION_DISCARDABLE);
}

/* Only the tracer knows whether it is out of reach. A tracepoint needs no jump. */
static void add_gateway(struct tracer_arm *request, const struct patch_site *gateway)
{
    for (uint32_t i = 0; gateway && i < request->probe_count; i++) {
        if (request->probes[i].kind == TRACER_FBT) {
            request->probes[request->probe_count++] =
                (struct tracer_probe){.kind = TRACER_GATEWAY, .site = *gateway};
            return;
        }
    }
}

/* Arms those of the probes that are in the module. */
static void write_arm(const struct writer *writer, struct module *module, const GArray *numbers,
                      enum tracer_when when, const struct step *source)
{
    g_autoptr(GBytes) name = guest_path("", module);
    g_autofree struct tracer_arm *request =
        g_malloc0(sizeof(*request) + (numbers->len + 1) * sizeof(struct tracer_probe));

    memcpy(request->module, g_bytes_get_data(name, NULL), g_bytes_get_size(name));
    request->timestamp = module->pe.file->timestamp;
    request->image_size = module->pe.optional->image_size;
    request->when = when;
    for (size_t i = 0; i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);
        const struct probe *probe = system_probe(&writer->out->system, number);

        if (probe->module == module && !probe_is_source(probe) &&
            (when == TRACER_ON_LOAD || !is_discarded(probe))) {
            request->probes[request->probe_count++] = (struct tracer_probe){
                .number = number,
                .events = writer->probes[number].events | probe->watches,
                .kind = (uint8_t)probe->kind,
                .register_arguments = probe->arguments.registers,
                .stack_arguments = probe->arguments.stack,
                .site = probe->site,
            };
        }
    }
    add_gateway(request, g_hash_table_lookup(writer->out->gateways, module));
    if (request->probe_count != 0) {
        /* A driver's unload may still be waiting for a handle to close. */
        const struct step arm = plain_step(PLAN_ARM, OPERANDS(file, 0),
                                           writer_is_resident(writer, module) ? 0 : PLAN_IF_LOADED);
        const size_t size = sizeof(*request) + request->probe_count * sizeof(struct tracer_probe);

        write_with_part(writer, arm, PLAN_INPUT, g_bytes_new(request, size), module, source);
    }
    if (module->role == MODULE_KERNEL) {
        write_sources(writer, numbers, source);
    }
}

static bool needs_library(const struct module *module, const struct module *library)
{
    return library->role == MODULE_KERNEL_DLL && imports_depend_on(module, library);
}

void write_arming(const struct writer *writer, struct module *module)
{
    g_autoptr(GArray) wanted = new_numbers();

    if (writer_is_resident(writer, module)) {
        return;
    }
    g_ptr_array_add(writer->resident_modules, module);
    if (!g_ptr_array_find(writer->armed_modules, module, NULL)) {
        g_ptr_array_add(writer->armed_modules, module);
    }
    for (uint32_t number = 0; number < writer->out->system.probes->len; number++) {
        if (writer->probes[number].is_wanted) {
            g_array_append_val(wanted, number);
        }
    }
    write_arm(writer, module, wanted, module->role == MODULE_KERNEL ? TRACER_NOW : TRACER_ON_LOAD,
              NULL);
    for (uint32_t file = 0; file < writer_file_count(writer); file++) {
        if (needs_library(module, writer_module(writer, file))) {
            write_arming(writer, writer_module(writer, file));
        }
    }
}

static gboolean is_importer(const void *module, const void *library)
{
    return needs_library(module, library);
}

void writer_note_unload(const struct writer *writer, const struct module *module)
{
    if (!g_ptr_array_remove(writer->resident_modules, (void *)module)) {
        return;
    }
    for (uint32_t file = 0; file < writer_file_count(writer); file++) {
        const struct module *library = writer_module(writer, file);

        if (needs_library(module, library) &&
            !g_ptr_array_find_with_equal_func(writer->resident_modules, library, is_importer,
                                              NULL)) {
            writer_note_unload(writer, library);
        }
    }
}

/* ---- The tracer's life ---- */

void write_tracer_load(const struct writer *writer)
{
    const struct scenario *scenario = writer->out->scenario;
    struct module *tracer = tracer_module(writer);
    const union plan_operands operands = OPERANDS(file, compilation_tracer_file(writer->out));
    const struct tracer_start start = {
        .flags = (scenario->unsafe_thunk ? TRACER_UNSAFE_THUNK : 0U) |
                 (scenario->stacks ? TRACER_LOG_STACKS : 0U) |
                 (scenario_has_plugins(scenario) ? TRACER_FOR_PLUGINS : 0U),
        .slot_count = LOG_SLOTS,
        .thread_count = TRACED_THREADS,
        .depth = TRACED_DEPTH,
    };

    if (writer_is_resident(writer, tracer)) {
        return;
    }
    write_with_part(writer, plain_step(PLAN_LOAD, operands, 0), PLAN_NAME, guest_path("", tracer),
                    tracer, NULL);
    write_with_part(writer, plain_step(PLAN_START_TRACER, operands, 0), PLAN_INPUT,
                    g_bytes_new(&start, sizeof(start)), tracer, NULL);
    if (scenario->hides_names) {
        write_with_part(writer, plain_step(PLAN_HIDE_NAMES, operands, 0), PLAN_INPUT,
                        g_bytes_new(scenario->name_key, sizeof(scenario->name_key)), tracer, NULL);
    }
    g_ptr_array_add(writer->resident_modules, tracer);
}

static void switch_events(const struct writer *writer, size_t use)
{
    const struct probe_match *match = compilation_match(writer->out, use);
    const enum probe_purpose purpose = scenario_probe(writer->out->scenario, use)->purpose;

    for (size_t i = 0; i < match->numbers->len; i++) {
        const uint32_t number = g_array_index(match->numbers, uint32_t, i);
        const uint8_t of_file = writer->out->file_events[number];
        const uint32_t chosen = match->events & system_probe(&writer->out->system, number)->events &
                                (purpose == PROBE_FROM_OPTION ? ~of_file : of_file);

        if (purpose == PROBE_STOPPED || purpose == PROBE_REMOVED) {
            writer->probes[number].events &= (uint8_t)~chosen;
        } else {
            writer->probes[number].events |= (uint8_t)chosen;
        }
    }
}

void write_first_tracer(const struct writer *writer)
{
    const struct compilation *out = writer->out;
    union plan_operands operands = OPERANDS(tracer.file, compilation_tracer_file(writer->out));

    operands.tracer.is_far = out->scenario->far_tracer;
    write_plain(writer, PLAN_EXPECT_TRACER, operands);
    write_tracer_load(writer);
    for (size_t use = 0; use < out->scenario->probe_uses->len; use++) {
        if (scenario_probe(out->scenario, use)->purpose <= PROBE_FROM_START) {
            switch_events(writer, use);
        }
    }
    for (size_t number = 0; number < out->system.probes->len; number++) {
        struct probe_state *state = &writer->probes[number];

        state->is_wanted = state->events != 0 || system_probe(&out->system, number)->watches != 0 ||
                           !g_array_index(out->is_live, bool, number);
    }
}

void write_tracer_unload(const struct writer *writer, const struct step *step)
{
    struct module *tracer = tracer_module(writer);
    struct step unload = *step;

    unload.head.operands.file = compilation_tracer_file(writer->out);
    if (!writer_is_resident(writer, tracer)) { /* It fails as for any driver that is not loaded. */
        unload.head.operation = PLAN_UNLOAD;
    }
    write_step(writer, &unload, tracer, step);
    if (step_may_succeed(step)) {
        g_ptr_array_remove(writer->resident_modules, tracer);
    }
    for (uint32_t file = 0; file < writer_file_count(writer); file++) {
        if (writer_module(writer, file)->role == MODULE_PLUGIN) {
            writer_note_unload(writer, writer_module(writer, file));
        }
    }
    /* They are switched off before the wait, so even if that gives up. */
    for (size_t number = 0; number < writer->out->system.probes->len; number++) {
        writer->probes[number] = (struct probe_state){0};
    }
}

/* ---- Starting, stopping and removing ---- */

static void want_watcher(const struct writer *writer, const struct probe *probe, GArray *absent)
{
    if (probe->kind == TRACER_ACTIVITY && probe->watcher != PLAN_NONE &&
        !writer->probes[probe->watcher].is_wanted) {
        writer->probes[probe->watcher].is_wanted = true;
        g_array_append_val(absent, probe->watcher);
    }
}

/* A module that loads later gets its probes, with their events, when it is armed. */
void write_probe_switch(const struct writer *writer, const struct step *step)
{
    const struct compilation *out = writer->out;
    const GArray *numbers = compilation_match(out, step->probe_use)->numbers;
    const bool starts = scenario_probe(out->scenario, step->probe_use)->purpose == PROBE_STARTED;
    g_autoptr(GArray) absent = new_numbers();
    GByteArray *changes = g_byte_array_new();

    if (starts) {
        write_tracer_load(writer);
    }
    switch_events(writer, step->probe_use);
    for (size_t i = 0; i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);
        struct probe_state *state = &writer->probes[number];
        const struct tracer_events change = {number, state->events};

        if (starts && !state->is_wanted) {
            state->is_wanted = true;
            g_array_append_val(absent, number);
            want_watcher(writer, system_probe(&out->system, number), absent);
        } else if (state->is_wanted &&
                   g_ptr_array_find(writer->armed_modules,
                                    system_probe(&out->system, number)->module, NULL)) {
            g_byte_array_append(changes, (const uint8_t *)&change, sizeof(change));
        }
    }
    write_with_part(writer, *step, PLAN_INPUT, g_byte_array_free_to_bytes(changes), NULL, step);
    for (size_t i = 0; i < writer->armed_modules->len; i++) {
        write_arm(writer, writer->armed_modules->pdata[i], absent, TRACER_NOW, step);
    }
}

/*
 * Probes that only an option asks for are not the file's to remove. One that a whole-system
 * provider depends on stays too, and only its own events are switched off.
 */
void write_probe_removal(const struct writer *writer, const struct step *step)
{
    const GArray *numbers = compilation_match(writer->out, step->probe_use)->numbers;
    const bool has_tracer = writer_is_resident(writer, tracer_module(writer));
    GByteArray *request = g_byte_array_new();

    switch_events(writer, step->probe_use);
    for (size_t i = 0; has_tracer && i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);

        if (system_probe(&writer->out->system, number)->watches != 0) {
            const struct tracer_events change = {number, writer->probes[number].events};

            write_with_part(writer, plain_step(PLAN_SET_EVENTS, OPERANDS(file, 0), 0), PLAN_INPUT,
                            g_bytes_new(&change, sizeof(change)), NULL, step);
        } else if (writer->out->file_events[number] != 0) {
            writer->probes[number].is_wanted = false;
            g_byte_array_append(request, (const uint8_t *)&number, sizeof(number));
        }
    }
    write_with_part(writer, *step, PLAN_INPUT, g_byte_array_free_to_bytes(request), NULL, step);
}
