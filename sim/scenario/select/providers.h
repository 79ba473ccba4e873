/* The providers that a spec can name. */
#pragma once

#include "sim/base/probe_spec.h"
#include "sim/inspect/module.h"

/* How a probe gets into the code. Where two would take the same bytes, the first is preferred. */
enum mechanism {
    MECHANISM_HOTPATCH,
    MECHANISM_TRACEPOINT,
};

struct provider {
    const char *name;
    enum mechanism mechanism;
    /* Which modules and which of their functions it has probes in; NULL for all. */
    bool (*has_module)(const struct module *module);
    bool (*has_function)(const struct module *module, const char *name);
};

/* The providers that the spec can mean, the preferred first. Fails if there is none. */
GPtrArray *providers_for(const struct probe_spec *spec, GError **error);

bool provider_has_module(const struct provider *provider, const struct module *module);
bool provider_has_function(const struct provider *provider, const struct module *module,
                           const char *name);
