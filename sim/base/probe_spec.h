/* provider:module:function[:entry|return], where each part is a glob that ignores case. */
#pragma once

#include <stdint.h>

#include "sim/base/error.h"

/* What follows the function in a spec for tp. */
enum probe_place {
    PROBE_AT_FUNCTION,
    PROBE_AT_OFFSET,            /* function+0xOFFSET */
    PROBE_AT_EVERY_INSTRUCTION, /* function+* */
};

/* The parts are folded, and an empty one is "*". */
struct probe_spec {
    char *text;
    char *provider;
    char *module;
    char *function;
    bool wants_entry; /* A place has hits, which count as entries, and no returns. */
    bool wants_return;
    enum probe_place place;
    uint32_t offset;
};

struct probe_spec *probe_spec_parse(const char *text, GError **error);
void probe_spec_free(struct probe_spec *spec);

/* Parses each of `texts`, which may be NULL, into an array that owns the results. */
GPtrArray *probe_spec_parse_all(const char *const *texts, GError **error);

/* The pattern for a glob that a user has typed. */
char *probe_spec_pattern(const char *part);

/* `pattern` is a part of a spec, and `name` is printable text. */
bool probe_spec_matches(const char *pattern, const char *name);

bool probe_spec_is_glob(const char *pattern);
