#include "sim/views/tests/sample.h"

enum {
    OPEN,
    CLOSE,
};

/* The comments give the times, in microseconds. */
static void write_trace(void)
{
    struct trace_writer *writer = sample_begin("x64");

    sample_service("OpenKey KeyHandle");
    sample_service("Close Handle");
    trace_writer_add_process(writer, 20, "Hello.exe");
    ENTER(OPEN, 0); /* 1 */
    sample_switch(20, 24);
    ENTER(OPEN, 0);            /* 2 */
    ENTER(CLOSE, 0);           /* 3 */
    RETURN(CLOSE, 0xc0000008); /* 4 */
    RETURN(OPEN, 0x103);       /* 5 */
    sample_switch(4, 8);
    RETURN(OPEN, 0xffffffffc0000034); /* 6 */
    trace_writer_add_process(writer, 20, "other.exe");
    sample_switch(20, 28);
    ENTER(CLOSE, 0); /* 7, and it never returns */
    sample_end();
}

static void assert_times(const struct output *output, const char *expected)
{
    g_autoptr(json_t) events = parse_lines(output->out);
    g_autoptr(GString) times = g_string_new(NULL);

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *time = json_object_get(json_array_get(events, i), "ts");

        g_string_append_printf(times, "%lld", json_integer_value(time) / 1000);
    }
    assert_string_equal(times->str, expected);
}

#define ONE(filter)        SHOW("-f", "jsonl", "--filter", filter)
#define TWO(first, second) SHOW("-f", "jsonl", "--filter", first, "--filter", second)

static void each_kind_selects(void **state)
{
    write_trace();
    assert_times(ONE("pid=0x14"), "23457");
    assert_times(ONE("tid=8"), "16");
    assert_times(ONE("process=hello"), "2345");
    assert_times(ONE("process=*.EXE"), "23457");
    assert_times(ONE("time=2us..0.004ms"), "234");
    assert_times(ONE("time=..1500ns"), "1");
    assert_times(ONE("time=6us.."), "67");
    assert_contains(ONE("pid=5")->err, "none of its events matches");
    assert_contains(ONE("fbt::operator=")->err, "none of its probes matches");
}

static void a_result_keeps_both_ends_of_a_call(void **state)
{
    write_trace();
    assert_times(ONE("result=error"), "1346");
    assert_times(ONE("result=success"), "25");
    assert_times(ONE("result=status_pending"), "25");
    assert_times(ONE("result=0xc0000034"), "16");
}

static void kinds_combine(void **state)
{
    write_trace();
    assert_times(TWO("tid=8", "tid=28"), "167");
    assert_times(TWO("result=success", "result=STATUS_INVALID_HANDLE"), "2345");
    assert_times(TWO("pid=20", "result=error"), "34");
    assert_times(TWO("::NtOpenKey:entry", "result=error"), "1");
    assert_times(TWO("time=..1us", "result=error"), "1");
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"pid=x", "32-bit number"},        {"time=1..2", "in ns, us, ms or s"},
        {"time=1ms", "FROM..TO"},          {"time=-1s..", "FROM..TO"},
        {"time=2s..1s", "ends before"},    {"result=STATUS_PENDNG", "STATUS_PENDING"},
        {"thread=8", "one of pid=, tid="},
    };

    write_trace();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(NTSIM("show", "trace", "--filter", cases[i][0]), cases[i][0], cases[i][1]);
    }
    assert_refused(
        RUN("sh", "-c", "cat trace | \"$0\" show /dev/stdin --filter result=error", NTSIM_PATH),
        "/dev/stdin", "twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_selects),
        cmocka_unit_test(a_result_keeps_both_ends_of_a_call),
        cmocka_unit_test(kinds_combine),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
