/* Where a function's instructions start. */
#pragma once

#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

/*
 * The 32-bit offsets, rising, of the instructions that the function's code leads to. Data among
 * the code, such as a jump table, has none.
 */
GArray *function_boundaries(struct module *module, const struct function *function);
