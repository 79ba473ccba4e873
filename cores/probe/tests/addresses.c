#include "cores/probe/addresses.h"

#include "cores/tests/test.h"

enum {
    SLOT_COUNT = 64,
    KEY_COUNT = 4 * SLOT_COUNT,
};

static struct address_slot slots[SLOT_COUNT];
static const struct address_table table = {slots, SLOT_COUNT};
static bool present[KEY_COUNT];

/* Squares, because evenly spaced addresses hardly ever collide. */
static uintptr_t address_of(size_t key)
{
    return 0x80401000 + key * key * 16;
}

static void toggle(size_t key)
{
    if (present[key]) {
        assert_false(address_table_add(&table, address_of(key), slots));
        assert_ptr_equal(address_table_remove(&table, address_of(key)), &present[key]);
    } else {
        assert_null(address_table_remove(&table, address_of(key)));
        assert_true(address_table_add(&table, address_of(key), &present[key]));
    }
    present[key] = !present[key];
}

static void check_every_key(void)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        assert_ptr_equal(address_table_find(&table, address_of(key)),
                         present[key] ? &present[key] : NULL);
    }
}

static void empty_and_check_that_nothing_is_left(void)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        if (present[key]) {
            toggle(key);
        }
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        assert_int_equal(slots[i].address, 0);
        assert_int_equal(slots[i].passing, 0);
    }
}

static void every_slot_can_be_used(void **state)
{
    (void)state;
    for (size_t key = 0; key < SLOT_COUNT; key++) {
        toggle(key);
    }
    assert_false(address_table_add(&table, address_of(SLOT_COUNT), slots));
    check_every_key();
    empty_and_check_that_nothing_is_left();
}

static void removals_leave_nothing_behind(void **state)
{
    uint64_t seed = 1;
    size_t count = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        const size_t key = (size_t)test_random(&seed) % KEY_COUNT;

        if (present[key] || count < SLOT_COUNT * 3 / 4) {
            count = present[key] ? count - 1 : count + 1;
            toggle(key);
        }
        if (round % 256 == 0) {
            check_every_key();
        }
    }
    empty_and_check_that_nothing_is_left();
}

static void a_table_without_slots_is_empty_and_full(void **state)
{
    const struct address_table none = {0};

    (void)state;
    assert_false(address_table_add(&none, address_of(0), slots));
    assert_null(address_table_find(&none, address_of(0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_slot_can_be_used),
        cmocka_unit_test(removals_leave_nothing_behind),
        cmocka_unit_test(a_table_without_slots_is_empty_and_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
