/* Reading a trace file from start to end, with memory for one chunk. The bytes may be hostile. */
#pragma once

#include "sim/base/error.h"
#include "sim/trace/facts.h"

struct trace_reader;

struct trace_reader *trace_reader_open(const char *path, GError **error);
void trace_reader_close(struct trace_reader *reader);

/* The next event, whose probe is among the facts, or NULL after the last whole chunk. */
const struct log_event *trace_reader_next(struct trace_reader *reader);

const struct trace_facts *trace_reader_facts(const struct trace_reader *reader);

/* ---- Chunk by chunk, in place of events ---- */

/* Its content lasts until the next one is read. */
struct trace_chunk {
    char type[4];
    uint64_t offset;
    const uint8_t *content;
    size_t size;
};

/* False at the end, which the facts explain. */
bool trace_reader_next_chunk(struct trace_reader *reader, struct trace_chunk *chunk);

/* After that: one of them again. */
bool trace_reader_chunk_at(struct trace_reader *reader, uint64_t offset, struct trace_chunk *chunk);
