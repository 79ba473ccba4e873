#include "cores/patch/edit.h"

#include "cores/tests/test.h"

enum {
    CODE_SIZE = 32,
    CHANGED = 0x80,
};

static _Alignas(64) uint8_t code[CODE_SIZE];

static struct patch_edit edit_at(size_t offset, size_t size)
{
    struct patch_edit edit = {.code = code + offset, .size = (uint8_t)size};

    for (size_t i = 0; i < size; i++) {
        edit.before[i] = (uint8_t)(offset + i);
        edit.after[i] = edit.before[i] | CHANGED;
    }
    return edit;
}

static void reset(void)
{
    for (size_t i = 0; i < CODE_SIZE; i++) {
        code[i] = (uint8_t)i;
    }
}

static void check_changed(size_t offset, size_t size)
{
    for (size_t i = 0; i < CODE_SIZE; i++) {
        assert_int_equal(code[i], i - offset < size ? i | CHANGED : i);
    }
}

static void edits_of_every_size_and_alignment_change_only_their_bytes(void **state)
{
    (void)state;
    reset();
    for (size_t size = 1; size <= PATCH_MAX_EDIT; size++) {
        for (size_t offset = 0; offset + size <= CODE_SIZE; offset++) {
            const struct patch_edit edit = edit_at(offset, size);
            const struct patch_edit undo = patch_edit_reversed(&edit);

            assert_true(patch_edit_all(&edit, 1));
            check_changed(offset, size);
            assert_true(patch_edit_all(&undo, 1));
            check_changed(0, 0);
        }
    }
}

static void one_stale_edit_stops_them_all(void **state)
{
    struct patch_edit edits[] = {edit_at(3, 5), edit_at(8, 2), edit_at(10, 14)};

    (void)state;
    reset();
    edits[2].before[13]++;
    assert_false(patch_edit_all(edits, COUNT_OF(edits)));
    check_changed(0, 0);

    edits[2].before[13]--;
    assert_true(patch_edit_all(edits, COUNT_OF(edits)));
    check_changed(3, 21);
}

static void edits_that_overlap_leave_nothing(void **state)
{
    const struct patch_edit edits[] = {edit_at(3, 5), edit_at(10, 14), edit_at(7, 2)};

    (void)state;
    reset();
    assert_false(patch_edit_all(edits, COUNT_OF(edits)));
    check_changed(0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_of_every_size_and_alignment_change_only_their_bytes),
        cmocka_unit_test(one_stale_edit_stops_them_all),
        cmocka_unit_test(edits_that_overlap_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
