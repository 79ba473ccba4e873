#include "sim/scenario/select/providers.h"

#include "cores/pe/linkage.h"

static bool is_kernel(const struct module *module)
{
    return module->role == MODULE_KERNEL;
}

/* The kernel exports a Zw stub for each of its system services. */
static bool is_service(const struct module *kernel, const char *name)
{
    g_autofree char *stub = g_str_has_prefix(name, "Nt") ? g_strconcat("Zw", name + 2, NULL) : NULL;

    return stub && pe_export_by_name(&kernel->pe, stub) != 0;
}

/* A glob asks for the first that it matches, so a new provider goes last. */
static const struct provider providers[] = {
    {"fbt", MECHANISM_HOTPATCH, NULL, NULL},
    {"syscall", MECHANISM_HOTPATCH, is_kernel, is_service},
    {"tp", MECHANISM_TRACEPOINT, NULL, NULL},
};

GPtrArray *providers_for(const struct probe_spec *spec, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        const struct provider *provider = &providers[i];

        if (probe_spec_matches(spec->provider, provider->name) &&
            (spec->place == PROBE_AT_FUNCTION || provider->mechanism == MECHANISM_TRACEPOINT)) {
            g_ptr_array_add(found, (void *)provider);
        }

        g_string_append_printf(names, "%s%s", i ? ", " : "", provider->name);
    }
    if (found->len != 0) {
        return g_steal_pointer(&found);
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
