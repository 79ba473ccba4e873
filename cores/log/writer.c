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

bool log_write(struct log_buffer *buffer, const struct log_event *event)
{
    const uint32_t argument_count = event->kind == LOG_ENTRY ? event->argument_count : 0;
    struct log_reservation reservation;

    if (!log_reserve(buffer, event->cpu, log_length(argument_count), &reservation)) {
        return false;
    }
    reservation.slot->probe_and_kind = event->probe << 8 | event->kind;
    reservation.slot->pid = event->pid;
    reservation.slot->tid = event->tid;
    reservation.slot->time = event->time;
    reservation.slot->value = event->kind == LOG_ENTRY ? argument_count : event->value;
    for (uint32_t i = 0; i < argument_count; i++) {
        log_arguments(reservation)[i] = (uintptr_t)event->arguments[i];
    }
    log_commit(reservation);
    return true;
}
