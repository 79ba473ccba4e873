#include "sim/scenario/recorder.h"

#include "cores/log/data.h"

#define NANOSECONDS_PER_SECOND 1000000000U
#define PATIENCE               2000000000U /* several seconds of spinning at a full ring */

void recorder_init(struct recorder *recorder, const struct system *system)
{
    recorder->system = system;
    recorder->counts = g_malloc0_n(system->probes->len, sizeof(*recorder->counts));
    recorder->module_numbers = g_hash_table_new(NULL, NULL);
    recorder->etw_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    recorder->modules_by_key = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < system->modules->len; i++) {
        struct module *module = system_module(system, i);
        const uint32_t key =
            log_image_key(module->file_name, module->pe.file->timestamp,
                          (uint32_t)align_up(module->pe.optional->image_size, PAGE_SIZE));

        g_hash_table_insert(recorder->modules_by_key, GUINT_TO_POINTER(key), module);
    }
}

void recorder_clear(struct recorder *recorder)
{
    g_free(recorder->counts);
    g_clear_pointer(&recorder->module_numbers, g_hash_table_unref);
    g_clear_pointer(&recorder->etw_numbers, g_hash_table_unref);
    g_clear_pointer(&recorder->modules_by_key, g_hash_table_unref);
}

/* The reader marks an event's slots as it frees them. Those of its data may wrap. */
static void note_write_to_slots(const struct recorder *recorder, const struct log_event *event)
{
    const struct log_reader *reader = &recorder->so_far.reader;
    const uint64_t ring = recorder->system->tracer.log_physical +
                          log_slots_offset(reader->cpu_count, reader->slot_count, event->cpu);
    const uint32_t first = reader->tails[event->cpu] % reader->slot_count;
    const uint32_t length = 1 + LOG_SPARE_SLOTS + log_data_length(event->data_size);
    const uint32_t to_end = reader->slot_count + LOG_SPARE_SLOTS - first;

    ram_note_write(recorder->ram, ring + first * sizeof(struct log_slot),
                   MIN(length, to_end) * sizeof(struct log_slot));
    if (event->data_size != 0 && first + length > reader->slot_count) {
        ram_note_write(recorder->ram, ring,
                       MIN(length, reader->slot_count) * sizeof(struct log_slot));
    }
}

static void write_event(struct recorder *recorder, struct log_event *event)
{
    if (event->kind == LOG_MESSAGE) {
        recorder_name_etw(recorder, event);
    }
    if (event->data_size != 0) {
        recorder_name_frames(recorder, event);
    }
    trace_writer_add_event(recorder->writer, event);
    recorder->in_file++;
}

static void record(void *context, const struct log_event *logged)
{
    struct recorder *recorder = context;
    const uint64_t frequency = recorder->system->kernel.ticks_per_second;
    struct log_event event = *logged;

    note_write_to_slots(recorder, &event);
    /* A driver may have scribbled on the buffer. */
    if (event.probe >= recorder->system->probes->len || event.kind >= LOG_KIND_COUNT) {
        recorder->so_far.dropped++;
        return;
    }
    if (event.kind != LOG_MESSAGE) {
        recorder->counts[event.probe][event.kind]++;
    } else if (!recorder_choose_etw(recorder, &event)) {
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
    } else if (!log_kind_has_fields(event.kind)) {
        event.argument_count = 0;
    }
    struct recent_events *recent = &recorder->so_far.recent[event.cpu];

    struct log_event *kept = &recent->events[recent->count++ % RECENT_EVENT_COUNT];

    *kept = event;
    kept->data_size = 0;
    recorder->so_far.written++;
    if (recorder->writer && recorder->so_far.written > recorder->in_file) {
        write_event(recorder, &event);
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
        recorder->so_far.reader.data = recorder->logged_data;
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
