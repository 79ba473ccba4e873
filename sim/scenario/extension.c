/* Who gets the kernel's dynamic trace interface, and the tracer's steps that need it. */
#include "cores/pe/linkage.h"
#include "sim/base/text.h"
#include "sim/inspect/services.h"
#include "sim/scenario/writer.h"
#include "sim/trace/etw.h"

enum {
    SWAP_CONTEXT_NEXT_THREAD = 3 /* which of its arguments that is, in the fake kernel */
};

static bool is_extension(const struct module *module)
{
    return module->role == MODULE_DRIVER && pe_export_by_name(&module->pe, "TraceInitSystem") != 0;
}

static char *explain_no_tracing(const struct compilation *compilation)
{
    if (!compilation->scenario->debug) {
        return g_strdup("dynamic tracing is off, since the kernel boots without debugging");
    }
    if (compilation->extension != PLAN_NONE) {
        return g_strdup_printf("%s is the trace extension, in the place of ntsim's tracer",
                               compilation_module(compilation, compilation->extension)->file_name);
    }
    return compilation->scenario->extension_choice == EXTENSION_NONE
               ? g_strdup("dynamic tracing is off, since the run has no trace extension")
               : NULL;
}

static void choose_extension(struct compilation *compilation)
{
    const struct scenario *scenario = compilation->scenario;

    compilation->extension =
        scenario->extension_choice == EXTENSION_NAMED ? scenario->extension : PLAN_NONE;
    for (uint32_t file = 0; file < scenario->images->len; file++) {
        const struct module *module = compilation_module(compilation, file);

        if (!is_extension(module) || file == compilation->extension) {
            continue;
        }
        if (scenario->extension_choice == EXTENSION_BY_EXPORT &&
            compilation->extension == PLAN_NONE) {
            compilation->extension = file;
        } else {
            warn("%s: its TraceInitSystem is not called, since the run has %s trace extension",
                 module->path, compilation->extension == PLAN_NONE ? "no" : "another");
        }
    }
}

bool compilation_find_extension(struct compilation *compilation, GError **error)
{
    const struct scenario *scenario = compilation->scenario;

    choose_extension(compilation);
    compilation->why_no_tracing = explain_no_tracing(compilation);
    for (uint32_t file = 0; file < scenario->images->len; file++) {
        const struct module *module = compilation_module(compilation, file);

        if (file == compilation->extension && module->role != MODULE_DRIVER) {
            set_error(error, "%s: it cannot be the trace extension, since it is no driver",
                      module->path);
        } else if (module->role == MODULE_PLUGIN && compilation->why_no_tracing) {
            set_error(error, "%s: no plugin can run: %s", module->path,
                      compilation->why_no_tracing);
        } else {
            continue;
        }
        return scenario_blame(scenario, scenario_image(scenario, file)->line, error);
    }
    return true;
}

bool compilation_offer_tracer(struct compilation *compilation, GError **error)
{
    bool is_needed = scenario_has_plugins(compilation->scenario);

    for (size_t i = 0; i < compilation->system.probes->len; i++) {
        const enum tracer_kind kind = system_probe(&compilation->system, i)->kind;

        is_needed |= kind == TRACER_SYSCALL || kind == TRACER_ETW;
    }
    if (is_needed && compilation->why_no_tracing) { /* The tracer hooks the service table. */
        return compilation_add_ntdll(compilation, error);
    }
    if (is_needed) {
        compilation->extension = compilation_tracer_file(compilation);
    }
    return true;
}

/* ---- Steps ---- */

/* A name or a glob leaves the GUID as zeros. */
static void parse_guid(const char *text, uint8_t guid[static sizeof(struct etw_guid)])
{
    /* Where each byte's digits are. The first three numbers are little-endian. */
    static const uint8_t places[] = {6, 4, 2, 0, 11, 9, 16, 14, 19, 21, 24, 26, 28, 30, 32, 34};

    for (size_t i = 0; g_uuid_string_is_valid(text) && i < COUNT_OF(places); i++) {
        guid[i] = (uint8_t)text_hex_pair(text + places[i]);
    }
}

/* System calls come last, since to start another provider may take some. */
void write_sources(const struct writer *writer, const GArray *numbers, const struct step *source)
{
    GByteArray *request = g_byte_array_new();

    for (size_t i = 0; i < numbers->len; i++) {
        const uint32_t number = g_array_index(numbers, uint32_t, i);
        const struct probe *probe = system_probe(&writer->out->system, number);
        struct tracer_source armed = {.number = number,
                                      .events = writer->probes[number].events,
                                      .kind = (uint8_t)probe->kind,
                                      .bit = probe->etw.bit};

        if (probe->kind == TRACER_SYSCALL) {
            service_as_source(probe->function, &armed);
            g_byte_array_append(request, (const uint8_t *)&armed, sizeof(armed));
        } else if (probe->kind == TRACER_ETW && !probe->etw.is_counter) {
            parse_guid(probe->etw.provider, armed.provider);
            g_byte_array_prepend(request, (const uint8_t *)&armed, sizeof(armed));
        } else if (probe->kind == TRACER_ACTIVITY) {
            armed.bit = (uint16_t)probe->activity;
            armed.next_thread = SWAP_CONTEXT_NEXT_THREAD;
            g_byte_array_prepend(request, (const uint8_t *)&armed, sizeof(armed));
        }
    }
    if (request->len == 0) {
        g_byte_array_unref(request);
        return;
    }
    write_with_part(writer, plain_step(PLAN_ARM_SOURCES, OPERANDS(file, 0), 0), PLAN_INPUT,
                    g_byte_array_free_to_bytes(request), system_module(&writer->out->system, 0),
                    source);
}

void write_plugin_step(const struct writer *writer, const struct step *step,
                       const struct step *source)
{
    struct module *plugin = writer_module(writer, step->head.operands.file);
    const bool loads = step->head.operation == PLAN_LOAD_PLUGIN;
    const bool was_loaded = writer_is_resident(writer, plugin);

    if (loads) {
        write_tracer_load(writer);
        write_arming(writer, plugin);
    }
    write_with_part(writer, *step, PLAN_INPUT,
                    guest_path("\\SystemRoot\\System32\\drivers\\", plugin), plugin, source);
    if (loads ? !was_loaded && !step_may_succeed(step) : step_may_succeed(step)) {
        writer_note_unload(writer, plugin);
    }
}
