/*
 * Writing a trace file where there is no C library, and no compressor: its zstd frames hold their
 * content as it is.
 */
#pragma once

#include "cores/log/record.h"
#include "cores/log/trace_format.h"

enum {
    LOG_FILE_CHUNK_SIZE = 128 << 10, /* zstd's largest block */
    LOG_CLOCK_FRACTION_BITS = 24,
};

/* From the ticks of events to nanoseconds. */
struct log_clock {
    uint64_t scale;
    uint64_t offset;
};

/* One moment by both clocks. */
struct log_moment {
    uint64_t ticks;
    uint64_t nanoseconds;
};

/* It starts as zeros, but for the first three. */
struct log_file {
    bool (*write)(void *context, const void *bytes, size_t size);
    void *context;
    struct log_clock clock;

    uint64_t written; /* events */
    uint64_t lost;    /* to a write that failed, after which there is no other */
    bool has_failed;

    uint64_t latest_time;
    struct log_event previous;
    uint32_t event_count; /* in the chunk at hand */
    uint32_t size;        /* of its content */
    struct {
        struct trace_chunk_header header;
        uint32_t magic;
        uint8_t descriptor;
        uint32_t content_size;
        uint8_t block_header[3];
        uint8_t content[LOG_FILE_CHUNK_SIZE];
    } WIRE_FORMAT chunk;
};

/* A performance counter's value. */
static inline uint64_t log_nanoseconds(uint64_t count, uint64_t frequency)
{
    const uint64_t billion = 1000000000;

    return count / frequency * billion + count % frequency * billion / frequency;
}

/* The moments are less than 18 minutes apart. */
struct log_clock log_clock_between(struct log_moment first, struct log_moment second);

/* The header and INFO, for this architecture. To go on with a file, leave it out. */
void log_file_begin(struct log_file *file, const char *machine, unsigned cpu_count);

/* Each name is shorter than 1,024 bytes. */
void log_file_add_probe(struct log_file *file, const struct trace_probe *probe);
void log_file_add_process(struct log_file *file, uint32_t pid, const uint16_t *name, size_t length);

/* Its time is in ticks. One that is late gets the time of the one before it. */
void log_file_add_event(struct log_file *file, const struct log_event *event);

/* These two return false if any write has failed. */
bool log_file_flush(struct log_file *file);
bool log_file_end(struct log_file *file, uint64_t dropped);
