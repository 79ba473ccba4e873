#include "cores/log/writer.h"

void log_buffer_init(struct log_buffer *buffer, uint32_t cpu_count, uint32_t slot_count)
{
    __builtin_memset(buffer, 0, log_buffer_size(cpu_count, slot_count));
    buffer->cpu_count = cpu_count;
    buffer->slot_count = slot_count;
    buffer->magic = LOG_BUFFER_MAGIC;
}

bool log_wait_for_room(struct log_buffer *buffer, struct log_ring *ring)
{
    for (uint32_t tries = 0; tries <= buffer->patience; tries++) {
        const uint32_t tail = ring->tail;
        if (ring->head - tail < buffer->slot_count) {
            return true;
        }
    }
    buffer->patience = 0; /* The reader is gone. It sets this again if it comes back. */
    return false;
}
