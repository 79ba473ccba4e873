/* The fake kernel's system services. Their names here start with Nt. */
#pragma once

#include "cores/control/protocol.h"
#include "cores/log/trace_format.h"
#include "sim/inspect/arguments.h"

bool service_exists(const char *name);

/* The rest take only one that does. */

/* Fills in the probe's parameters, which are static. */
void service_describe(const char *name, struct trace_probe *probe);

struct argument_layout service_arguments(const char *name, size_t word_size);

/* Fills in the source's name and captures. */
void service_as_source(const char *name, struct tracer_source *source);
