#include "sim/scenario/recorder.h"

#include "sim/inspect/pdb_file.h"

#define NANOSECONDS_PER_SECOND 1000000000U
#define PATIENCE               2000000000U /* several seconds of a guest's spinning */

void recorder_write_probes(const struct recorder *recorder)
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

void recorder_write_module(const struct recorder *recorder, const struct module *module)
{
    const struct pe_codeview *record = pe_image_codeview(&module->pe);
    g_autofree char *pdb = record ? pdb_file_recorded_name(record) : NULL;
    uint32_t sections[PE_MAX_SECTIONS];
    struct trace_module described = {
        .name = module->name,
        .file = module->file_name,
        .base = module->base,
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
    }
}

/* The reader marks an event's slots as it frees them. */
static void note_write_to_slots(const struct recorder *recorder, unsigned cpu)
{
    const struct log_reader *reader = &recorder->so_far.reader;

    ram_note_write(recorder->ram,
                   recorder->system->tracer.log_physical +
                       log_slots_offset(reader->cpu_count, reader->slot_count, cpu) +
                       reader->tails[cpu] % reader->slot_count * sizeof(struct log_slot),
                   (1 + LOG_SPARE_SLOTS) * sizeof(struct log_slot));
}

static void record(void *context, const struct log_event *logged)
{
    struct recorder *recorder = context;
    const uint64_t frequency = recorder->system->kernel.ticks_per_second;
    struct log_event event = *logged;

    note_write_to_slots(recorder, event.cpu);
    /* A driver may have scribbled on the buffer. */
    if (event.probe >= recorder->system->probes->len || event.kind >= LOG_KIND_COUNT) {
        recorder->so_far.dropped++;
        return;
    }
    if (frequency != NANOSECONDS_PER_SECOND && frequency != 0) {
        const unsigned __int128 time =
            (unsigned __int128)event.time * NANOSECONDS_PER_SECOND / frequency;
        event.time = (uint64_t)MIN(time, UINT64_MAX);
    }
    if (event.kind == LOG_ENTRY) {
        arguments_decode(&system_probe(recorder->system, event.probe)->arguments,
                         system_pointer_size(recorder->system), &event);
    } else {
        event.argument_count = 0;
    }
    struct recent_events *recent = &recorder->so_far.recent[event.cpu];

    recent->events[recent->count++ % RECENT_EVENT_COUNT] = event;
    recorder->counts[event.probe][event.kind]++;
    recorder->so_far.written++;
    if (recorder->writer && recorder->so_far.written > recorder->in_file) {
        trace_writer_add_event(recorder->writer, &event);
        recorder->in_file++;
    }
}

static bool attach(struct recorder *recorder)
{
    const struct ram *ram = recorder->ram;
    const uint64_t address = recorder->system->tracer.log_physical;

    if (!recorder->so_far.reader.buffer &&
        (address == 0 || address >= ram->size ||
         !log_reader_open(&recorder->so_far.reader, ram->bytes + address, ram->size - address))) {
        recorder->so_far.reader.buffer = NULL;
    }
    if (recorder->so_far.reader.buffer) {
        ram_note_write(ram, address, log_slots_offset(recorder->so_far.reader.cpu_count, 0, 0));
    }
    return recorder->so_far.reader.buffer != NULL;
}

void recorder_drain(struct recorder *recorder, const struct machine *machine)
{
    if (attach(recorder)) {
        if (machine->runs_concurrently) {
            recorder->so_far.reader.buffer->patience = PATIENCE;
        }
        log_reader_drain(&recorder->so_far.reader, record, recorder);
    }
}

static void take_rest(struct recorder *recorder)
{
    log_reader_finish(&recorder->so_far.reader, record, recorder);
    recorder->so_far.dropped += log_reader_lost(&recorder->so_far.reader);
    recorder->so_far.reader.buffer = NULL;
}

void recorder_let_go(struct recorder *recorder)
{
    if (attach(recorder)) {
        take_rest(recorder);
    }
}

void recorder_finish(struct recorder *recorder, const struct machine *machine,
                     const struct physical_memory *memory)
{
    struct log_reader *reader = &recorder->so_far.reader;

    if (!attach(recorder)) {
        return;
    }
    if (!machine->runs_concurrently) { /* Its RAM stays as it is. */
        take_rest(recorder);
        return;
    }
    const size_t size = log_buffer_size(reader->cpu_count, reader->slot_count);
    const uint64_t address = (uint64_t)((uint8_t *)reader->buffer - machine->ram.bytes);
    void *copy = g_aligned_alloc(1, size, LOG_CACHE_LINE);

    if (memory->read(memory->context, address, copy, size)) {
        reader->buffer = copy;
    }
    take_rest(recorder);
    g_aligned_free(copy);
}
