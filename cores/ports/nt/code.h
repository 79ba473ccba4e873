/* Writing to code, which is read-only and may be running on other CPUs. */
#pragma once

#include "cores/patch/edit.h"
#include "cores/pe/image.h"
#include "cores/ports/nt/tracer.h"

/* A second, writable mapping of locked pages. Returns NULL if there can be none. */
void *tracer_open_alias(const void *start, size_t size, PMDL *mdl);
void tracer_close_alias(PMDL mdl);

/* The executable section that holds all of [first, end) and has not been discarded, or NULL. */
const struct pe_section *tracer_code_section(const struct pe_image *image, int64_t first,
                                             int64_t end);

/*
 * Makes all of the edits, in order, or none. Each lies in a code section of `image`, and its `code`
 * is the address where it runs; the edits are of no use afterwards. Fails with
 * STATUS_REVISION_MISMATCH if one does not find its `before`.
 */
NTSTATUS tracer_edit_code(const struct pe_image *image, struct patch_edit *edits, size_t count);
