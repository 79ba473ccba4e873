/* Whether a function can be probed, and how. */
#pragma once

#include "cores/patch/site.h"
#include "sim/inspect/functions.h"
#include "sim/inspect/module.h"

/* What is known of the run. All zeros is a driver that a near tracer patches as it loads. */
struct site_conditions {
    bool may_be_running;
    bool is_far;                      /* The tracer is out of reach. */
    const struct patch_site *gateway; /* to a far tracer, if there was room */
};

/* Returns NULL, or why the function cannot be probed. Later sites keep clear of this one. */
const char *site_plan(struct module *module, const struct function *function,
                      struct site_conditions conditions, struct patch_site *site);

/*
 * Finds room for the jump to a tracer that is out of reach, and keeps later sites clear of it.
 * Returns false if there is none, and for x86, which needs none.
 */
bool site_plan_gateway(struct module *module, struct patch_site *site);
