/* Finding recursion in a list, so that it can be shown once. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `length` items from `first`, which occur `repeats` times in a row. */
struct fold {
    size_t first;
    size_t length;
    size_t repeats;
};

/* Covers all `count` keys with folds, in order. An item outside any cycle is a fold of its own. */
GArray *fold_cycles(const uint64_t *keys, size_t count);

static inline const struct fold *fold_at(const GArray *folds, size_t index)
{
    return &g_array_index(folds, struct fold, index);
}

/* The cycle that covers the most items, or NULL if there is none. */
const struct fold *fold_largest(const GArray *folds);
