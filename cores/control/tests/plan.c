#include "cores/control/plan.h"

#include "cores/tests/test.h"

#define STATUS_FAILED 0xc0000001U

struct sample_step {
    struct plan_step step;
    uint32_t statuses[2];
    uint16_t name[4];
    uint8_t expected[48];
    uint8_t mask[48];
};

static struct {
    struct plan_header header;
    struct sample_step arm;
    struct sample_step load;
    struct sample_step read;
    struct sample_step more[5];
} plan;

static char calls[64];
static size_t call_count;
static uint32_t load_status;
static uint32_t arming_status; /* as the tracer has it once the driver has loaded */
static uint32_t tracer_status; /* of requests other than a query */
static uint8_t buffer[64];
static uint32_t bytes_read;

static uint32_t load_driver(const struct plan_step *step, struct plan_answer *answer)
{
    calls[call_count++] = 'L';
    return load_status;
}

static uint32_t read_buffer(const struct plan_step *step, struct plan_answer *answer)
{
    calls[call_count++] = 'R';
    answer->information = bytes_read;
    plan_compare_output(step, buffer, sizeof(buffer), answer);
    return 0;
}

static uint32_t control_tracer(uint32_t request, const void *input, uint32_t input_size,
                               void *output, uint32_t output_size)
{
    const bool is_loaded = calls[call_count - 1] == 'L';

    if (request == TRACER_QUERY) {
        *(struct tracer_state *)output = (struct tracer_state){
            .waiting = !is_loaded, .status = is_loaded ? arming_status : 0, .busy_thread = 8};
        return 0;
    }
    calls[call_count++] = request == TRACER_STOP ? 'S' : 'A';
    return tracer_status;
}

static void tracer_stopped(void)
{
    calls[call_count++] = 'G';
}

static uint32_t unload_driver(const struct plan_step *step, struct plan_answer *answer)
{
    calls[call_count++] = 'U';
    return 0;
}

static void step_begins(uint32_t index)
{
    calls[call_count++] = (char)('0' + index);
}

static struct plan_result run_part(size_t size)
{
    static const struct plan_port port = {
        .actions =
            {[PLAN_LOAD] = load_driver, [PLAN_UNLOAD] = unload_driver, [PLAN_READ] = read_buffer},
        .control_tracer = control_tracer,
        .tracer_stopped = tracer_stopped,
        .step_begins = step_begins,
    };

    call_count = 0;
    const struct plan_result result = plan_run(&plan, size, &port);
    calls[call_count] = '\0';
    return result;
}

static struct plan_result run(void)
{
    return run_part(sizeof(plan));
}

static struct sample_step make_step(enum plan_operation operation)
{
    return (struct sample_step){
        .step = {
            .size = sizeof(struct sample_step),
            .operation = operation,
            .parts =
                {
                    [PLAN_NAME] = {offsetof(struct sample_step, name), sizeof(plan.load.name)},
                    [PLAN_INPUT] = {offsetof(struct sample_step, name), sizeof(plan.load.name)},
                    [PLAN_STATUSES] = {offsetof(struct sample_step, statuses), 0},
                    [PLAN_EXPECTED] = {offsetof(struct sample_step, expected), 0},
                    [PLAN_MASK] = {offsetof(struct sample_step, mask), 0},
                },
        }};
}

static void reset(void)
{
    plan.header = (struct plan_header){PLAN_MAGIC, 3};
    plan.arm = make_step(PLAN_ARM);
    plan.load = make_step(PLAN_LOAD);
    plan.read = make_step(PLAN_READ);
    load_status = arming_status = tracer_status = 0;
}

/* The read gives, and expects, 40 bytes that count up. */
static void expect_output(enum plan_checks check)
{
    reset();
    bytes_read = 40;
    plan.read.step.checks = check;
    plan.read.step.parts[PLAN_EXPECTED].size = plan.read.step.parts[PLAN_MASK].size = bytes_read;
    for (uint8_t i = 0; i < 40; i++) {
        buffer[i] = plan.read.expected[i] = i;
        plan.read.mask[i] = UINT8_MAX;
    }
}

static void steps_run_in_order_up_to_the_first_failure(void **state)
{
    reset();
    assert_int_equal(run().outcome, PLAN_DONE);
    assert_string_equal(calls, "0A1L2R");

    load_status = STATUS_FAILED;
    const struct plan_result result = run();
    assert_true(result.outcome == PLAN_STEP_FAILED && result.step == 1 &&
                result.answer.status == STATUS_FAILED);
    assert_string_equal(calls, "0A1L");
}

static void a_step_that_the_port_lacks_fails(void **state)
{
    reset();
    plan.load.step.operation = PLAN_SET_POWER;
    assert_int_equal(run().outcome, PLAN_STEP_FAILED);
}

static void a_failure_can_be_expected(void **state)
{
    reset();
    plan.load.statuses[0] = 1;
    plan.load.statuses[1] = STATUS_FAILED;
    plan.load.step.parts[PLAN_STATUSES].size = sizeof(plan.load.statuses);
    assert_int_equal(run().outcome, PLAN_STEP_FAILED);
    load_status = STATUS_FAILED;
    assert_int_equal(run().outcome, PLAN_DONE);
    load_status = STATUS_FAILED + 1;
    assert_int_equal(run().outcome, PLAN_STEP_FAILED);
    plan.load.step.checks = PLAN_ANY_STATUS;
    assert_int_equal(run().outcome, PLAN_DONE);
}

static void the_information_is_checked(void **state)
{
    expect_output(PLAN_CHECK_INFORMATION);
    plan.read.step.information = 40;
    assert_int_equal(run().outcome, PLAN_DONE);
    plan.read.step.information = 40 + (1ULL << 32);
    assert_int_equal(run().outcome, PLAN_STEP_FAILED);
}

