/* What specs come to: tracepoints, and who gets the bytes that two of them want. */
#include "sim/cli/tests/cases.h"

#define ONE_CALL           OPENED "- " CONTROL "\n"
#define COUNTS(list)       "expect: {events: [" list "]}"
#define COUNT(spec, count) "{probe: '" spec "', count: " #count "}, "

static void tracepoints_log_calls_and_hits(void **state)
{
    static const struct scenario_case cases[] = {
        {"probes: 'tp:echo:EchoControl'\n" ONE_CALL COUNTS(COUNT("tp::*:entry", 1)
                                                               COUNT("::EchoControl:return", 1)),
         0, ""},
        {"probes: 'tp:echo:EchoControl:return'\n" ONE_CALL COUNTS(COUNT("tp::", 1)), 0, ""},
        {"probes: '::EchoControl+0x0'\n" ONE_CALL COUNTS(COUNT("tp:echo:EchoControl+0x0", 1)), 0,
         ""},
        /* One tracepoint serves them all. */
        {"probes: ['tp::EchoControl+0x0', 'tp::EchoControl', 'tp:echo:EchoC*l']\n" ONE_CALL COUNTS(
             COUNT("tp::", 2) COUNT("tp::EchoControl+0x0", 1)),
         0, ""},
        {"probes: 'tp:echo:EchoControl+*'\n" ONE_CALL
         "expect: {events: [{probe: 'tp::', at-least: 5}, " COUNT("tp::EchoControl", 1) "]}",
         0, ""},
        {OPENED "- repeat:\n    times: 3\n    steps:\n    - start-probes: 'tp::EchoControl+*'\n"
                "    - " CONTROL "\n    - remove-probes\n    - " CONTROL
                "\n" COUNTS(COUNT("tp::EchoControl+0x0", 3)),
         0, ""},
        {"probes: 'tp::EchoControl+*'\n" OPENED "- stop-probes\n- " CONTROL
         "\n" COUNTS(COUNT("::", 0)),
         0, ""},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static const struct output *run_with(const char *spec)
{
    return NTSIM("run", "s.yaml", "--probe", spec, "-o", "t");
}

static unsigned offset_of(const json_t *events, size_t index)
{
    return (unsigned)g_ascii_strtoull(text_of(json_array_get(events, index), "offset"), NULL, 0);
}

static void an_offset_must_be_where_an_instruction_starts(void **state)
{
    size_t index = 0;

    write_scenario(ONE_CALL);
    assert_status(run_with("tp:echo:EchoControl+*"), 0);

    g_autoptr(json_t) events = read_events("t");
    while (index < json_array_size(events) &&
           offset_of(events, index + 1) == offset_of(events, index) + 1) {
        index++;
    }
    const unsigned start = offset_of(events, index);
    const unsigned next = offset_of(events, index + 1);
    g_autofree char *inside = g_strdup_printf("tp:echo:EchoControl+0x%x", start + 1);
    g_autofree char *after = g_strdup_printf("tp:echo:EchoControl+0x%x", next);
    g_autofree char *nearest = g_strdup_printf("+0x%x and +0x%x", start, next);

    assert_status(run_with(inside), 2);
    assert_contains(run_with(inside)->err, nearest);
    assert_status(run_with(after), 0);

    g_autoptr(json_t) hits = read_events("t");
    assert_int_equal(json_array_size(hits), 1);
    assert_int_equal(count_events(hits, "EchoControl", "hit"), 1);
    assert_int_equal(offset_of(hits, 0), next);
}

static void what_cannot_be_probed_is_refused_or_skipped(void **state)
{
    static const struct scenario_case cases[] = {
        {DRIVER "probes: 'tp:echo:EchoControl+0x100000'", 2,
         "s.yaml:2: probe 'tp:echo:EchoControl+0x100000': echo!EchoControl+0x100000 cannot be "
         "probed: the function ends before that"},
        {DRIVER "probes: 'tp:echo:EchoContrl+0x0'", 2, "near names: EchoControl"},
        {DRIVER "probes: 'fbt:echo:EchoControl+0x0'", 2, "tp"},
        {DRIVER "probes: 'tp:nt:*+*'", 2, "the limit is 16384"},
        {DRIVER "probes: 'tp:nt:KiSampleClocks+*'", 0, "it is a system instruction"},
        {DRIVER "probes: 'tp:echo:*'\n" COUNTS(COUNT("fbt:echo:*", 0)), 2, "matches nothing that"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void a_call_that_cannot_be_followed_is_a_hit(void **state)
{
    write_scenario("drivers: " BUILT("fixtures/x86/helpers.sys"));

    const struct output *output = run_with("tp:helpers:where_from:return");
    assert_status(output, 2);
    assert_contains(output->err, "its return address");
    assert_status(run_with("tp:helpers:where_from"), 0);

    g_autoptr(json_t) events = read_events("t");
    assert_int_not_equal(json_array_size(events), 0);
    assert_int_equal(count_events(events, "where_from", "hit"), json_array_size(events));
}

static void two_probes_never_share_a_byte(void **state)
{
    static const struct scenario_case cases[] = {
        {DRIVER "probes:\n- tp:echo:EchoControl\n- fbt:echo:EchoControl", 2,
         "s.yaml:3: probe 'tp:echo:EchoControl': echo!EchoControl cannot be probed: "
         "'fbt:echo:EchoControl' has put another probe on its bytes"},
        {"probes: ['fbt:echo:*', 'tp:echo:EchoControl']\n" ONE_CALL COUNTS(COUNT("tp::", 2)), 0,
         "probe 'fbt:echo:*': skipped 1 of"},
        {"probes: ['tp:echo:EchoC*l', 'fbt:echo:*']\n" ONE_CALL COUNTS(
             COUNT("fbt::EchoControl", 2)),
         0, "probe 'tp:echo:EchoC*l': skipped 2 of 2"},
        {"probes: ['tp::EchoControl+*', 'fbt::EchoControl']\n" ONE_CALL
         "expect: {events: [{probe: 'tp::', at-least: 4}, " COUNT("fbt::", 2) "]}",
         0, "instructions; "},
        /* An empty provider asks for fbt alone. */
        {"probes: ':echo:*'\n" ONE_CALL COUNTS(COUNT("fbt::EchoControl", 2)), 0, ""},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void an_option_gives_way_to_the_file(void **state)
{
    write_scenario("probes: 'tp:echo:EchoC*l'\n" ONE_CALL COUNTS(COUNT("tp::", 2)));
    assert_status(run_with("fbt:echo:*"), 0);
    assert_status(run_with("fbt:echo:EchoControl"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracepoints_log_calls_and_hits),
        cmocka_unit_test(an_offset_must_be_where_an_instruction_starts),
        cmocka_unit_test(what_cannot_be_probed_is_refused_or_skipped),
        cmocka_unit_test(a_call_that_cannot_be_followed_is_a_hit),
        cmocka_unit_test(two_probes_never_share_a_byte),
        cmocka_unit_test(an_option_gives_way_to_the_file),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
