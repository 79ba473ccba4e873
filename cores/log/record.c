#include "cores/log/record.h"

/* A record's first byte. */
enum {
    TAG_KIND_MASK = 0x0f,
    TAG_HAS_DATA = 0x10,
    TAG_HAS_ARGUMENTS = 0x20,
    TAG_HAS_VALUE = 0x40,
    TAG_HAS_THREAD = 0x80,
};

/* Unsigned LEB128. */
static uint8_t *put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7) {
        *out++ = (uint8_t)(number | 0x80);
    }
    *out++ = (uint8_t)number;
    return out;
}

size_t log_record_encode(struct log_event *previous, const struct log_event *event,
                         uint8_t record[LOG_MAX_RECORD_SIZE])
{
    uint8_t *out = record + 1;

    record[0] = event->kind;
    if (event->cpu != previous->cpu || event->pid != previous->pid || event->tid != previous->tid) {
        record[0] |= TAG_HAS_THREAD;
        out = put_number(out, event->cpu);
        out = put_number(out, event->pid);
        out = put_number(out, event->tid);
    }
    out = put_number(out, event->time - previous->time);
    out = put_number(out, event->probe);
    if (event->value != 0) {
        record[0] |= TAG_HAS_VALUE;
        out = put_number(out, event->value);
    }
    if (event->argument_count != 0) {
        record[0] |= TAG_HAS_ARGUMENTS;
        out = put_number(out, event->argument_count);
        for (unsigned i = 0; i < event->argument_count; i++) {
            out = put_number(out, event->arguments[i]);
        }
    }
    if (event->data_size != 0) {
        record[0] |= TAG_HAS_DATA;
        out = put_number(out, event->data_size);
        __builtin_memcpy(out, event->data, event->data_size);
        out += event->data_size;
    }
    __builtin_memcpy(previous, event, offsetof(struct log_event, arguments));
    return (size_t)(out - record);
}

struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool damaged;
};

static inline uint64_t take_number(struct cursor *cursor, uint64_t maximum)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && cursor->next != cursor->end; shift += 7) {
        const uint8_t byte = *cursor->next++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            cursor->damaged |= number > maximum;
            return number;
        }
    }
    cursor->damaged = true;
    return 0;
}

size_t log_record_decode(struct log_event *event, const uint8_t *record, size_t size)
{
    if (size == 0 || (record[0] & TAG_KIND_MASK) >= LOG_KIND_COUNT) {
        return 0;
    }
    struct cursor cursor = {record + 1, record + size, false};

    event->kind = record[0] & TAG_KIND_MASK;
    if (record[0] & TAG_HAS_THREAD) {
        event->cpu = (uint8_t)take_number(&cursor, LOG_MAX_CPUS - 1);
        event->pid = (uint32_t)take_number(&cursor, UINT32_MAX);
        event->tid = (uint32_t)take_number(&cursor, UINT32_MAX);
    }
    event->time += take_number(&cursor, UINT64_MAX - event->time);
    event->probe = (uint32_t)take_number(&cursor, LOG_MAX_PROBES - 1);
    event->value = record[0] & TAG_HAS_VALUE ? take_number(&cursor, UINT64_MAX) : 0;
    event->argument_count =
        record[0] & TAG_HAS_ARGUMENTS ? (uint8_t)take_number(&cursor, LOG_MAX_ARGUMENTS) : 0;
    for (unsigned i = 0; i < event->argument_count && !cursor.damaged; i++) {
        event->arguments[i] = take_number(&cursor, UINT64_MAX);
    }
    event->data_size = record[0] & TAG_HAS_DATA ? (uint16_t)take_number(&cursor, LOG_MAX_DATA) : 0;
    event->data = cursor.next;
    return cursor.damaged || event->data_size > cursor.end - cursor.next
               ? 0
               : (size_t)(cursor.next - record) + event->data_size;
}
