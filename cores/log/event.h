/* One traced event. */
#pragma once

#include "cores/base/bytes.h"

/* Trace files store these numbers. */
enum log_kind {
    LOG_ENTRY = 0,
    LOG_RETURN = 1,     /* `value` is the return register */
    LOG_UNWIND = 2,     /* the call ended without returning; `value` is the exception code, or 0 */
    LOG_HIT = 3,        /* a tracepoint's instruction ran */
    LOG_MESSAGE = 4,    /* an ETW event, which is in its data */
    LOG_NOTE = 5,       /* something that is no call; its arguments are its fields */
    LOG_COMPLETION = 6, /* of a request, which is a note. Its fields are below. */
    LOG_KIND_COUNT,
};

enum log_completion_field {
    LOG_REQUEST_ID, /* as the request's own first field */
    LOG_REQUEST_STATUS,
    LOG_REQUEST_INFORMATION,
    LOG_COMPLETION_FIELDS,
};

/* Fields have 64 bits on every architecture. */
static inline bool log_kind_has_fields(unsigned kind)
{
    return kind == LOG_NOTE || kind == LOG_COMPLETION;
}

enum {
    LOG_MAX_CPUS = 64,
    LOG_MAX_PROBES = 1 << 24,
    LOG_MAX_ARGUMENTS = 16,
    LOG_MAX_DATA = 8192, /* bytes */
};

struct log_event {
    uint64_t time; /* in ticks of the writer's clock */
    uint64_t value;
    uint32_t probe;
    uint32_t pid;
    uint32_t tid;
    uint8_t cpu;
    uint8_t kind;
    uint8_t argument_count;
    uint64_t arguments[LOG_MAX_ARGUMENTS]; /* machine words */
    uint16_t data_size;
    const uint8_t *data; /* see data.h. From a reader, it lasts until the next event. */
};
