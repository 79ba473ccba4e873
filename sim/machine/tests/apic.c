#include "sim/machine/apic.h"

#include "sim/tests/test.h"

static struct apic apics[2];
static struct apic_message message;

static bool put(uint32_t offset, uint32_t value, uint64_t now)
{
    return apic_write(&apics[0], offset, value, now, &message);
}

static int reset(void **state)
{
    apic_reset(&apics[0], 0);
    apic_reset(&apics[1], 1);
    put(APIC_SPURIOUS, 0x1ff, 0);
    return 0;
}

static void an_interrupt_needs_a_higher_class_than_task_and_service(void **state)
{
    apic_request(&apics[0], 0x2f);
    apic_set_cr8(&apics[0], 2);
    assert_int_equal(apic_deliverable(&apics[0]), -1);
    apic_request(&apics[0], 0xd1);
    assert_int_equal(apic_deliverable(&apics[0]), 0xd1);
    apic_accept(&apics[0], 0xd1);
    apic_set_cr8(&apics[0], 0);
    assert_int_equal(apic_deliverable(&apics[0]), -1);
    assert_int_equal(apic_read(&apics[0], APIC_PROCESSOR_PRIORITY, 0), 0xd0);
    put(APIC_END_OF_INTERRUPT, 0, 0);
    assert_int_equal(apic_deliverable(&apics[0]), 0x2f);

    apic_request(&apics[1], 0x40); /* not enabled */
    assert_false(apic_has_request(&apics[1]));
}

static void the_timer_divides_and_repeats(void **state)
{
    put(APIC_TIMER_DIVIDE, 3, 0); /* by 16 */
    put(APIC_LVT_TIMER, 0x20040, 0);
    put(APIC_TIMER_START, 100, 1000);
    assert_int_equal(apic_read(&apics[0], APIC_TIMER_COUNT, 1160), 90);
    assert_int_equal(apic_next_request(&apics[0]), 2600);
    apic_advance(&apics[0], 2599);
    assert_false(apic_has_request(&apics[0]));
    apic_advance(&apics[0], 6000);
    assert_int_equal(apic_next_request(&apics[0]), APIC_NEVER); /* while it is pending */
    apic_accept(&apics[0], 0x40);
    assert_int_equal(apic_next_request(&apics[0]), 7400);
}

static unsigned addressees(uint32_t destination, uint32_t command)
{
    put(APIC_DESTINATION, destination << 24, 0);
    if (!put(APIC_COMMAND, command, 0)) {
        return 0;
    }
    return (apic_is_addressed(&apics[0], &message) ? 1U : 0) |
           (apic_is_addressed(&apics[1], &message) ? 2U : 0);
}

static void commands_reach_their_addressees(void **state)
{
    assert_int_equal(addressees(1, 0x40), 2);
    assert_int_equal(addressees(0xff, 0x40), 3);
    assert_int_equal(addressees(1, 0x40040), 1);
    assert_int_equal(addressees(0, 0xc0040), 2);
    assert_int_equal(addressees(1, 0x8500), 0); /* INIT de-assert */
    put(APIC_LOGICAL_ID, 4 << 24, 0);
    assert_int_equal(addressees(6, 0x840), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_interrupt_needs_a_higher_class_than_task_and_service, reset),
        cmocka_unit_test_setup(the_timer_divides_and_repeats, reset),
        cmocka_unit_test_setup(commands_reach_their_addressees, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
