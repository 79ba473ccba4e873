#include "cores/log/reader.h"

bool log_reader_open(struct log_reader *reader, void *memory, size_t size)
{
    struct log_buffer *buffer = memory;

    if (size < sizeof(*buffer) || (uintptr_t)memory % LOG_CACHE_LINE != 0 ||
        buffer->magic != LOG_BUFFER_MAGIC) {
        return false;
    }
    *reader = (struct log_reader){
        .buffer = buffer,
        .cpu_count = buffer->cpu_count,
        .slot_count = buffer->slot_count,
        .word_size = buffer->word_size == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t),
    };
    if (!log_geometry_is_valid(reader->cpu_count, reader->slot_count) ||
        log_buffer_size(reader->cpu_count, reader->slot_count) > size) {
        return false;
    }
    for (uint32_t cpu = 0; cpu < reader->cpu_count; cpu++) {
        reader->tails[cpu] = buffer->rings[cpu].limit - reader->slot_count;
    }
    return true;
}

static struct log_slot *slot_at(const struct log_reader *reader, uint32_t cpu, uint32_t position)
{
    struct log_slot *slots = (void *)((char *)reader->buffer +
                                      log_slots_offset(reader->cpu_count, reader->slot_count, cpu));

    return &slots[position & (reader->slot_count - 1)];
}

/* The slots of the event at `position`, or 0 if its writer has not finished it. */
static uint32_t finished_length(const struct log_reader *reader, uint32_t cpu, uint32_t position,
                                uint32_t end)
{
    const uint32_t length =
        atomic_load_explicit(&slot_at(reader, cpu, position)->stamp, memory_order_acquire) -
        position;
    const bool has_data = slot_at(reader, cpu, position)->probe_and_kind & LOG_HAS_DATA;
    const uint32_t most = 1 + LOG_SPARE_SLOTS + (has_data ? log_data_length(LOG_MAX_DATA) : 0);

    return length <= most && length <= end - position ? length : 0;
}

static uint32_t ring_end(const struct log_reader *reader, uint32_t cpu)
{
    const uint32_t pending = reader->buffer->rings[cpu].head - reader->tails[cpu];
    return reader->tails[cpu] + (pending < reader->slot_count ? pending : reader->slot_count);
}

/* The next event of one ring. */
struct cursor {
    const struct log_slot *slot; /* NULL if there is none */
    uint32_t length;
    uint32_t head; /* of those slots, the ones before its data */
    uint32_t end;
};

static bool has_arguments(uint32_t kind)
{
    return kind == LOG_ENTRY || log_kind_has_fields(kind);
}

static uint32_t argument_size(const struct log_reader *reader, uint32_t kind)
{
    return log_kind_has_fields(kind) ? sizeof(uint64_t) : reader->word_size;
}

static uint32_t head_length(const struct log_reader *reader, const struct cursor *cursor)
{
    const uint32_t kind = cursor->slot->probe_and_kind & UINT8_MAX;
    const uint64_t count = has_arguments(kind ^ LOG_HAS_DATA) ? cursor->slot->value : 0;
    const uint32_t per_slot = sizeof(struct log_slot) / argument_size(reader, kind ^ LOG_HAS_DATA);
    const uint32_t length =
        kind & LOG_HAS_DATA
            ? 1 + ((uint32_t)(count < LOG_MAX_ARGUMENTS ? count : LOG_MAX_ARGUMENTS) + per_slot -
                   1) /
                      per_slot
            : 1 + LOG_SPARE_SLOTS;

    return length < cursor->length ? length : cursor->length;
}

static void find_next(struct log_reader *reader, uint32_t cpu, bool skip_torn,
                      struct cursor *cursor)
{
    const uint32_t start = reader->tails[cpu];
    uint32_t *tail = &reader->tails[cpu];

    while ((cursor->length = finished_length(reader, cpu, *tail, cursor->end)) == 0 && skip_torn &&
           *tail != cursor->end) {
        ++*tail;
    }
    reader->torn += *tail != start;
    cursor->slot = cursor->length != 0 ? slot_at(reader, cpu, *tail) : NULL;
    cursor->head = cursor->slot ? head_length(reader, cursor) : 0;
}

/* Returns its size. */
static uint16_t unpack_data(struct log_reader *reader, uint32_t cpu, uint32_t position,
                            uint32_t length)
{
    const uint8_t *first = (const uint8_t *)slot_at(reader, cpu, position);
    const uint32_t size = length != 0 ? load32(first) : 0;

    if (!reader->data || size > LOG_MAX_DATA || log_data_length(size) != length) {
        return 0;
    }
    for (size_t done = 0, skipped = sizeof(size); done < size; skipped = 0) {
        const size_t room = sizeof(struct log_slot) - skipped;
        const size_t piece = size - done < room ? size - done : room;

        __builtin_memcpy(reader->data + done,
                         (const uint8_t *)slot_at(reader, cpu, position++) + skipped, piece);
        done += piece;
    }
    return (uint16_t)size;
}

