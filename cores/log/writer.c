#include "cores/log/writer.h"

void log_buffer_init(struct log_buffer *buffer, uint32_t cpu_count, uint32_t slot_count)
{
    __builtin_memset(buffer, 0, log_buffer_size(cpu_count, slot_count));
    buffer->cpu_count = cpu_count;
    buffer->slot_count = slot_count;
    buffer->magic = LOG_BUFFER_MAGIC;
}
