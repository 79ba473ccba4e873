#include "sim/lab/shrink.h"

#include "sim/tests/test.h"

struct oracle {
    GHashTable *culprits;
    unsigned rounds;
    unsigned most_rounds;
};

static bool has(const GArray *set, unsigned item)
{
    for (unsigned i = 0; i < set->len; i++) {
        if (g_array_index(set, unsigned, i) == item) {
            return true;
        }
    }
    return false;
}

static bool has_culprits(const struct oracle *oracle, const GArray *set)
{
    unsigned found = 0;

    for (unsigned i = 0; i < set->len; i++) {
        found += (unsigned)g_hash_table_contains(oracle->culprits,
                                                 GUINT_TO_POINTER(g_array_index(set, unsigned, i)));
    }
    return found == g_hash_table_size(oracle->culprits);
}

static bool needs_all_culprits(void *context, const GPtrArray *sets, bool *fails)
{
    struct oracle *oracle = context;

    for (unsigned i = 0; i < sets->len; i++) {
        fails[i] = has_culprits(oracle, sets->pdata[i]);
    }
    return ++oracle->rounds <= oracle->most_rounds;
}

static void it_finds_exactly_the_culprits_in_few_rounds(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (unsigned i = 0; i < 2000; i++) {
        g_autoptr(GHashTable) culprits = g_hash_table_new(NULL, NULL);
        const int count = g_rand_int_range(random, 1, i % 2 ? 8 : 1000);
        struct oracle oracle = {culprits, 0, UINT_MAX};

        for (unsigned left = i % 5; left > 0; left--) {
            g_hash_table_add(culprits, GINT_TO_POINTER(g_rand_int_range(random, 0, count)));
        }
        g_autoptr(GArray) set =
            shrink(&(struct shrinker){1 + i % 7, needs_all_culprits, &oracle}, (unsigned)count);

        assert_true(has_culprits(&oracle, set));
        assert_int_equal(set->len, g_hash_table_size(culprits));
        assert_in_range(oracle.rounds, 1, (set->len + 1) * g_bit_storage((unsigned)count) + 1);
    }
}

static void a_search_that_ends_early_gives_a_set_that_fails(void **state)
{
    g_autoptr(GHashTable) culprits = g_hash_table_new(NULL, NULL);

    g_hash_table_add(culprits, GUINT_TO_POINTER(3));
    g_hash_table_add(culprits, GUINT_TO_POINTER(40));
    for (unsigned rounds = 0; rounds < 20; rounds++) {
        struct oracle oracle = {culprits, 0, rounds};
        g_autoptr(GArray) set = shrink(&(struct shrinker){1, needs_all_culprits, &oracle}, 100);

        assert_true(has_culprits(&oracle, set));
        assert_true(oracle.rounds <= rounds + 1);
    }
}

/* 5 is the culprit. 0 hides the failure, unless 9 is there too. */
static bool is_masked(void *context, const GPtrArray *sets, bool *fails)
{
    for (unsigned i = 0; i < sets->len; i++) {
        const GArray *set = sets->pdata[i];

        fails[i] = has(set, 5) && (!has(set, 0) || has(set, 9));
    }
    return true;
}

static void what_only_a_larger_set_needed_goes_too(void **state)
{
    g_autoptr(GArray) set = shrink(&(struct shrinker){1, is_masked, NULL}, 10);

    assert_int_equal(set->len, 1);
    assert_true(has(set, 5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_exactly_the_culprits_in_few_rounds),
        cmocka_unit_test(a_search_that_ends_early_gives_a_set_that_fails),
        cmocka_unit_test(what_only_a_larger_set_needed_goes_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
