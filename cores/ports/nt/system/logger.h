/* Writing the log to a file from inside the machine, where no host reads it. */
#pragma once

#include "cores/log/reader.h"
#include "cores/ports/nt/caller.h"

/* ---- logger.c: TRACER_START_LOG, TRACER_FLUSH_LOG and TRACER_STOP_LOG ---- */

NTSTATUS tracer_start_log(const struct tracer_log *request);
NTSTATUS tracer_flush_log(void);
NTSTATUS tracer_stop_log(void);

/* The one thread that touches the file, or NULL. */
extern void *_Atomic tracer_log_thread;

/* Not under Wine. */
static inline bool tracer_is_writing_log(void)
{
    return atomic_load_explicit(&tracer_log_thread, memory_order_relaxed) ==
           tracer_current_thread();
}

/* ---- mapping.c: the buffer that programs write to ---- */

void tracer_init_mappings(void);
/* These two run in the process that asks. */
NTSTATUS tracer_map_log(PFILE_OBJECT file, uint64_t *address);
void tracer_unmap_log(const FILE_OBJECT *file);
/* No file is open on the device. */
void tracer_free_mappings(void);

/* For the logger's thread. The events are whatever a program has made of them. */
void tracer_drain_mapped(uint64_t time, log_consumer *consume, void *context);
uint64_t tracer_mapped_lost(void);
