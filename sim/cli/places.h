/* ntsim probes --instructions */
#pragma once

#include "sim/cli/exports.h"

/* Lists each instruction of the functions that match the glob. Fails if there are none. */
bool places_list(struct module *module, const char *glob, enum listing_format format,
                 GError **error);
