/* Generic tables, bitmaps and sorting, against plain arrays under random operations. */
#include "fixtures/cmocka/driver.h"

#include <ntifs.h>
#include <stdbool.h>

enum {
    KEYS = 64,
    ROUNDS = 600,
    BITS = 75,
};

static ULONG seed = 1;
static bool is_present[KEYS];
static bool is_out_of_memory;

static ULONG random_below(ULONG limit)
{
    return RtlRandomEx(&seed) % limit;
}

static int compare_numbers(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* The callbacks serve both kinds of table. */
static RTL_GENERIC_COMPARE_RESULTS NTAPI compare(void *table, void *left, void *right)
{
    const int order = compare_numbers(left, right);

    if (order == 0) {
        return GenericEqual;
    }
    return order < 0 ? GenericLessThan : GenericGreaterThan;
}

static void *NTAPI allocate(void *table, CLONG size)
{
    return is_out_of_memory ? NULL : ExAllocatePoolWithTag(NonPagedPool, size, 'lbaT');
}

static void NTAPI release(void *table, void *element)
{
    ExFreePool(element);
}

/* Checks a subtree's links and balances, and returns its height. */
static int check_avl(const RTL_BALANCED_LINKS *node, const RTL_BALANCED_LINKS *parent)
{
    if (!node) {
        return 0;
    }
    const int left = check_avl(node->LeftChild, node);
    const int right = check_avl(node->RightChild, node);

    assert_true(node->Parent == parent && node->Balance == right - left);
    assert_in_range(right - left + 1, 0, 2);
    return 1 + max(left, right);
}

static void an_avl_table_stays_balanced_and_sorted(void **state)
{
    RTL_AVL_TABLE table;
    ULONG count = 0;
    BOOLEAN is_new;

    RtlInitializeGenericTableAvl(&table, (void *)compare, (void *)allocate, (void *)release, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        int key = (int)random_below(KEYS);

        assert_int_equal(RtlLookupElementGenericTableAvl(&table, &key) != NULL, is_present[key]);
        if (random_below(2)) {
            const int *added = RtlInsertElementGenericTableAvl(&table, &key, sizeof(key), &is_new);
            assert_true(*added == key && is_new == !is_present[key]);
            is_present[key] = true;
        } else {
            assert_int_equal(RtlDeleteElementGenericTableAvl(&table, &key), is_present[key]);
            is_present[key] = false;
        }
        check_avl(table.BalancedRoot.RightChild, &table.BalancedRoot);
    }
    for (int key = 0; key < KEYS; key++) {
        if (is_present[key]) {
            assert_int_equal(*(int *)RtlGetElementGenericTableAvl(&table, count++), key);
        }
    }
    assert_int_equal(RtlNumberGenericTableElementsAvl(&table), count);

    /* Deleting the current element does not disturb an enumeration. */
    for (int *key = RtlEnumerateGenericTableAvl(&table, TRUE); key;
         key = RtlEnumerateGenericTableAvl(&table, FALSE)) {
        is_present[*key] = false;
        assert_true(RtlDeleteElementGenericTableAvl(&table, key));
    }
    assert_true(RtlIsGenericTableEmptyAvl(&table));
}

static void a_splay_table_keeps_both_orders(void **state)
{
    RTL_GENERIC_TABLE table;
    int order[KEYS] = {0};
    ULONG count = 0;
    void *restart = NULL;

    RtlInitializeGenericTable(&table, (void *)compare, (void *)allocate, (void *)release, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        int key = (int)random_below(KEYS);
        ULONG place = 0;

        assert_int_equal(RtlLookupElementGenericTable(&table, &key) != NULL, is_present[key]);
        if (is_present[key]) {
            assert_true(RtlDeleteElementGenericTable(&table, &key));
            while (order[place] != key) {
                place++;
            }
            RtlMoveMemory(order + place, order + place + 1, (--count - place) * sizeof(key));
        } else {
            assert_non_null(RtlInsertElementGenericTable(&table, &key, sizeof(key), NULL));
            order[count++] = key;
            place = random_below(count);
            assert_int_equal(*(int *)RtlGetElementGenericTable(&table, place), order[place]);
        }
        is_present[key] ^= true;
    }
    qsort(order, count, sizeof(int), compare_numbers);
    for (ULONG i = 0; i < count; i++) {
        assert_int_equal(*(int *)RtlEnumerateGenericTable(&table, i == 0), order[i]);
        assert_int_equal(*(int *)RtlEnumerateGenericTableWithoutSplaying(&table, &restart),
                         order[i]);
        assert_ptr_equal(bsearch(&order[i], order, count, sizeof(int), compare_numbers), &order[i]);
    }
    assert_null(RtlEnumerateGenericTable(&table, FALSE));
    while (count > 0) {
        assert_true(RtlDeleteElementGenericTable(&table, &order[--count]));
    }
    assert_true(RtlIsGenericTableEmpty(&table) && !RtlEnumerateGenericTable(&table, TRUE));
}

static void an_insertion_without_memory_changes_nothing(void **state)
{
    RTL_GENERIC_TABLE splay;
    RTL_AVL_TABLE avl;
    BOOLEAN is_new = TRUE;
    int key = 1;

    is_out_of_memory = true;
    RtlInitializeGenericTable(&splay, (void *)compare, (void *)allocate, (void *)release, NULL);
    RtlInitializeGenericTableAvl(&avl, (void *)compare, (void *)allocate, (void *)release, NULL);
    assert_null(RtlInsertElementGenericTable(&splay, &key, sizeof(key), NULL));
    assert_null(RtlInsertElementGenericTableAvl(&avl, &key, sizeof(key), &is_new));
    assert_true(!is_new && RtlIsGenericTableEmpty(&splay) && RtlIsGenericTableEmptyAvl(&avl));
}

static RTL_GENERIC_COMPARE_RESULTS NTAPI compare_tens(void *table, void *left, void *right)
{
    return compare(table, &(int){*(int *)left / 10}, &(int){*(int *)right / 10});
}

static void the_first_of_several_matches_is_found(void **state)
{
    RTL_AVL_TABLE table;
    void *restart;

    is_out_of_memory = false;
    RtlInitializeGenericTableAvl(&table, (void *)compare, (void *)allocate, (void *)release, NULL);
    for (int key = 0; key < 30; key++) {
        RtlInsertElementGenericTableAvl(&table, &key, sizeof(key), NULL);
    }
    table.CompareRoutine = (void *)compare_tens;
    for (int key = 7; key < 30; key += 10) {
        assert_int_equal(
            *(int *)RtlLookupFirstMatchingElementGenericTableAvl(&table, &key, &restart), key - 7);
        assert_int_equal(*(int *)RtlEnumerateGenericTableWithoutSplayingAvl(&table, &restart),
                         key - 6);
    }
    table.CompareRoutine = (void *)compare;
    for (int key = 0; key < 30; key++) {
        RtlDeleteElementGenericTableAvl(&table, &key);
    }
}

static void bare_splay_links_keep_their_order(void **state)
{
    RTL_SPLAY_LINKS nodes[4];
    RTL_SPLAY_LINKS *root;

    for (int i = 0; i < 4; i++) {
        RtlInitializeSplayLinks(&nodes[i]);
        if (i > 0) {
            RtlInsertAsRightChild(&nodes[i - 1], &nodes[i]);
        }
    }
    root = RtlSplay(&nodes[2]);
    assert_true(root == &nodes[2] && RtlIsRoot(root) && RtlSubtreeSuccessor(root) == &nodes[3]);
    RtlDeleteNoSplay(root, &root);
    assert_true(root == &nodes[1] && RtlIsRoot(root));
    RtlDeleteNoSplay(&nodes[0], &root);
    assert_true(root == &nodes[1] && !RtlRealPredecessor(root));
    assert_true(RtlDelete(root) == &nodes[3] && !RtlDelete(&nodes[3]));
}

static void check_runs(RTL_BITMAP *bitmap, const bool *model)
{
    ULONG longest = 0;
    ULONG set = 0;
    ULONG start;

    for (ULONG bit = 0, run = 0; bit < BITS; bit++) {
        assert_int_equal(RtlTestBit(bitmap, bit), model[bit]);
        set += model[bit];
        run = model[bit] ? 0 : run + 1;
        longest = max(longest, run);
        if (run != 0 && (bit == BITS - 1 || model[bit + 1])) {
            assert_int_equal(RtlFindLastBackwardRunClear(bitmap, bit, &start), run);
            assert_int_equal(start, bit + 1 - run);
            assert_int_equal(RtlFindNextForwardRunClear(bitmap, start, &start), run);
        }
    }
    assert_int_equal(RtlNumberOfSetBits(bitmap), set);
    assert_int_equal(RtlFindLongestRunClear(bitmap, &start), longest);
    assert_int_equal(RtlFindClearBits(bitmap, longest + 1, random_below(BITS)), MAXULONG);
    assert_true(longest == 0 || RtlFindClearBits(bitmap, longest, 0) == start);
}

static void bitmaps_agree_with_an_array(void **state)
{
    ULONG words[3];
    bool model[BITS];
    RTL_BITMAP bitmap;

    RtlInitializeBitMap(&bitmap, words, BITS);
    RtlSetAllBits(&bitmap);
    RtlFillMemory(model, sizeof(model), true);
    for (int round = 0; round < ROUNDS / 4; round++) {
        const ULONG start = random_below(BITS);
        const ULONG count = random_below(BITS - start + 1) >> random_below(3);
        const bool value = random_below(2);

        (value ? RtlSetBits : RtlClearBits)(&bitmap, start, count);
        RtlFillMemory(model + start, count, value);
        check_runs(&bitmap, model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_avl_table_stays_balanced_and_sorted),
        cmocka_unit_test(a_splay_table_keeps_both_orders),
        cmocka_unit_test(an_insertion_without_memory_changes_nothing),
        cmocka_unit_test(the_first_of_several_matches_is_found),
        cmocka_unit_test(bare_splay_links_keep_their_order),
        cmocka_unit_test(bitmaps_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
