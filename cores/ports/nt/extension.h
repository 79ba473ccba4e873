/* The tracer as the kernel's trace extension. */
#pragma once

#include "cores/ports/nt/ddk/dynamic_trace.h"
#include "cores/ports/nt/tracer.h"

extern const TRACE_API *tracer_kernel_api; /* NULL unless the kernel has connected us */

/*
 * Copies in pieces of 1, 2, 4 or 8 bytes, and returns FALSE at a fault. With the kernel connected
 * that holds at any IRQL, and without it only for user addresses below DISPATCH_LEVEL.
 */
BOOLEAN tracer_access_memory(void *safe, ULONG_PTR unsafe, SIZE_T size, SIZE_T chunk_size,
                             BOOLEAN is_read);

void tracer_init_extension(void);

/* Switches every source off, and unloads the plugins. */
void tracer_silence_extension(void);
/* Takes the callbacks back from the kernel, which waits for those that are running. */
void tracer_close_extension(void);

#define TRACER_ALL_SOURCES UINT32_MAX

/* sources.c: TRACER_ARM_SOURCES, and what TRACER_SET_EVENTS and TRACER_REMOVE mean for sources. */
NTSTATUS tracer_arm_sources(const struct tracer_source *sources, size_t count);
NTSTATUS tracer_set_source_events(uint32_t number, uint32_t events); /* or TRACER_ALL_SOURCES */

/* service_calls.c */
TRACE_SERVICE_CALLBACK tracer_on_service_entry;
TRACE_SERVICE_CALLBACK tracer_on_service_return;

/* services.c. One of these runs at a time, at PASSIVE_LEVEL, but for the plugins' two. */
void tracer_init_services(void);
NTSTATUS tracer_arm_service(const struct tracer_source *source);
void tracer_set_service_events(uint32_t number, uint32_t events); /* or TRACER_ALL_SOURCES */
NTSTATUS tracer_add_service_plugin(const char *name, unsigned plugin, uint32_t id);
NTSTATUS tracer_remove_service_plugin(const char *name, unsigned plugin); /* NULL for all */
void tracer_close_services(void);

/* etw.c. The callback's context is a plugin's number, or TRACER_MAX_PLUGINS for the probes. */
TRACE_EVENT_CALLBACK tracer_on_etw_event;
/* Starts the logger, if `*logger` is 0. */
NTSTATUS tracer_listen_to(ULONG *logger, unsigned context, const GUID *provider);
NTSTATUS tracer_stop_listening(ULONG *logger);
NTSTATUS tracer_arm_etw(const struct tracer_source *source);
NTSTATUS tracer_set_etw_events(uint32_t number, uint32_t events); /* or TRACER_ALL_SOURCES */
void tracer_close_etw(void);
