/* Telling the user about imports that nothing exports. */
#pragma once

#include "sim/inspect/system.h"

/* What a Windows module with this file name is, as "NDIS, the ...", or NULL if it is unknown. */
const char *imports_describe_module(const char *file_name);

/* True for the other modules whose exports the kernel has. */
bool imports_is_kernel_alias(const char *file_name);

/* True if the module imports from the library, or forwards an export to it. */
bool imports_depend_on(const struct module *module, const struct module *library);

/* `names` are as "NDIS.SYS!NdisGetVersion". Says nothing if there are none. */
void imports_warn(const struct system *system, const struct module *importer,
                  const GPtrArray *names);
