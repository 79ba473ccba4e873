#include "sim/base/probe_spec.h"
#include "sim/tests/scratch.h"
#include "sim/tests/test.h"
#include "sim/trace/writer.h"
#include "sim/views/view.h"

enum {
    OUTER,
    INNER,
    PLACE,
};

static void write_trace(void)
{
    static const struct trace_probe probes[] = {
        {"fbt", "m", "Outer", 0x10, .has_entry = true, .has_return = true, .has_arguments = true,
         .unknown_arguments = 2},
        {"fbt", "m", "In\"ner", 0x20, .has_entry = true, .has_return = true},
        {"tp", "m", "Outer", 0x1c, .has_entry = true, .is_place = true, .offset = 0xc},
    };
    static const struct log_event events[] = {
        {1000, 0, OUTER, 4, 8, 0, LOG_ENTRY, 0, {0}, 0, NULL},
        {2000, 0, OUTER, 4, 8, 0, LOG_ENTRY, 3, {10, 0, UINT64_MAX}, 0, NULL},
        {2500, 0, PLACE, 4, 8, 0, LOG_HIT, 0, {0}, 0, NULL},
        {3000, 0, INNER, 4, 8, 0, LOG_ENTRY, 0, {0}, 0, NULL},
        {3500, 0xc0000005, INNER, 4, 8, 0, LOG_UNWIND, 0, {0}, 0, NULL},
        {4000, 0, INNER, 0, 0, 1, LOG_ENTRY, 0, {0}, 0, NULL}, /* It never returns. */
        {5000, 0, INNER, 4, 8, 0, LOG_ENTRY, 0, {0}, 0, NULL}, /* Its return was dropped. */
        {6000, UINT64_MAX, OUTER, 4, 8, 0, LOG_RETURN, 0, {0}, 0, NULL},
        {9000, 0, OUTER, 4, 8, 0, LOG_RETURN, 0, {0}, 0, NULL},
    };
    g_autoptr(json_t) info = json_object();
    struct trace_writer *writer = trace_writer_create("trace", info, NULL);

    trace_writer_add_probes(writer, probes, COUNT_OF(probes));
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        trace_writer_add_event(writer, &events[i]);
    }
    assert_true(trace_writer_finish(writer, NULL, NULL));
}

static void assert_shows(void (*view)(struct view_source *, FILE *), const char *filter,
                         const char *expected)
{
    g_autoptr(GPtrArray) filters = probe_spec_parse_all((const char *[]){filter, NULL}, NULL);
    g_autofree char *text = NULL;
    struct view_source source;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    write_trace();
    view_source_init(&source, trace_reader_open("trace", NULL), filters);
    view(&source, out);
    fclose(out);
    trace_reader_close(source.reader);
    view_source_clear(&source);
    assert_string_equal(text, expected);
}

static void the_tree_nests_calls_by_thread(void **state)
{
    assert_shows(view_tree, NULL,
                 "    time (us) cpu      duration\n"
                 "thread 8, process 4\n"
                 "        1.000   0                m!Outer {\n"
                 "        2.000   0                  m!Outer(0xa, ?, 0xffffffffffffffff) {\n"
                 "        2.500   0                    m!Outer+0xc\n"
                 "        3.000   0         0.500      m!In\"ner unwound by exception 0xc0000005\n"
                 "idle thread of CPU 1\n"
                 "        4.000   1                m!In\"ner {\n"
                 "thread 8, process 4\n"
                 "        5.000   0                    m!In\"ner {\n"
                 "        6.000   0                    } m!In\"ner has no return in the trace\n"
                 "        6.000   0         4.000    } m!Outer = 0xffffffffffffffff\n"
                 "        9.000   0         8.000  } m!Outer = 0x0\n");
}

static void entries_alone_make_a_flat_list(void **state)
{
    assert_shows(view_tree, "fbt::outer:entry",
                 "    time (us) cpu      duration\n"
                 "thread 8, process 4\n"
                 "        1.000   0                m!Outer\n"
                 "        2.000   0                m!Outer(0xa, ?, 0xffffffffffffffff)\n");
}

static void the_summary_counts_recursive_time_once(void **state)
{
    assert_shows(view_summary, NULL,
                 "     calls      total (us)       self (us)  function\n"
                 "         3           6.500           6.500  m!In\"ner\n"
                 "         2           8.000           6.500  m!Outer\n"
                 "         1               -               -  m!Outer+0xc\n"
                 "\n"
                 "    errors  status                            function\n"
                 "         1  STATUS_ACCESS_VIOLATION           m!In\"ner\n"
                 "\n"
                 "     calls  latency of m!In\"ner\n"
                 "         1     256ns .. 512ns     ########################################\n"
                 "\n"
                 "     calls  latency of m!Outer\n"
                 "         1   2.048us .. 4.096us   ########################################\n"
                 "         1   4.096us .. 8.192us   ########################################\n");
}

static void jsonl_quotes_names_and_keeps_values_as_text(void **state)
{
    assert_shows(view_jsonl, "::in*:return",
                 "{\"ts\": 3500, \"cpu\": 0, \"pid\": 4, \"tid\": 8, \"provider\": \"fbt\", "
                 "\"module\": \"m\", \"function\": \"In\\\"ner\", \"kind\": \"unwind\", "
                 "\"value\": \"0xc0000005\"}\n");
}

static void a_filter_picks_places_by_their_offsets(void **state)
{
    static const char hit[] =
        "{\"ts\": 2500, \"cpu\": 0, \"pid\": 4, \"tid\": 8, \"provider\": \"tp\", "
        "\"module\": \"m\", \"function\": \"Outer\", \"offset\": \"0xc\", \"kind\": \"hit\"}\n";

    assert_shows(view_jsonl, "::Outer+0xc", hit);
    assert_shows(view_jsonl, "::Outer+*", hit);
    assert_shows(view_jsonl, "tp::Outer", hit);
    assert_shows(view_jsonl, "::Outer+0x0", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_nests_calls_by_thread),
        cmocka_unit_test(entries_alone_make_a_flat_list),
        cmocka_unit_test(the_summary_counts_recursive_time_once),
        cmocka_unit_test(jsonl_quotes_names_and_keeps_values_as_text),
        cmocka_unit_test(a_filter_picks_places_by_their_offsets),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
