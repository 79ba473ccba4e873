/* The ETW parser against files that Windows wrote: two of PerfView's samples. */
#include "sim/base/file.h"
#include "sim/pt/input/etl.h"
#include "sim/trace/tests/etw.h"

struct tally {
    unsigned events;
    unsigned extended;
    char *self_describing; /* the last such event, as text */
};

static void check_event(const uint8_t *bytes, size_t size, struct tally *tally)
{
    struct etw_event event;

    assert_true(etw_parse(&event, bytes, size));
    assert_false(event.is_cut);
    tally->events++;
    tally->extended += event.header->flags & ETW_FLAG_EXTENDED;
    if (event.schema.data) {
        g_autofree char *fields = printed(bytes, size, false);

        assert_false(g_str_has_suffix(fields, "..."));
        g_free(tally->self_describing);
        tally->self_describing =
            g_strdup_printf("%s!%s(%s)", event.provider_name, event.name, fields);
    }
}

static bool check_record(void *tally, const struct etl_record *record)
{
    const struct etw_header *header = (const void *)record->payload;

    if (record->pointer_size == 0 && record->size >= sizeof(*header) &&
        (header->type == ETW_TYPE_32_BIT || header->type == ETW_TYPE_64_BIT)) {
        check_event(record->payload, record->size, tally);
    }
    return true;
}

static struct tally check_file(const char *name)
{
    const char *corpus = g_getenv("NTSIM_CORPUS");
    struct tally tally = {0};

    if (!corpus) {
        print_message("NTSIM_CORPUS does not name a folder with etl/%s\n", name);
        skip();
    }
    g_autofree char *path = g_build_filename(corpus, "etl", name, NULL);
    g_autoptr(GBytes) file = file_map(path, "an ETL file", NULL);

    assert_non_null(file);
    etl_visit(path, file, check_record, &tally);
    print_message("%u events, %u with extended items\n", tally.events, tally.extended);
    return tally;
}

static void a_real_event_describes_itself(void **state)
{
    g_autofree char *text = check_file("SelfDescribingSingleEvent.etl").self_describing;

    assert_string_equal(text, "MySource!TestEvent(a={b=\"Hello\", c=\"World!\"})");
}

static void every_real_event_parses(void **state)
{
    const struct tally tally = check_file("net.4.5.2.x64.etl");

    assert_true(tally.events > 1000 && tally.extended > 100);
    g_free(tally.self_describing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_event_describes_itself),
        cmocka_unit_test(every_real_event_parses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
