/* Tasks that each run in a child process, several at a time. No child outlives the pool. */
#pragma once

#include <signal.h>

#include "sim/base/error.h"

struct pool {
    size_t count;
    unsigned jobs;
    const volatile sig_atomic_t *interrupted; /* Once it is set, children get SIGTERM. */

    bool (*prepare)(void *context, size_t index); /* may be NULL; false skips the task */
    /* Runs in the child, and gives its exit status. `receive` gets what it writes to `output`. */
    int (*work)(void *context, size_t index, int output);
    void (*receive)(void *context, size_t index, const char *bytes, size_t size);
    void (*finish)(void *context, size_t index, int wait_status);
    void (*tick)(void *context, size_t oldest); /* may be NULL; often, while a task runs */
    void *context;
};

/* Tasks start in order. It fails if a process cannot be made. */
bool pool_run(const struct pool *pool, GError **error);

/* A sentence about a child that did not end as it should. */
char *pool_describe_end(int wait_status);
