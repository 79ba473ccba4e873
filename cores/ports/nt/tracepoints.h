/*
 * The tracer's tracepoints. The caller writes and restores their INT3 bytes, and makes one of these
 * calls at a time, at PASSIVE_LEVEL.
 */
#pragma once

#include "cores/pe/image.h"
#include "cores/ports/nt/tracer.h"

struct fbt_probe;

/*
 * Gets ready for an INT3 at the request's site in `image`, which is mapped. The first call hooks
 * the breakpoint vector. The request's number is valid and free. `probe` lives until removal, and
 * its events may change.
 *
 * STATUS_NOT_SUPPORTED          no tracepoint can go there, or this system cannot be hooked
 * STATUS_REVISION_MISMATCH      the instruction is not the one that the request describes
 * STATUS_CONFLICTING_ADDRESSES  the address has a tracepoint
 * STATUS_INSUFFICIENT_RESOURCES
 */
NTSTATUS tracer_add_tracepoint(const struct tracer_probe *request, const struct fbt_probe *probe,
                               const struct pe_image *image);

/* The byte is back, or the module is gone. Waits for active traps. Ignores other numbers. */
void tracer_remove_tracepoint(uint32_t number);

/*
 * All tracepoints are removed. Succeeds if nothing is hooked. Fails with STATUS_DEVICE_BUSY, and
 * changes nothing, while another driver's hook lies over ours: the tracer must then stay loaded.
 */
NTSTATUS tracer_unhook_breakpoints(void);
