#include "sim/inspect/fold.h"

enum {
    MAX_CYCLE_LENGTH = 32,
    MIN_REPEATS = 3,
};

static size_t coverage(const struct fold *fold)
{
    return fold->length * fold->repeats;
}

static struct fold best_fold(const uint64_t *keys, size_t count, size_t first)
{
    struct fold best = {first, 1, 1};

    for (size_t length = 1; length <= MAX_CYCLE_LENGTH; length++) {
        size_t end = first + length;

        while (end < count && keys[end] == keys[end - length]) {
            end++;
        }
        const struct fold fold = {first, length, (end - first) / length};
        if (fold.repeats >= MIN_REPEATS && coverage(&fold) > coverage(&best)) {
            best = fold;
        }
    }
    return best;
}

GArray *fold_cycles(const uint64_t *keys, size_t count)
{
    GArray *folds = g_array_new(FALSE, FALSE, sizeof(struct fold));

    for (size_t first = 0; first < count;) {
        const struct fold fold = best_fold(keys, count, first);

        g_array_append_val(folds, fold);
        first += coverage(&fold);
    }
    return folds;
}

const struct fold *fold_largest(const GArray *folds)
{
    const struct fold *largest = NULL;

    for (size_t i = 0; i < folds->len; i++) {
        const struct fold *fold = fold_at(folds, i);

        if (fold->repeats > 1 && (!largest || coverage(fold) > coverage(largest))) {
            largest = fold;
        }
    }
    return largest;
}
