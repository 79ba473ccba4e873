/* The providers that a spec can name. */
#pragma once

#include "sim/base/probe_spec.h"
#include "sim/inspect/module.h"

/* How a probe gets into the code. Where two would take the same bytes, the first is preferred. */
enum mechanism {
    MECHANISM_HOTPATCH,
    MECHANISM_TRACEPOINT,
    MECHANISM_SERVICE_CALLBACK, /* These three take no bytes. */
    MECHANISM_ETW,
    MECHANISM_ACTIVITY,
};

struct provider {
    const char *name;
    enum mechanism mechanism;
    /* Which modules and which of their functions it has probes in; NULL for all. */
    bool (*has_module)(const struct module *module);
    bool (*has_function)(const struct module *module, const char *name);
};

/*
 * The providers that the spec can mean, the preferred first. Fails if there is none. Without
 * callbacks, from the dynamic trace interface or the service table, `syscall` patches the services'
 * functions.
 */
GPtrArray *providers_for(const struct probe_spec *spec, bool has_service_callbacks, GError **error);

/* True for that stand-in. */
bool provider_is_stand_in(const struct provider *provider);

bool provider_has_module(const struct provider *provider, const struct module *module);
bool provider_has_function(const struct provider *provider, const struct module *module,
                           const char *name);
