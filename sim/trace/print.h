/* The text and the JSON of an event, which views and post-mortems share. */
#pragma once

#include <stdio.h>

#include "sim/trace/format.h"

/* "demo!Fib", or "demo!Fib+0x1c" for a place. */
void trace_print_name(FILE *out, const struct trace_probe *probe);

/* The name, and the event's arguments if it has any: "demo!Fib(0xa)". */
void trace_print_call(FILE *out, const struct trace_probe *probe, const struct log_event *event);

/* The JSON members that all of a probe's events have. The caller frees them. */
char *trace_json_members(const struct trace_probe *probe);

/* One object, and a newline. `members` are the probe's. */
void trace_print_json(FILE *out, const struct trace_probe *probe, const char *members,
                      const struct log_event *event);
