/*
 * The steps for the tracer. A probe is armed as its module loads, whenever its events begin, since
 * a driver's patches are planned for code that is not running yet.
 */
#include "sim/scenario/imports.h"
#include "sim/scenario/writer.h"

enum {
    /* The simulator drains the rings long before they fill; under QEMU a full ring makes a writer
     * wait. */
    LOG_SLOTS = 8192,
    TRACED_THREADS = 256,
    /* More calls than fit on the largest kernel stack, at 16 bytes each. */
    TRACED_DEPTH = 5120,
};

static void write_input(const struct writer *writer, enum plan_operation operation,
                        const void *input, size_t size, const struct module *module,
                        const struct step *source)
{
    const struct step step = {.head.operation = operation};

    write_with_part(writer, step, PLAN_INPUT, g_bytes_new(input, size), module, source);
}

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
            request->probes[request->probe_count++] = (struct tracer_probe){
                .number = number, .events = writer->events[number], .site = probe->site};
        }
    }
    if (request->probe_count != 0) {
        write_input(writer, PLAN_ARM, request,
                    sizeof(*request) + request->probe_count * sizeof(struct tracer_probe), module,
                    NULL);
    }
    if (!g_ptr_array_find(writer->armed_modules, module, NULL)) {
        g_ptr_array_add(writer->armed_modules, module);
    }
}

static bool needs_library(const struct module *module, const struct module *library)
{
    return library->role == MODULE_KERNEL_DLL && imports_depend_on(module, library);
}

void write_arming(const struct writer *writer, struct module *module)
{
    if (g_ptr_array_find(writer->resident_modules, module, NULL)) {
        return;
    }
    g_ptr_array_add(writer->resident_modules, module);
    write_arm(writer, module);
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

void write_tracer_start(const struct writer *writer, const struct module *tracer)
{
    const struct scenario *scenario = writer->out->scenario;
    const struct tracer_start start = {
        .flags = scenario->unsafe_thunk ? TRACER_UNSAFE_THUNK : 0,
        .slot_count = LOG_SLOTS,
        .thread_count = TRACED_THREADS,
        .depth = TRACED_DEPTH,
    };

    write_input(writer, PLAN_START_TRACER, &start, sizeof(start), tracer, NULL);
    for (size_t use = 0; use < scenario->probe_uses->len; use++) {
        if (scenario_probe(scenario, use)->purpose <= PROBE_FROM_START) {
            switch_events(writer, use);
        }
    }
}

/* A module that loads later gets its events when it is armed. */
void write_probe_switch(const struct writer *writer, const struct step *step)
{
    const GArray *numbers = compilation_match(writer->out, step->probe_use)->numbers;
    g_autofree struct tracer_events *changes = g_new(struct tracer_events, numbers->len);
    size_t count = 0;

    switch_events(writer, step->probe_use);
    for (size_t i = 0; i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);

        if (g_ptr_array_find(writer->armed_modules,
                             system_probe(&writer->out->system, number)->module, NULL)) {
            changes[count++] = (struct tracer_events){number, writer->events[number]};
        }
    }
    write_input(writer, PLAN_SET_EVENTS, changes, count * sizeof(*changes), NULL, step);
}
