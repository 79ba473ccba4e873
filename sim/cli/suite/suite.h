/* The tests of `ntsim test`. Each is one `ntsim run`, in a process of its own. */
#pragma once

#include "sim/cli/settings.h"

enum verdict {
    VERDICT_NOT_RUN,
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_BAD_INPUT,
    VERDICT_SKIPPED,
    VERDICT_COUNT,
};

struct test {
    char *path;
    char *name;       /* printable: "echo.yaml [x86]" */
    char **arguments; /* for ntsim, from "run" on */

    enum verdict verdict;
    const char *outcome; /* of a failure */
    char *message;       /* printable: why it failed or was skipped */
    char *output;        /* printable but for its newlines; NULL if it did not run or is not kept */
    double seconds;
};

struct selection {
    const struct settings *settings;
    const struct scenario *overrides; /* an empty scenario, with the settings applied */
    enum architecture arch;           /* as from settings_choose_arch */
    bool takes_images;
    char *const *excluded; /* globs; may be NULL */
    uint64_t shard;        /* from 0 */
    uint64_t shard_count;
};

/* collect.c: the shard's tests, in the order of their paths. Fails if no shard has any. */
GPtrArray *suite_collect(char *const *paths, const struct selection *selection, GError **error);

/* execute.c */
struct progress {
    void (*finished)(void *context, struct test *test);
    void (*tick)(void *context, const struct test *oldest); /* often, while a test runs */
    void *context;
};

/* Runs the tests that are not skipped, until `*interrupted` is set. No process outlives it. */
bool suite_execute(const GPtrArray *tests, unsigned jobs, const struct progress *progress,
                   const volatile sig_atomic_t *interrupted, GError **error);

/* junit.c */
void suite_count(const GPtrArray *tests, size_t counts[VERDICT_COUNT]);
bool suite_write_junit(const GPtrArray *tests, double seconds, const char *path, GError **error);
