#include "cores/control/plan.h"

#include "cores/tests/test.h"

#define STATUS_FAILED 0xc0000001U

static struct sample {
    struct plan_header header;
    struct plan_step arm_step;
    _Alignas(PLAN_ALIGNMENT) uint8_t arm[sizeof(struct tracer_arm)];
    struct plan_step load_step;
    struct plan_driver driver;
    _Alignas(PLAN_ALIGNMENT) struct plan_step settle_step;
    struct plan_settle settle;
} plan;

static char calls[16];
static size_t call_count;
static uint32_t load_status;
static uint32_t arming_status; /* as the tracer has it once the driver has loaded */

static uint32_t load_driver(const struct plan_driver *driver)
{
    calls[call_count++] = 'L';
    return load_status;
}

static uint32_t control_tracer(uint32_t request, const void *input, uint32_t input_size,
                               void *output, uint32_t output_size)
{
    const bool is_loaded = call_count != 0 && calls[call_count - 1] == 'L';

    if (request == TRACER_QUERY) {
        *(struct tracer_state *)output =
            (struct tracer_state){.waiting = !is_loaded, .status = is_loaded ? arming_status : 0};
    } else {
        calls[call_count++] = 'A';
    }
    return 0;
}

static void settle(uint32_t milliseconds)
{
    calls[call_count++] = (char)('0' + milliseconds);
}

static struct plan_result run(size_t size)
{
    static const struct plan_port port = {
        .load_driver = load_driver, .control_tracer = control_tracer, .settle = settle};

    call_count = 0;
    const struct plan_result result = plan_run(&plan, size, &port);
    calls[call_count] = '\0';
    return result;
}

static void reset(void)
{
    plan = (struct sample){
        .header = {PLAN_MAGIC, 3},
        .arm_step = {PLAN_ARM, sizeof(plan.arm)},
        .load_step = {PLAN_LOAD, sizeof(plan.driver)},
        .settle_step = {PLAN_SETTLE, sizeof(plan.settle)},
        .settle = {7},
    };
    load_status = arming_status = 0;
}

static void steps_run_in_order_up_to_the_first_failure(void **state)
{
    reset();
    assert_int_equal(run(sizeof(plan)).outcome, PLAN_DONE);
    assert_string_equal(calls, "AL7");

    load_status = STATUS_FAILED;
    const struct plan_result result = run(sizeof(plan));
    assert_true(result.outcome == PLAN_STEP_FAILED && result.step == 1 &&
                result.status == STATUS_FAILED);
    assert_string_equal(calls, "AL");
}

static void probes_that_fail_during_a_load_end_the_plan(void **state)
{
    reset();
    arming_status = STATUS_FAILED;
    assert_int_equal(run(sizeof(plan)).outcome, PLAN_ARMING_FAILED);
    assert_string_equal(calls, "AL");
}

static void a_malformed_plan_is_refused(void **state)
{
    reset();
    for (size_t size = 0; size < offsetof(struct sample, settle) + sizeof(plan.settle); size++) {
        assert_int_equal(run(size).outcome, PLAN_MALFORMED);
    }
    plan.driver.name[TRACER_NAME_LENGTH - 1] = 'x';
    assert_int_equal(run(sizeof(plan)).outcome, PLAN_MALFORMED);
    reset();
    plan.arm_step.operation = PLAN_OPERATION_COUNT;
    assert_int_equal(run(sizeof(plan)).outcome, PLAN_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_run_in_order_up_to_the_first_failure),
        cmocka_unit_test(probes_that_fail_during_a_load_end_the_plan),
        cmocka_unit_test(a_malformed_plan_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
