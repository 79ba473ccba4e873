#include "sim/tests/scratch.h"
#include "sim/tests/test.h"
#include "sim/trace/print.h"
#include "sim/trace/reader.h"
#include "sim/trace/writer.h"

enum {
    EVENT_COUNT = 100000 /* several chunks */
};

static struct log_event event_number(uint64_t number)
{
    return (struct log_event){
        number * number, number % 2 * number, 0, 4, 8, 0, (uint8_t)(number % 2), 0, {0}, 0, NULL};
}

static GBytes *write_sample(void)
{
    g_autoptr(json_t) info = json_object();
    g_autoptr(json_t) end = json_pack("{ss s{si}}", "outcome", "ok", "events", "dropped", 3);
    struct trace_writer *writer = trace_writer_create("sample", info, NULL);

    trace_writer_add_probes(writer, &(struct trace_probe){"fbt", "m", "f", 0x10, .has_entry = true},
                            1);
    for (uint64_t i = 0; i < EVENT_COUNT; i++) {
        const struct log_event event = event_number(i);
        trace_writer_add_event(writer, &event);
    }
    assert_true(trace_writer_finish(writer, end, NULL));
    return scratch_read("sample");
}

/* Returns how many events there are. Each must be the one that was written. */
static uint64_t read_sample(const void *data, size_t size, enum trace_ending *ending)
{
    uint64_t count = 0;

    scratch_write("changed", data, size);
    struct trace_reader *reader = trace_reader_open("changed", NULL);
    assert_non_null(reader);
    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL; count++) {
        const struct log_event expected = event_number(count);
        assert_memory_equal(event, &expected, offsetof(struct log_event, kind) + 1);
    }
    *ending = trace_reader_facts(reader)->ending;
    trace_reader_close(reader);
    return count;
}

static void a_cut_trace_reads_up_to_its_last_whole_chunk(void **state)
{
    g_autoptr(GBytes) sample = write_sample();
    const size_t size = g_bytes_get_size(sample);
    const void *data = g_bytes_get_data(sample, NULL);
    enum trace_ending ending;
    uint64_t previous = 0;
    unsigned steps = 0;

    for (size_t cut = sizeof(struct trace_header); cut < size; cut += 1 + cut / 20) {
        const uint64_t count = read_sample(data, cut, &ending);

        assert_true(ending == TRACE_TRUNCATED && count >= previous);
        steps += count > previous;
        previous = count;
    }
    assert_true(steps >= 3);
    assert_int_equal(read_sample(data, size - 1, &ending), EVENT_COUNT);
    assert_int_equal(read_sample(data, size, &ending), EVENT_COUNT);
    assert_int_equal(ending, TRACE_COMPLETE);
}

static void damage_never_yields_a_wrong_event(void **state)
{
    size_t size;
    g_autofree uint8_t *data = g_bytes_unref_to_data(write_sample(), &size);
    uint64_t random = 5;
    unsigned noticed = 0;

    for (unsigned i = 0; i < 50; i++) {
        const size_t place = sizeof(struct trace_header) +
                             test_random(&random) % (size - sizeof(struct trace_header));
        enum trace_ending ending;

        data[place] ^= 0x10;
        const uint64_t count = read_sample(data, size, &ending);
        assert_true(ending != TRACE_COMPLETE || count == EVENT_COUNT);
        noticed += ending == TRACE_DAMAGED;
        data[place] ^= 0x10;
    }
    assert_true(noticed > 40);
}

/* Every later release must read these samples. Never write them again from the current code. */
static struct trace_reader *open_frozen(const char *path)
{
    g_autoptr(GBytes) text = scratch_read(path);
    size_t size;
    g_autofree uint8_t *data = g_base64_decode(g_bytes_get_data(text, NULL), &size);

    scratch_write("old", data, size);
    return trace_reader_open("old", NULL);
}

static void format_1_stays_readable(void **state)
{
    struct trace_reader *reader = open_frozen(SOURCE("sim/trace/tests/format-1.base64"));
    unsigned count = 0;
    uint64_t fib_results = 0;

    const struct trace_facts *facts = trace_reader_facts(reader);
    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL; count++) {
        fib_results +=
            strcmp(trace_probe_of(facts, event->probe)->function, "Fib") == 0 ? event->value : 0;
    }
    assert_int_equal(count, 24);
    assert_int_equal(fib_results, 7);
    assert_string_equal(facts->outcome, "ok");
    trace_reader_close(reader);
}

static void format_2_stays_readable(void **state)
{
    struct trace_reader *reader = open_frozen(SOURCE("sim/trace/tests/format-2.base64"));
    const struct trace_facts *facts = trace_reader_facts(reader);
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL;) {
        fprintf(out, "%s ", trace_kind_name(event->kind));
        trace_print_call(out, trace_probe_of(facts, event->probe), event);
        fputc('\n', out);
    }
    fclose(out);
    assert_string_equal(text, "hit callers!Narrow+0x0\n"
                              "entry callers!Fast(0x100000002, 0x3, 0x4, 0x5)\n"
                              "return callers!Fast\n"
                              "entry callers!Real(0x1, ?, 0x3)\n");
    assert_int_equal(facts->ending, TRACE_COMPLETE);
    trace_reader_close(reader);
}

static void format_3_stays_readable(void **state)
{
    struct trace_reader *reader = open_frozen(SOURCE("sim/trace/tests/format-3.base64"));
    const struct trace_facts *facts = trace_reader_facts(reader);
    g_autofree char *text = NULL;
    size_t size;
    size_t count = 0;
    FILE *out = open_memstream(&text, &size);

    for (const struct log_event *event; (event = trace_reader_next(reader)) != NULL; count++) {
        trace_print_call(out, trace_probe_of(facts, event->probe), event);
    }
    fclose(out);
    assert_int_equal(count, 6);
    assert_contains(
        text,
        "nt!NtDeleteFile(ObjectAttributes={ObjectName=\"\\??\\C:\\second.txt\", Attributes=0})");
    assert_int_equal(facts->ending, TRACE_COMPLETE);
    trace_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_trace_reads_up_to_its_last_whole_chunk),
        cmocka_unit_test(damage_never_yields_a_wrong_event),
        cmocka_unit_test(format_1_stays_readable),
        cmocka_unit_test(format_2_stays_readable),
        cmocka_unit_test(format_3_stays_readable),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