static void unpack(struct log_reader *reader, uint32_t cpu, const struct cursor *cursor,
                   struct log_event *event)
{
    const struct log_slot *slot = cursor->slot;
    const uint8_t *words = (const uint8_t *)(slot + 1);
    const size_t size = (cursor->head - 1) * sizeof(*slot);
    const uint64_t time = slot->time;
    const uint64_t value = slot->value;

    if (time > reader->last_time) {
        reader->last_time = time;
    }
    event->time = reader->last_time;
    event->probe = slot->probe_and_kind >> 8;
    event->pid = slot->pid;
    event->tid = slot->tid;
    event->cpu = (uint8_t)cpu;
    event->kind = (uint8_t)(slot->probe_and_kind & ~LOG_HAS_DATA);
    event->data = reader->data;
    event->data_size =
        unpack_data(reader, cpu, reader->tails[cpu] + cursor->head, cursor->length - cursor->head);
    event->value = has_arguments(event->kind) ? 0 : value;
    event->argument_count = 0;

    const uint32_t width = argument_size(reader, event->kind);

    for (size_t offset = 0; offset < size && event->argument_count < value &&
                            event->argument_count < LOG_MAX_ARGUMENTS;
         offset += width) {
        event->arguments[event->argument_count++] =
            width == sizeof(uint32_t) ? load32(words + offset) : load64(words + offset);
    }
}

/* In the next lap, an argument or data must not pass for a stamp. */
static void free_event(struct log_reader *reader, uint32_t cpu, const struct cursor *cursor)
{
    const uint32_t position = reader->tails[cpu];
    struct log_slot *slots = slot_at(reader, cpu, position);

    for (uint32_t i = 1; i < cursor->length; i++) {
        struct log_slot *slot = i < cursor->head ? &slots[i] : slot_at(reader, cpu, position + i);

        atomic_store_explicit(&slot->stamp, position, memory_order_relaxed);
    }
    reader->tails[cpu] += cursor->length;
}

static void merge(struct log_reader *reader, uint64_t horizon, bool skip_torn,
                  log_consumer *consume, void *context)
{
    const uint32_t cpu_count = reader->cpu_count;
    struct cursor cursors[LOG_MAX_CPUS];
    struct log_event event = {0};

    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        cursors[cpu].end = ring_end(reader, cpu);
        find_next(reader, cpu, skip_torn, &cursors[cpu]);
    }
    for (;;) {
        const struct log_slot *earliest = NULL;
        uint32_t from = 0;

        for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
            const struct log_slot *next = cursors[cpu].slot;

            if (next && (!earliest || next->time < earliest->time)) {
                earliest = next;
                from = cpu;
            }
        }
        if (!earliest || earliest->time > horizon) {
            break;
        }
        unpack(reader, from, &cursors[from], &event);
        consume(context, &event);
        free_event(reader, from, &cursors[from]);
        find_next(reader, from, skip_torn, &cursors[from]);
    }
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        reader->buffer->rings[cpu].limit = reader->tails[cpu] + reader->slot_count;
    }
}

/*
 * The rings cannot all be looked at in one instant, and a thread may move between them meanwhile.
 * So a first look fixes a horizon, the latest time seen. Whatever caused an event up to that time
 * was in its ring before the first look ended, and the second look, in merge, finds it.
 */
void log_reader_drain(struct log_reader *reader, log_consumer *consume, void *context)
{
    uint64_t horizon = 0;

    for (uint32_t cpu = 0; cpu < reader->cpu_count; cpu++) {
        const uint32_t end = ring_end(reader, cpu);
        uint32_t position = reader->tails[cpu];

        for (uint32_t length; (length = finished_length(reader, cpu, position, end)) != 0;
             position += length) {
            const uint64_t time = slot_at(reader, cpu, position)->time;

            horizon = time > horizon ? time : horizon;
        }
    }
    merge(reader, horizon, false, consume, context);
}

void log_reader_drain_until(struct log_reader *reader, uint64_t time, bool are_writers_gone,
                            log_consumer *consume, void *context)
{
    merge(reader, time, are_writers_gone, consume, context);
}

void log_reader_finish(struct log_reader *reader, log_consumer *consume, void *context)
{
    merge(reader, UINT64_MAX, true, consume, context);
}

uint64_t log_reader_lost(const struct log_reader *reader)
{
    uint64_t lost = reader->torn;

    for (uint32_t cpu = 0; cpu < reader->cpu_count; cpu++) {
        lost += reader->buffer->rings[cpu].dropped;
    }
    return lost;
}
