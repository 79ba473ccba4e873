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
