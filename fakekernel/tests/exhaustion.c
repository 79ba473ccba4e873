/* Pool at its limits. */
#include "fakekernel/tests/memory.h"

/* Returns how many blocks of `size` it got, up to `limit`. */
static SIZE_T allocate_and_free(SIZE_T size, SIZE_T limit)
{
    PVOID *list = NULL;
    SIZE_T count = 0;

    for (PVOID *block; count < limit && (block = ExAllocatePoolWithTag(NonPagedPoolNx, size, TAG));
         count++) {
        *block = list;
        list = block;
    }
    while (list) {
        PVOID *next = *list;

        ExFreePool(list);
        list = next;
    }
    return count;
}

static void there_can_be_more_small_blocks_than_pages(void **state)
{
    assert_int_equal(allocate_and_free(24, 200000), 200000);
}

/* Three rounds use more addresses than system space has, so released ones come back into use. */
static void running_out_gives_null_and_loses_nothing(void **state)
{
    const SIZE_T first = allocate_and_free(32 << 20, 1000);

    assert_in_range(first, 12, 16);
    assert_int_equal(allocate_and_free(32 << 20, 1000), first);
    assert_int_equal(allocate_and_free(32 << 20, 1000), first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(there_can_be_more_small_blocks_than_pages),
        cmocka_unit_test(running_out_gives_null_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
