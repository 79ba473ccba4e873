/* Listing callers. As on Windows, a walk sees the thunk of a probed function. */
#include "fixtures/cmocka/driver.h"

NTSYSAPI USHORT NTAPI RtlCaptureStackBackTrace(ULONG Skip, ULONG Count, PVOID *Callers,
                                               PULONG Hash);

static __attribute__((noinline)) void check_callers(void)
{
    PVOID callers[2];
    PVOID skipped;

    assert_int_equal(RtlCaptureStackBackTrace(0, 2, callers, NULL), 2);
    assert_int_equal(RtlCaptureStackBackTrace(1, 1, &skipped, NULL), 1);
    assert_ptr_equal(skipped, callers[1]);
    assert_true(callers[0] != callers[1]);
}

static void a_back_trace_lists_the_callers(void **state)
{
    PVOID callers[64];
    const ULONG count = RtlWalkFrameChain(callers, ARRAYSIZE(callers), 0);
    ULONG_PTR own = 0;

    for (ULONG i = 0; i < count; i++) {
        own +=
            (ULONG_PTR)callers[i] - (ULONG_PTR)test_driver->DriverStart < test_driver->DriverSize;
    }
    assert_in_range(count, 3, ARRAYSIZE(callers) - 1);
    assert_true(own != 0 && own < count);
    check_callers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_back_trace_lists_the_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
