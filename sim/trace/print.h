/* The text and the JSON of an event, which views and post-mortems share. */
#pragma once

#include <stdio.h>

#include "cores/log/data.h"
#include "cores/log/trace_format.h"

/* "demo!Fib", or "demo!Fib+0x1c" for a place, or "fs:read" for what is no call. */
void trace_print_name(FILE *out, const struct trace_probe *probe);

/* The event's first item of this type, or NULL. */
const struct log_item *trace_find_item(const struct log_event *event, enum log_item_type type);

/* The name, and the event's arguments, outputs or fields if it has any: "demo!Fib(0xa)". */
void trace_print_call(FILE *out, const struct trace_probe *probe, const struct log_event *event);

/* The same for an entry, with the outputs of the call's end among its arguments. */
void trace_print_whole_call(FILE *out, const struct trace_probe *probe,
                            const struct log_event *entry, const struct log_event *end);

/* How a call or a request ended: "0x37", or "STATUS_SUCCESS" from a system call. */
void trace_print_value(FILE *out, const struct trace_probe *probe, const struct log_event *event);

/* The JSON members that all of a probe's events have. The caller frees them. */
char *trace_json_members(const struct trace_probe *probe);

/* An object without its closing brace, so that more can follow. `members` are the probe's. */
void trace_print_json_start(FILE *out, const struct trace_probe *probe, const char *members,
                            const char *process, const struct log_event *event);

/* The whole object, and a newline. */
void trace_print_json(FILE *out, const struct trace_probe *probe, const char *members,
                      const struct log_event *event);
