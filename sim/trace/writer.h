/*
 * Writing a trace file as the run goes. Each chunk reaches the file when it is complete.
 * After a write fails the others do nothing, and trace_writer_check reports it.
 */
#pragma once

#include "cores/log/trace_format.h"
#include "sim/base/error.h"
#include "sim/base/text.h"

struct trace_writer;

/* `info` is the INFO chunk's object. */
struct trace_writer *trace_writer_create(const char *path, const json_t *info, GError **error);

/* Appends to the probes, which are numbered from 0. */
void trace_writer_add_probes(struct trace_writer *writer, const struct trace_probe *probes,
                             size_t count);

void trace_writer_add_module(struct trace_writer *writer, const struct trace_module *module);

/* `name` is that of its program's file. */
void trace_writer_add_process(struct trace_writer *writer, uint32_t pid, const char *name);

/* For a chunk that has no order with the events. */
void trace_writer_add_chunk(struct trace_writer *writer, const char *type, const void *content,
                            size_t size);

/* Times are in nanoseconds, and never go backwards. */
void trace_writer_add_event(struct trace_writer *writer, const struct log_event *event);

bool trace_writer_check(const struct trace_writer *writer, GError **error);

/* Writes the last events, and the DONE chunk unless `end` is NULL. Frees the writer. */
bool trace_writer_finish(struct trace_writer *writer, const json_t *end, GError **error);
