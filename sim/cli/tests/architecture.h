/* For a test program that takes the architecture as its argument, and a pattern of test names. */
#pragma once

#include "sim/tests/ntsim.h"

static bool on_x86;

static inline void take_test_arguments(int count, char **arguments)
{
    on_x86 = count > 1 && strcmp(arguments[1], "x86") == 0;
    if (count > 2) {
        cmocka_set_test_filter(arguments[2]);
    }
}

/* The path of this architecture's build of a file. */
#define BUILT_FOR_ARCH(folder, name) (on_x86 ? BUILT(folder "/x86/" name) : BUILT(folder "/" name))

static inline char *copy_case_for_arch(const char *fixture, const char *name)
{
    g_autofree char *path = g_strconcat(on_x86 ? "x86/" : "", fixture, NULL);

    return copy_case(path, name);
}

static inline void assert_matches(const char *text, const char *pattern)
{
    if (!g_pattern_match_simple(pattern, text)) {
        fail_msg("this does not match %s:\n%s", pattern, text);
    }
}
