/* Names for places in a trace's modules. A module's files are looked for when first needed. */
#pragma once

#include "sim/trace/facts.h"

struct symbols;

/*
 * Searches `given`, which may be NULL, then the trace's architecture in `guest_folder`, which may
 * be NULL too, then the trace's folder and the current one. `facts` must outlast the result.
 */
struct symbols *symbols_create(const struct trace_facts *facts, const char *const *given,
                               const char *guest_folder, const char *trace_path);
void symbols_free(struct symbols *symbols);

/*
 * The function that holds `rva`, and the offset in it; or NULL. The module exists. A file that is
 * of another build gets a warning.
 */
const char *symbols_find(struct symbols *symbols, uint32_t module, uint32_t rva,
                         bool is_return_address, uint32_t *offset);
