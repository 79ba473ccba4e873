/* Reading a trace file from start to end, with memory for one chunk. The bytes may be hostile. */
#pragma once

#include "sim/base/error.h"
#include "sim/trace/format.h"

enum trace_ending {
    TRACE_NOT_AT_END,
    TRACE_COMPLETE,
    TRACE_TRUNCATED, /* as when the writer was killed, or is still running */
    TRACE_DAMAGED,
};

/* What the reader has learned so far. */
struct trace_facts {
    GArray *probes; /* of struct trace_probe */
    enum trace_ending ending;
    uint64_t ending_offset; /* of the chunk that is cut short or damaged */
    const char *outcome;    /* these three, if the trace is complete */
    const char *cause;      /* NULL after a run that went well */
    uint64_t dropped;
};

struct trace_reader;

struct trace_reader *trace_reader_open(const char *path, GError **error);
void trace_reader_close(struct trace_reader *reader);

/* The next event, whose probe is among the facts, or NULL after the last whole chunk. */
const struct log_event *trace_reader_next(struct trace_reader *reader);

const struct trace_facts *trace_reader_facts(const struct trace_reader *reader);

static inline const struct trace_probe *trace_probe_of(const struct trace_facts *facts,
                                                       uint32_t number)
{
    return &g_array_index(facts->probes, struct trace_probe, number);
}
