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
    };
    if (!log_geometry_is_valid(reader->cpu_count, reader->slot_count) ||
        log_buffer_size(reader->cpu_count, reader->slot_count) > size) {
        return false;
    }
    for (uint32_t cpu = 0; cpu < reader->cpu_count; cpu++) {
        reader->tails[cpu] = buffer->rings[cpu].tail;
    }
    return true;
}

/* The slot at `position`, or NULL if its writer has not finished it. */
static const struct log_slot *finished_slot(const struct log_reader *reader, uint32_t cpu,
                                            uint32_t position)
{
    const struct log_slot *slots =
        (const void *)((const char *)reader->buffer +
                       log_slots_offset(reader->cpu_count, reader->slot_count, cpu));
    const struct log_slot *slot = &slots[position & (reader->slot_count - 1)];

    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == position + 1 ? slot : NULL;
}

static uint32_t ring_end(const struct log_reader *reader, uint32_t cpu)
{
    const uint32_t pending = reader->buffer->rings[cpu].head - reader->tails[cpu];
    return reader->tails[cpu] + (pending < reader->slot_count ? pending : reader->slot_count);
}

static const struct log_slot *next_slot(struct log_reader *reader, uint32_t cpu, uint32_t end,
                                        bool skip_torn)
{
    for (; reader->tails[cpu] != end; reader->tails[cpu]++, reader->torn++) {
        const struct log_slot *slot = finished_slot(reader, cpu, reader->tails[cpu]);
        if (slot || !skip_torn) {
            return slot;
        }
    }
    return NULL;
}

static struct log_event unpack(struct log_reader *reader, uint32_t cpu, const struct log_slot *slot)
{
    const uint64_t time = slot->time;

    if (time > reader->last_time) {
        reader->last_time = time;
    }
    return (struct log_event){
        .time = reader->last_time,
        .value = slot->value,
        .probe = slot->probe_and_kind >> 8,
        .pid = slot->pid,
        .tid = slot->tid,
        .cpu = (uint8_t)cpu,
        .kind = (uint8_t)slot->probe_and_kind,
    };
}

static void merge(struct log_reader *reader, uint64_t horizon, bool skip_torn,
                  log_consumer *consume, void *context)
{
    const uint32_t cpu_count = reader->cpu_count;
    const struct log_slot *next[LOG_MAX_CPUS];
    uint32_t ends[LOG_MAX_CPUS];

    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        ends[cpu] = ring_end(reader, cpu);
        next[cpu] = next_slot(reader, cpu, ends[cpu], skip_torn);
    }
    for (;;) {
        const struct log_slot *earliest = NULL;
        uint32_t from = 0;

        for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
            if (next[cpu] && (!earliest || next[cpu]->time < earliest->time)) {
                earliest = next[cpu];
                from = cpu;
            }
        }
        if (!earliest || earliest->time > horizon) {
            break;
        }
        const struct log_event event = unpack(reader, from, earliest);
        consume(context, &event);
        reader->tails[from]++;
        next[from] = next_slot(reader, from, ends[from], skip_torn);
    }
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        reader->buffer->rings[cpu].tail = reader->tails[cpu];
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

        for (uint32_t position = reader->tails[cpu]; position != end; position++) {
            const struct log_slot *slot = finished_slot(reader, cpu, position);
            if (!slot) {
                break;
            }
            horizon = slot->time > horizon ? slot->time : horizon;
        }
    }
    merge(reader, horizon, false, consume, context);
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
