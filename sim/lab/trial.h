/* Running many drafts, each in a process of its own. */
#pragma once

#include <signal.h>

#include "sim/lab/study.h"

struct trials {
    const struct study *study;
    unsigned jobs;
    const volatile sig_atomic_t *interrupted;
    size_t count;

    /* Runs in the trial's process. */
    json_t *(*make_draft)(void *context, size_t index);
    /*
     * Gets the reports in the order of their indexes. One has the members that --report writes but
     * for `stacks` and `faults`, or only an `outcome` of "bad-input" or "aborted" and a `cause`.
     */
    void (*finish)(void *context, size_t index, const json_t *report);
    void *context;
};

/* What the guests print is thrown away. After an interruption, some trials get no `finish`. */
bool trials_run(const struct trials *trials, GError **error);

static inline const char *report_text(const json_t *report, const char *key)
{
    return json_string_value(json_object_get(report, key)) ?: "";
}

static inline bool report_has_passed(const json_t *report)
{
    return json_is_true(json_object_get(report, "passed"));
}

/* False if the run never began, or ntsim itself died in it. */
static inline bool report_is_of_a_run(const json_t *report)
{
    return json_object_get(report, "passed") != NULL;
}
