#include "cores/log/writer.h"

void log_buffer_init(struct log_buffer *buffer, uint32_t cpu_count, uint32_t slot_count)
{
    __builtin_memset(buffer, 0, log_buffer_size(cpu_count, slot_count));
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        struct log_ring *ring = &buffer->rings[cpu];

        ring->limit = slot_count;
        ring->slot_mask = slot_count - 1;
        ring->slots_distance =
            (uint32_t)((char *)buffer + log_slots_offset(cpu_count, slot_count, cpu) -
                       (char *)ring);
    }
    buffer->cpu_count = cpu_count;
    buffer->slot_count = slot_count;
    buffer->word_size = sizeof(uintptr_t);
    buffer->magic = LOG_BUFFER_MAGIC;
}

/* memcpy may be the kernel's, and so be probed, and it may use vector registers. */
__attribute__((no_builtin)) static void log_copy(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t done = 0;

    for (; size - done >= sizeof(uint32_t); done += sizeof(uint32_t)) {
        store32(to + done, load32(from + done));
    }
    for (; done < size; done++) {
        to[done] = from[done];
    }
}

static void write_data(struct log_ring *ring, uint32_t position, const uint8_t *data, uint32_t size)
{
    uint8_t *bytes = (uint8_t *)ring + ring->slots_distance;
    const size_t start = (position & ring->slot_mask) * sizeof(struct log_slot) + sizeof(size);
    const size_t to_end = ((size_t)ring->slot_mask + 1) * sizeof(struct log_slot) - start;
    const size_t first = size < to_end ? size : to_end;

    store32(bytes + start - sizeof(size), size);
    log_copy(bytes + start, data, first);
    log_copy(bytes, data + first, size - first);
}

bool log_write(struct log_buffer *buffer, const struct log_event *event)
{
    const bool has_fields = log_kind_has_fields(event->kind);
    const bool has_value = event->kind != LOG_ENTRY && !has_fields;
    const uint32_t count = has_value ? 0 : event->argument_count;
    const uint32_t length = has_fields ? log_length_with_fields(count) : log_length(count);
    const uint32_t data_length = log_data_length(event->data_size);
    struct log_reservation reservation;

    if (!log_reserve(buffer, event->cpu, length + data_length, &reservation)) {
        return false;
    }
    reservation.slot->probe_and_kind = event->probe << 8 | event->kind;
    reservation.slot->pid = event->pid;
    reservation.slot->tid = event->tid;
    reservation.slot->time = event->time;
    reservation.slot->value = has_value ? event->value : count;
    for (uint32_t i = 0; i < count; i++) {
        if (has_fields) {
            log_fields(reservation)[i] = event->arguments[i];
        } else {
            log_arguments(reservation)[i] = (uintptr_t)event->arguments[i];
        }
    }
    if (data_length != 0) {
        reservation.slot->probe_and_kind |= LOG_HAS_DATA;
        write_data(&buffer->rings[event->cpu], reservation.stamp - data_length, event->data,
                   event->data_size);
    }
    log_commit(reservation);
    return true;
}
