/*
 * Running a check on every thread, in its own context. There its stack is in memory and holds
 * still, and whatever it was doing lies above the check's own frames.
 */
#pragma once

#include "cores/ports/nt/tracer.h"

/* Runs at APC_LEVEL. */
typedef bool tracer_thread_check(void);

/*
 * Returns once `check` has passed on each thread but the caller's, or that thread has ended, and
 * each CPU has left DISPATCH_LEVEL, where idle threads and ending threads do their work.
 *
 * After STATUS_DEVICE_BUSY, `*busy_thread` is the id of the thread that took too long.
 */
NTSTATUS tracer_visit_threads(tracer_thread_check *check, uint32_t *busy_thread);
