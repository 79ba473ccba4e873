/* Why a place in an image cannot be probed. Each function returns a phrase, or NULL if it can. */
#pragma once

#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

/* Why no provider can swap the function's return address, and so log its entry and its return. */
const char *refusal_of_return(struct module *module, const struct function *function);

/* Why no tracepoint can go on the instruction that starts at `rva`. */
const char *refusal_of_tracepoint(const struct module *module, uint32_t rva);

/* The same for an offset that a user gave, which need not be the start of an instruction. */
const char *refusal_of_offset(struct module *module, const struct function *function,
                              uint32_t offset);
