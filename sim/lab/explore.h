/* Trying one run under many seeds, from a snapshot of what they have in common. */
#pragma once

#include "sim/scenario/run.h"

struct exploration {
    uint64_t first_seed;
    uint64_t seed_count;
    unsigned jobs;
    const volatile sig_atomic_t *interrupted;
    void (*progress)(void *context, uint64_t passed); /* often */
    void *context;
};

struct explored {
    uint64_t passed;  /* seeds. With a failure, those before it. */
    bool has_failure; /* It is the lowest seed that fails, however many jobs there are. */
};

/* `run` is for the simulator, and has not started. It is of no use afterwards. */
bool explore(struct run *run, const struct exploration *exploration, struct explored *explored,
             GError **error);
