/* provider:module:function[:entry|return], where each part is a glob that ignores case. */
#pragma once

#include "sim/base/error.h"

/* The parts are folded, and an empty one is "*". */
struct probe_spec {
    char *text;
    char *provider;
    char *module;
    char *function;
    bool wants_entry;
    bool wants_return;
};

struct probe_spec *probe_spec_parse(const char *text, GError **error);
void probe_spec_free(struct probe_spec *spec);

/* Parses each of `texts`, which may be NULL, into an array that owns the results. */
GPtrArray *probe_spec_parse_all(const char *const *texts, GError **error);

/* `pattern` is a part of a spec, and `name` is printable text. */
bool probe_spec_matches(const char *pattern, const char *name);

bool probe_spec_is_glob(const char *pattern);
