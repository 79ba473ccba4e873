/* Finding a few items, among many, that are enough for a failure. */
#pragma once

#include "sim/base/error.h"

struct shrinker {
    unsigned width; /* how many sets it pays to try at once */

    /* Each set is an array of unsigned, in rising order. Returning false ends the search. */
    bool (*try_sets)(void *context, const GPtrArray *sets, bool *fails);
    void *context;
};

/*
 * The items from 0 to `count` - 1 fail together. Returns a set that fails, and that does not
 * without any one of its items. If the search ends early, it returns the smallest that was seen to
 * fail. Each item of the result costs about log(count) rounds.
 */
GArray *shrink(const struct shrinker *shrinker, unsigned count);