static void a_wrong_byte_comes_back_with_its_neighbours(void **state)
{
    expect_output(PLAN_CHECK_OUTPUT);
    assert_int_equal(run().outcome, PLAN_DONE);

    buffer[35] = 0xee;
    const struct plan_answer answer = run().answer;
    assert_int_equal(plan_judge(&plan.read.step, &answer), PLAN_WRONG_OUTPUT);
    assert_true(answer.difference == 35 && answer.excerpt_start == 32 && answer.excerpt_size == 8);
    assert_true(answer.excerpt[2] == 34 && answer.excerpt[3] == 0xee);

    plan.read.mask[35] = 0;
    assert_int_equal(run().outcome, PLAN_DONE);
}

static void output_has_the_length_that_the_information_gives(void **state)
{
    static const uint32_t wrong_lengths[] = {0, 39, 41, UINT32_MAX};

    for (size_t i = 0; i < COUNT_OF(wrong_lengths); i++) {
        expect_output(PLAN_CHECK_OUTPUT);
        bytes_read = wrong_lengths[i];
        assert_int_equal(run().outcome, PLAN_STEP_FAILED);
        plan.read.step.checks = PLAN_CHECK_BUFFER;
        assert_int_equal(run().outcome, PLAN_DONE);
    }
}

static void probes_that_fail_during_a_load_end_the_plan(void **state)
{
    reset();
    arming_status = STATUS_FAILED;
    assert_int_equal(run().outcome, PLAN_ARMING_FAILED);
    assert_string_equal(calls, "0A1L");
}

/* Adds steps after the three: a digit begins a loop, a dot ends one, and R reads. */
static struct plan_result run_with(const char *more)
{
    reset();
    for (struct sample_step *next = plan.more; *more; more++, next++) {
        *next = make_step(*more == 'R' ? PLAN_READ : PLAN_END_REPEAT);
        if (*more >= '0' && *more <= '9') {
            next->step.operation = PLAN_REPEAT;
            next->step.operands.times = (uint32_t)(*more - '0');
        }
        plan.header.step_count++;
    }
    return run();
}

static void loops_repeat_their_steps(void **state)
{
    assert_int_equal(run_with("3R.R").outcome, PLAN_DONE);
    assert_string_equal(calls, "0A1L2R4R4R4R6R");
    assert_int_equal(run_with("23R..").outcome, PLAN_DONE);
    assert_string_equal(calls, "0A1L2R5R5R5R5R5R5R");
}

static void a_malformed_loop_is_refused(void **state)
{
    assert_int_equal(run_with("0R.").outcome, PLAN_MALFORMED);
    assert_int_equal(run_with("2R").outcome, PLAN_MALFORMED);
    assert_int_equal(run_with("R.").outcome, PLAN_MALFORMED);
    assert_int_equal(run_with("2222R").outcome, PLAN_MALFORMED);
    assert_string_equal(calls, "0A1L2R");
}

static void the_tracer_unloads_only_once_it_has_stopped_and_is_let_go(void **state)
{
    reset();
    plan.arm.step.operation = PLAN_UNLOAD_TRACER;
    assert_int_equal(run().outcome, PLAN_DONE);
    assert_string_equal(calls, "0SGU1L2R");

    tracer_status = PLAN_STATUS_BUSY;
    const struct plan_result result = run();
    assert_true(result.outcome == PLAN_STEP_FAILED && result.tracer.busy_thread == 8);
    assert_string_equal(calls, "0S");
}

static void a_module_may_be_missing_only_if_the_step_says_so(void **state)
{
    reset();
    tracer_status = PLAN_STATUS_NO_MODULE;
    assert_int_equal(run().outcome, PLAN_STEP_FAILED);
    plan.arm.step.checks = PLAN_IF_LOADED;
    assert_int_equal(run().outcome, PLAN_DONE);
}

static void a_malformed_plan_is_refused(void **state)
{
    reset();
    for (size_t size = 0; size < sizeof(plan) - sizeof(plan.more); size++) {
        assert_int_equal(run_part(size).outcome, PLAN_MALFORMED);
    }
    plan.load.name[COUNT_OF(plan.load.name) - 1] = 'x';
    assert_int_equal(run().outcome, PLAN_MALFORMED);
    reset();
    plan.arm.step.operation = PLAN_OPERATION_COUNT;
    assert_int_equal(run().outcome, PLAN_MALFORMED);
    reset();
    plan.read.step.operands.request.handle = PLAN_MAX_HANDLES;
    assert_int_equal(run().outcome, PLAN_MALFORMED);
    reset();
    plan.arm.step.parts[PLAN_INPUT] = (struct plan_span){PLAN_ALIGNMENT, UINT32_MAX};
    assert_int_equal(run().outcome, PLAN_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_run_in_order_up_to_the_first_failure),
        cmocka_unit_test(a_step_that_the_port_lacks_fails),
        cmocka_unit_test(a_failure_can_be_expected),
        cmocka_unit_test(the_information_is_checked),
        cmocka_unit_test(a_wrong_byte_comes_back_with_its_neighbours),
        cmocka_unit_test(output_has_the_length_that_the_information_gives),
        cmocka_unit_test(probes_that_fail_during_a_load_end_the_plan),
        cmocka_unit_test(loops_repeat_their_steps),
        cmocka_unit_test(a_malformed_loop_is_refused),
        cmocka_unit_test(the_tracer_unloads_only_once_it_has_stopped_and_is_let_go),
        cmocka_unit_test(a_module_may_be_missing_only_if_the_step_says_so),
        cmocka_unit_test(a_malformed_plan_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
