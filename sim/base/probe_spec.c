#include "sim/base/probe_spec.h"

#include <fnmatch.h>

#include "sim/base/text.h"

static char *pattern_of(const char *part)
{
    g_autofree char *printable = text_printable(*part ? part : "*");
    return text_fold(printable);
}

/* Cuts the last part off, and returns it. The "::" of a C++ name separates nothing. */
static const char *cut_kind(char *function_and_kind)
{
    char *colon = strrchr(function_and_kind, ':');

    if (!colon || (colon != function_and_kind && colon[-1] == ':')) {
        return "";
    }
    *colon = '\0';
    return colon + 1;
}

struct probe_spec *probe_spec_parse(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);

    if (g_strv_length(parts) != 3) {
        refuse(error, "'%s' is not a probe: write provider:module:function, as in 'fbt:mydriver:*'",
               text);
        return NULL;
    }
    const char *kind_text = cut_kind(parts[2]);
    g_autofree char *kind = pattern_of(kind_text);
    const bool wants_entry = probe_spec_matches(kind, "entry");
    const bool wants_return = probe_spec_matches(kind, "return");

    if (!wants_entry && !wants_return) {
        refuse(error, "probe '%s': its last part must be 'entry' or 'return', not '%s'", text,
               kind_text);
        return NULL;
    }
    const struct probe_spec spec = {
        g_strdup(text),       pattern_of(parts[0]), pattern_of(parts[1]),
        pattern_of(parts[2]), wants_entry,          wants_return,
    };
    return g_memdup2(&spec, sizeof(spec));
}

void probe_spec_free(struct probe_spec *spec)
{
    g_free(spec->text);
    g_free(spec->provider);
    g_free(spec->module);
    g_free(spec->function);
    g_free(spec);
}

GPtrArray *probe_spec_parse_all(const char *const *texts, GError **error)
{
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)probe_spec_free);

    for (; texts && *texts; texts++) {
        struct probe_spec *spec = probe_spec_parse(*texts, error);

        if (!spec) {
            return NULL;
        }
        g_ptr_array_add(specs, spec);
    }
    return g_steal_pointer(&specs);
}

bool probe_spec_matches(const char *pattern, const char *name)
{
    g_autofree char *folded = text_fold(name);

    /* A name may itself have brackets. */
    return strcmp(pattern, folded) == 0 || fnmatch(pattern, folded, FNM_NOESCAPE) == 0;
}

bool probe_spec_is_glob(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}
