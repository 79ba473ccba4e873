/* The requests of cores/control/protocol.h. They may come from any administrator's program. */
#pragma once

#include "cores/ports/nt/tracer.h"

void tracer_init_requests(void);
NTSTATUS tracer_serve_request(PIRP irp, ULONG_PTR *reply_size);
