/* tracer.sys: the probe, patch and log cores bound to NT. It uses only what Windows exports. */
#pragma once

#include <ntifs.h>

#include "cores/control/protocol.h"
#include "cores/probe/fbt.h"

#define TRACER_POOL_TAG 0x7254744e /* "NtTr" */

/* engine.c */
NTSTATUS tracer_start(const struct tracer_start *start, struct tracer_layout *layout);
bool tracer_is_started(void);
void tracer_identify(struct fbt_caller *caller);

/* unsafe.c */
NTSTATUS tracer_make_unsafe(void);

/* threads.c */
NTSTATUS tracer_watch_threads(void);

/* requests.c */
NTSTATUS tracer_watch_images(void);
NTSTATUS tracer_arm(const struct tracer_arm *request, size_t size);
void tracer_query(struct tracer_state *state);

/* install.c. On failure nothing is patched, and `state` may say which probe failed. */
extern struct fbt_stub tracer_stubs[TRACER_MAX_PROBES];
NTSTATUS tracer_install(const struct tracer_arm *request, uint8_t *image, size_t image_size,
                        struct tracer_state *state);
NTSTATUS tracer_set_events(const struct tracer_events *changes, size_t count);
