/* A system call's arguments, by name and decoded. Missing and unsound items are left out. */
#pragma once

#include "cores/log/trace_format.h"
#include "sim/trace/emit.h"

/* Every argument. `end` may be NULL; otherwise what the call gave back is shown in its place. */
void syscall_emit_arguments(struct emitter *emitter, const struct trace_probe *probe,
                            const struct log_event *entry, const struct log_event *end);

bool syscall_has_outputs(const struct trace_probe *probe, const struct log_event *end);

/* Only what the call gave back. */
void syscall_emit_outputs(struct emitter *emitter, const struct trace_probe *probe,
                          const struct log_event *end);
