/*
 * A driver's own changes of the IRQL, which on x64 trap at first and later run as they were built.
 */
#include "fixtures/cmocka/driver.h"

static __attribute__((noinline)) void raise_through_a_high_register(KIRQL irql)
{
#ifdef _WIN64
    __asm__ volatile("mov %0, %%r11; mov $0, %%ebx; mov %%r11, %%cr8"
                     :
                     : "r"((ULONG64)irql)
                     : "r11", "rbx", "memory");
#else
    KfRaiseIrql(irql);
#endif
}

static void every_change_takes_effect(void **state)
{
    for (int round = 0; round < 5000; round++) {
        const KIRQL wanted = round % 2 ? DISPATCH_LEVEL : HIGH_LEVEL;

        raise_through_a_high_register(wanted);
        const KIRQL seen = KeGetCurrentIrql();
        KeLowerIrql(PASSIVE_LEVEL);
        assert_int_equal(seen, wanted);
        assert_int_equal(KeGetCurrentIrql(), PASSIVE_LEVEL);
    }
}

#ifdef _WIN64
static void a_constant_that_looks_like_a_write_is_left_alone(void **state)
{
    ULONG64 value;

    /* The four bytes of `mov cr8, rax`, after enough others for a probe. */
    __asm__ volatile("movabs $0xc0220f4400000000, %0" : "=r"(value));
    assert_int_equal((UCHAR)(value >> 32), 0x44);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_takes_effect),
#ifdef _WIN64
        cmocka_unit_test(a_constant_that_looks_like_a_write_is_left_alone),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
