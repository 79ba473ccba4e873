/* What the tests of `ntsim fuzz` share. */
#pragma once

#include "sim/base/outcome.h"
#include "sim/tests/ntsim.h"

static inline void assert_silently_refused(const struct output *output, const char *message)
{
    assert_refused(output, "ntsim: ", message);
    assert_string_equal(output->out, "");
}

/* A short run on both architectures finds nothing and reaches every form. */
static inline void assert_clean_run(const char *target, const char *cases)
{
    const struct output *output = NTSIM("fuzz", target, "--seed", "1", "--cases", cases);

    assert_status(output, OUTCOME_OK);
    assert_true(g_pattern_match_simple("* x64, seed 1: *no finding* x86, seed 1: *no finding*",
                                       output->out));
    assert_contains(output->out, "forms reached");
    assert_null(strstr(output->out, "never reached"));
}

static inline void assert_seed_decides(const char *target)
{
    g_autofree char *first = g_strdup(NTSIM("fuzz", target, "--cases", "2000", "--forms")->out);

    assert_string_equal(NTSIM("fuzz", target, "--cases", "2000", "--forms")->out, first);
    assert_string_not_equal(
        strchr(first, '\n'),
        strchr(NTSIM("fuzz", target, "--cases", "2000", "--forms", "--seed", "1")->out, '\n'));
}

/* The case is no finding, and what is printed of it matches a regular expression. */
static inline void assert_replay_shows(const char *target, const char *text, const char *pattern)
{
    const struct output *output = NTSIM("fuzz", target, "--replay", text);

    assert_status(output, OUTCOME_OK);
    if (!g_regex_match_simple(pattern, output->out, 0, 0)) {
        fail_msg("no \"%s\" in: %s", pattern, output->out);
    }
}
