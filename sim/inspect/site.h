/* Whether a function can be probed, and how. */
#pragma once

#include "cores/patch/site.h"
#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

/* Returns NULL, or why the function cannot be probed. Later sites keep clear of this one. */
const char *site_plan(struct module *module, const struct function *function,
                      struct patch_site *site);
