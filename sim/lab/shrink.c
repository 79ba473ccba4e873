#include "sim/lab/shrink.h"

/* `set` without the items at the places from `first` to before `end`. */
static GArray *without(GArray *set, unsigned first, unsigned end)
{
    return g_array_remove_range(g_array_copy(set), first, end - first);
}

static GPtrArray *new_sets(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
}

/*
 * Of the first `*open` items, it keeps the fewest from the start that still fail. The last of those
 * is then needed, so only the ones before it stay open.
 */
static bool cut_tail(const struct shrinker *shrinker, GArray *set, unsigned *open)
{
    for (unsigned low = 0; low < *open;) { /* Keeping fewer than `low` is known to pass. */
        const unsigned count = MIN(shrinker->width, *open - low);
        g_autofree unsigned *kept = g_new(unsigned, count);
        g_autofree bool *fails = g_new(bool, count);
        g_autoptr(GPtrArray) sets = new_sets();
        unsigned first = 0;

        for (unsigned i = 0; i < count; i++) {
            kept[i] = low + (i + 1) * (*open - low) / (count + 1);
            g_ptr_array_add(sets, without(set, kept[i], *open));
        }
        if (!shrinker->try_sets(shrinker->context, sets, fails)) {
            return false;
        }
        for (; first < count && !fails[first]; first++) {
            low = kept[first] + 1;
        }
        if (first < count) {
            g_array_remove_range(set, kept[first], *open - kept[first]);
            *open = kept[first];
        }
    }
    *open -= *open != 0;
    return true;
}

/* An item that was needed in a larger set, as for its timing, may not be in this one. */
static bool drop_one(const struct shrinker *shrinker, GArray *set)
{
    g_autoptr(GPtrArray) sets = new_sets();
    g_autofree bool *fails = g_new(bool, set->len);

    for (unsigned i = 0; i < set->len; i++) {
        g_ptr_array_add(sets, without(set, i, i + 1));
    }
    if (!shrinker->try_sets(shrinker->context, sets, fails)) {
        return false;
    }
    for (unsigned i = 0; i < set->len; i++) {
        if (fails[i]) {
            g_array_remove_index(set, i);
            return true;
        }
    }
    return false;
}

GArray *shrink(const struct shrinker *shrinker, unsigned count)
{
    GArray *set = g_array_sized_new(FALSE, FALSE, sizeof(unsigned), count);
    bool goes_on = true;

    for (unsigned item = 0; item < count; item++) {
        g_array_append_val(set, item);
    }
    for (unsigned open = count; goes_on && open != 0;) {
        goes_on = cut_tail(shrinker, set, &open);
    }
    while (goes_on && set->len != 0) {
        goes_on = drop_one(shrinker, set);
    }
    return set;
}
