/* Recording what a system call's arguments point to. No pointer is trusted. */
#pragma once

#include "cores/log/data.h"
#include "cores/ports/nt/thread_state.h"

/* `captures` has an enum tracer_capture for each argument. */
void tracer_capture_inputs(struct log_items *items, const struct traced_call *call,
                           const uint8_t *captures);
void tracer_capture_outputs(struct log_items *items, const struct traced_call *call,
                            const uint8_t *captures, NTSTATUS status);
