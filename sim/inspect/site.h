/* Whether a function can be probed, and how. */
#pragma once

#include "cores/patch/site.h"
#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

/*
 * Returns NULL, or why the function cannot be probed. Later sites keep clear of this one.
 * `may_be_running` is false only for a driver that is patched before its first instruction runs.
 */
const char *site_plan(struct module *module, const struct function *function, bool may_be_running,
                      struct patch_site *site);

/*
 * Finds room for the jump to a tracer that is out of reach, once all of the module's sites are
 * planned. Returns false if there is none, and for x86, which needs none.
 */
bool site_plan_gateway(struct module *module, struct patch_site *site);
