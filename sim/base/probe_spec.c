#include "sim/base/probe_spec.h"

#include <fnmatch.h>

#include "sim/base/text.h"

char *probe_spec_pattern(const char *part)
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

/* In `operator+*` and `operator++*`, the pluses belong to a C++ name and the star to a glob. */
static bool is_operator_plus(const char *function, const char *plus)
{
    g_autofree char *name = g_ascii_strdown(function, plus - function);

    return g_str_has_suffix(name, "operator") || g_str_has_suffix(name, "operator+");
}

/* Cuts "+0xOFFSET" or "+*" off. Any other plus is part of the name. */
static bool cut_place(struct probe_spec *spec, char *function, GError **error)
{
    const bool may_be_tp = probe_spec_matches(spec->provider, "tp");
    char *plus = strrchr(function, '+');
    uint64_t offset = 0;

    if (plus && g_ascii_isdigit(plus[1])) {
        if (!may_be_tp) {
            return refuse(error, "probe '%s': only the provider tp takes an offset", spec->text);
        }
        if (g_ascii_strncasecmp(plus, "+0x", strlen("+0x")) != 0 ||
            !text_to_number(plus + 1, 0, UINT32_MAX, &offset)) {
            return refuse(error,
                          "probe '%s': write the offset as 32 bits of hexadecimal, as in "
                          "+0x1c, not as '%s'",
                          spec->text, plus);
        }
        spec->place = PROBE_AT_OFFSET;
        spec->offset = (uint32_t)offset;
        *plus = '\0';
    } else if (plus && may_be_tp && strcmp(plus, "+*") == 0 && !is_operator_plus(function, plus)) {
        spec->place = PROBE_AT_EVERY_INSTRUCTION;
        *plus = '\0';
    }
    return true;
}

static bool read_kind(struct probe_spec *spec, const char *text, GError **error)
{
    g_autofree char *kind = probe_spec_pattern(text);

    spec->wants_entry = probe_spec_matches(kind, "entry");
    if (spec->place != PROBE_AT_FUNCTION) {
        spec->wants_entry |= probe_spec_matches(kind, "hit");
        return spec->wants_entry ||
               refuse(error, "probe '%s': a place in a function has only 'hit' events, not '%s'",
                      spec->text, text);
    }
    spec->wants_return = probe_spec_matches(kind, "return");
    return spec->wants_entry || spec->wants_return ||
           refuse(error, "probe '%s': its last part must be 'entry' or 'return', not '%s'",
                  spec->text, text);
}

struct probe_spec *probe_spec_parse(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);

    if (g_strv_length(parts) != 3) {
        refuse(error, "'%s' is not a probe: write provider:module:function, as in 'fbt:mydriver:*'",
               text);
        return NULL;
    }
    struct probe_spec *spec = g_new0(struct probe_spec, 1);
    const char *kind = cut_kind(parts[2]);

    spec->text = g_strdup(text);
    spec->provider = probe_spec_pattern(parts[0]);
    spec->module = probe_spec_pattern(parts[1]);
    if (!cut_place(spec, parts[2], error) || !read_kind(spec, kind, error)) {
        probe_spec_free(spec);
        return NULL;
    }
    spec->function = probe_spec_pattern(parts[2]);
    return spec;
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
    return strcmp(pattern, folded) == 0 ||
           (probe_spec_is_glob(pattern) && fnmatch(pattern, folded, FNM_NOESCAPE) == 0);
}

bool probe_spec_is_glob(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}
