/* provider:module:function[:entry|return], where each part is a glob that ignores ASCII's case. */
#pragma once

#include "cores/ports/win32/win32.h"

enum {
    MOST_SPECS = 64,
    SPEC_PART_SIZE = 128,
};

struct spec {
    char provider[SPEC_PART_SIZE];
    char module[SPEC_PART_SIZE];
    char function[SPEC_PART_SIZE];
    uint32_t events; /* enum fbt_events */
};

/* The provider must be given. Any other part may be empty, or left out. */
bool spec_parse(struct spec *spec, const char *text);

/* With NULL for `function`, whether it may match any of the module's. */
bool spec_matches(const struct spec *spec, const char *provider, const char *module,
                  const char *function);

static inline bool spec_is_exact(const struct spec *spec)
{
    return !strpbrk(spec->function, "*?");
}
