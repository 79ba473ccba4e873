/* Running the ntsim program as a user does, from a scratch folder. */
#pragma once

#include "sim/base/text.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

#define NTSIM_PATH BUILT("ntsim")
#define NTSIM(...) RUN(NTSIM_PATH, __VA_ARGS__)

/* A script that stops at its first error. $0 is ntsim, and the other arguments follow. */
#define SHELL(script, ...)                                                                         \
    RUN("sh", "-ec", "PATH=$PATH:/usr/sbin; export LC_ALL=C.UTF-8; " script, NTSIM_PATH,           \
        ##__VA_ARGS__)

static const char *const machines[] = {"sim", "qemu"};

#define assert_status(result, expected)                                                            \
    do {                                                                                           \
        const struct output *checked = (result);                                                   \
        if (checked->status != (int)(expected)) {                                                  \
            fail_msg("status %d, not %d:\n%s%s", checked->status, (int)(expected), checked->out,   \
                     checked->err);                                                                \
        }                                                                                          \
    } while (0)

static inline void assert_refused(const struct output *output, const char *subject,
                                  const char *cause)
{
    assert_status(output, 2);
    assert_contains(output->err, subject);
    assert_contains(output->err, cause);
}

/* Copies a fixture with several cases to `name`.sys, beside its PDB. Returns that file's name. */
char *copy_case(const char *fixture, const char *name);

json_t *read_report(const char *path);

/* An array with the JSON value on each line. */
json_t *parse_lines(const char *text);

/* The trace's events, as `show --format jsonl` gives them. It checks their order in time. */
json_t *read_events(const char *trace);

const char *text_of(const json_t *object, const char *key);

size_t count_events(const json_t *events, const char *function, const char *kind);

/* For each thread id, the text of its events, without times or CPUs. */
json_t *calls_by_thread(const json_t *events);
