/*
 * Draining a trace buffer into one stream in time order.
 *
 * The writers may be running, or may have crashed and scribbled on the buffer: the reader trusts
 * nothing in it after log_reader_open.
 */
#pragma once

#include "cores/log/buffer.h"

struct log_reader {
    struct log_buffer *buffer;
    uint32_t cpu_count;
    uint32_t slot_count;
    uint32_t word_size;
    uint32_t tails[LOG_MAX_CPUS];
    uint64_t last_time;
    uint8_t *data; /* LOG_MAX_DATA bytes for the latest event's. Until the user sets it, data is
                      dropped. */
    uint64_t torn; /* events that a writer began and never finished; neighbours count as one */
};

typedef void log_consumer(void *context, const struct log_event *event);

/* Returns false unless the `size` bytes at `memory` hold a whole buffer. */
bool log_reader_open(struct log_reader *reader, void *memory, size_t size);

/*
 * Passes on the events that are certain to precede all later ones, and frees their slots. Times
 * never go backwards: an event that was overtaken on its way into the ring gets the time of the
 * one before it.
 */
void log_reader_drain(struct log_reader *reader, log_consumer *consume, void *context);

/* The same up to a time, for merging a buffer with another. */
void log_reader_drain_until(struct log_reader *reader, uint64_t time, bool are_writers_gone,
                            log_consumer *consume, void *context);

/* Passes on everything that is left, once the writers have stopped for good. */
void log_reader_finish(struct log_reader *reader, log_consumer *consume, void *context);

/* Events that the writers dropped or left unfinished. */
uint64_t log_reader_lost(const struct log_reader *reader);
