/* What a trace file says about probes, modules and processes, and its stacks' places in them. */
#include "cores/log/data.h"
#include "sim/inspect/pdb_file.h"
#include "sim/scenario/recorder.h"

enum {
    SYSTEM_PID = 4
};

static void write_probes(const struct recorder *recorder)
{
    const size_t count = recorder->system->probes->len;
    g_autofree struct trace_probe *probes = g_new(struct trace_probe, count);

    for (size_t i = 0; i < count; i++) {
        probes[i] = probe_describe(system_probe(recorder->system, i));
    }
    if (recorder->writer) {
        trace_writer_add_probes(recorder->writer, probes, count);
    }
}

void recorder_write_module(struct recorder *recorder, const struct module *module, uint64_t base)
{
    const struct pe_codeview *record = pe_image_codeview(&module->pe);
    g_autofree char *pdb = record ? pdb_file_recorded_name(record) : NULL;
    uint32_t sections[PE_MAX_SECTIONS];
    struct trace_module described = {
        .name = module->name,
        .file = module->file_name,
        .base = base,
        .size = module->pe.optional->image_size,
        .timestamp = module->pe.file->timestamp,
        .pdb = pdb,
        .age = record ? record->age : 0,
        .sections = sections,
        .section_count = module->pe.section_count,
    };

    for (size_t i = 0; i < module->pe.section_count; i++) {
        sections[i] = module->pe.sections[i].rva;
    }
    if (record) {
        memcpy(described.guid, record->guid, sizeof(described.guid));
    }
    if (recorder->writer) {
        trace_writer_add_module(recorder->writer, &described);
        g_hash_table_insert(recorder->module_numbers, (void *)module,
                            GUINT_TO_POINTER(++recorder->module_count));
    }
}

void recorder_write_beginning(struct recorder *recorder)
{
    const struct module *kernel = system_module(recorder->system, 0);

    write_probes(recorder);
    if (kernel->base != 0) {
        recorder_write_module(recorder, kernel, kernel->base);
    }
    if (recorder->writer) {
        trace_writer_add_process(recorder->writer, SYSTEM_PID, "System");
    }
}

void recorder_write_process(const struct recorder *recorder, uint32_t pid,
                            const struct module *program)
{
    if (recorder->writer) {
        trace_writer_add_process(recorder->writer, pid, program->file_name);
    }
}

/* A user-mode module is written when a frame first needs it. */
static struct log_frame find_frame(struct recorder *recorder, struct log_address place)
{
    const struct module *module =
        g_hash_table_lookup(recorder->modules_by_key, GUINT_TO_POINTER(place.image));

    if (!module) {
        return (struct log_frame){LOG_NO_MODULE, place.address};
    }
    if (!g_hash_table_contains(recorder->module_numbers, module)) {
        recorder_write_module(recorder, module, place.address - place.offset);
    }
    return (struct log_frame){
        GPOINTER_TO_UINT(g_hash_table_lookup(recorder->module_numbers, module)) - 1, place.offset};
}

void recorder_name_frames(struct recorder *recorder, struct log_event *event)
{
    struct log_items items = {recorder->written_data, 0, sizeof(recorder->written_data)};

    for (const struct log_item *item = NULL; (item = log_item_next(event, item));) {
        const struct log_address *places = (const void *)log_item_bytes(item);
        const size_t count = MIN(item->size / sizeof(*places), LOG_MAX_FRAMES);
        struct log_frame frames[LOG_MAX_FRAMES];

        if (item->type != LOG_ITEM_ADDRESSES) {
            log_items_add(&items, item->type, item->argument, places, item->size);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            frames[i] = find_frame(recorder, places[i]);
        }
        log_items_add(&items, LOG_ITEM_STACK, item->argument, frames, count * sizeof(*frames));
    }
    event->data = items.bytes;
    event->data_size = (uint16_t)items.size;
}
