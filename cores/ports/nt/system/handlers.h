/*
 * A TDI client's event handlers, which a transport calls with no IRP. The tracer puts its own
 * between.
 */
#pragma once

#include "cores/ports/nt/system/filter.h"

void tracer_wrap_handlers(void);

/* Passes on a TDI_SET_EVENT_HANDLER. */
NTSTATUS tracer_pass_handler(const struct filter *filter, PIRP irp);

/* For a file's cleanup, after which the transport calls none of its handlers. */
void tracer_retire_handlers(const FILE_OBJECT *file);
/* For its close; or with NULL for all, when no thread is in the tracer. */
void tracer_forget_handlers(const FILE_OBJECT *file);

/* Gives the transports the clients' own handlers again. */
void tracer_unwrap_handlers(void);
