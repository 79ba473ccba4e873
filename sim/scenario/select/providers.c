#include "sim/scenario/select/providers.h"

#include "sim/inspect/services.h"
#include "sim/inspect/system.h"

static bool is_kernel(const struct module *module)
{
    return module->role == MODULE_KERNEL;
}

static bool is_service(const struct module *kernel, const char *name)
{
    return service_exists(name);
}

static bool is_never(const struct module *module)
{
    return false;
}

static bool is_wait(const struct module *kernel, const char *name)
{
    return probe_wait_function(name) != NULL;
}

static bool is_no_function(const struct module *kernel, const char *name)
{
    return false;
}

/* A glob asks for the first that it matches, so a new provider goes last. */
static const struct provider providers[] = {
    {"fbt", MECHANISM_HOTPATCH, NULL, NULL},
    {"syscall", MECHANISM_SERVICE_CALLBACK, is_kernel, is_service},
    {"tp", MECHANISM_TRACEPOINT, NULL, NULL},
    {"etw", MECHANISM_ETW, is_never, NULL},
    {"fs", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"disk", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"net", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"kbd", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"sched", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"proc", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"mark", MECHANISM_ACTIVITY, is_kernel, is_no_function},
    {"wait", MECHANISM_HOTPATCH, is_kernel, is_wait},
};

static const struct provider stand_in = {"syscall", MECHANISM_HOTPATCH, is_kernel, is_service};

bool provider_is_stand_in(const struct provider *provider)
{
    return provider == &stand_in;
}

GPtrArray *providers_for(const struct probe_spec *spec, bool has_service_callbacks, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        const struct provider *provider =
            providers[i].mechanism != MECHANISM_SERVICE_CALLBACK || has_service_callbacks
                ? &providers[i]
                : &stand_in;

        if (probe_spec_matches(spec->provider, provider->name) &&
            (spec->place == PROBE_AT_FUNCTION || provider->mechanism == MECHANISM_TRACEPOINT)) {
            g_ptr_array_add(found, (void *)provider);
        }

        g_string_append_printf(names, "%s%s", i ? ", " : "", provider->name);
    }
    if (found->len != 0) {
        return g_steal_pointer(&found);
    }
    if (strcmp(spec->provider, "api") == 0) {
        set_error(
            error,
            "probe '%s': api is for Win32 programs; use ntsimctl.exe, on Windows or under Wine",
            spec->text);
        return NULL;
    }
    set_error(error, "probe '%s': ntsim has no provider '%s'; it has %s", spec->text,
              spec->provider, names->str);
    return NULL;
}

bool provider_has_module(const struct provider *provider, const struct module *module)
{
    return module->role != MODULE_TRACER && !module_is_user(module) &&
           (!provider->has_module || provider->has_module(module));
}

bool provider_has_function(const struct provider *provider, const struct module *module,
                           const char *name)
{
    return provider_has_module(provider, module) &&
           (!provider->has_function || provider->has_function(module, name));
}
