/* The steps that repeat others, remove probes and unload the tracer. */
#include "sim/cli/tests/cases.h"

#define PROBED "probes: 'fbt:echo:*'\n"
#define CALLS(count)                                                                               \
    "expect:\n  dropped: 0\n"                                                                      \
    "  events: {probe: ':echo:EchoControl', paired: true, count: " #count "}\n"

/* The scenario must pass on both architectures and both machines. */
static void check_everywhere(const char *text)
{
    g_autofree char *whole = g_strconcat("arch: [x86, x64]\ncpus: 2\n", text, NULL);

    write_scenario(whole);
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        assert_status(NTSIM("run", "s.yaml", "--machine", machines[i]), 0);
    }
}

static void a_loop_runs_its_steps_in_each_round(void **state)
{
    static const struct scenario_case cases[] = {
        {PROBED OPENED "- repeat: {times: 1, steps: [" CONTROL "]}\n" CALLS(2), 0, ""},
        {PROBED OPENED "- repeat:\n    times: 3\n    steps:\n    - " CONTROL "\n"
                       "    - repeat: {times: 4, steps: [" CONTROL "]}\n- " CONTROL "\n" CALLS(32),
         0, ""},
        /* The process that makes the requests starts in the first round only. */
        {PROBED STEPS "- repeat: {times: 5, steps: [open: \\Device\\Echo, " CONTROL
                      ", close]}\n" CALLS(10),
         0, ""},
        {OPENED "- repeat:\n    times: 5\n    steps:\n    - read: {length: 1, pending: a}\n"
                "    - write: 2a\n    - wait: {expect: {out: 2a}}\n"
                "    - read: {length: 1, pending: b}\n    - cancel\n",
         0, ""},
        {PROBED STEPS "- repeat:\n    times: 4\n    steps:\n"
                      "    - {load: echo, expect: {prints: adding, never-prints: unloaded}}\n"
                      "    - {unload: echo, expect: {prints: unloaded, never-prints: adding}}\n"
                      "expect: {events: {probe: '::DriverEntry:entry', count: 4}}",
         0, ""},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void a_failure_in_a_loop_names_its_line_and_round(void **state)
{
    static const struct scenario_case cases[] = {
        {"fail-allocations: 7\n" OPENED "- repeat:\n    times: 9\n    steps:\n    - write: 00\n", 1,
         "s.yaml:8: step 2.1 (write 00), round 7 of 9: Expected a success"},
        {"fail-allocations: 7\n" OPENED
         "- repeat: {times: 2, steps: [settle, repeat: {times: 4, steps: [write: 00]}]}",
         1, "step 2.2.1 (write 00), round 3 of 4 in round 2 of 2: Expected"},
        {STEPS "- repeat: {times: 3, steps: [load: echo]}", 1,
         "step 1.1 (load echo), round 2 of 3: echo.sys could not be loaded"},
        {OPENED "- ioctl: {code: 0x222008, in: {u32: 500}, pending: a}\n"
                "- repeat:\n    times: 9\n    steps:\n    - advance: 200ms\n"
                "      expect:\n        never-prints: is over\n",
         1, "s.yaml:10: step 3.1 (advance 200ms), round 3 of 9: Expected no print"},
        {OPENED "- write: 00\n- repeat: {times: 3, steps: [read: 1]}", 5,
         "s.yaml:5: step 3.1 (read 1), round 2 of 3: the run ended here"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void probes_come_and_go_while_the_driver_runs(void **state)
{
    check_everywhere(OPENED "- repeat:\n    times: 5\n    steps:\n"
                            "    - start-probes: 'fbt:echo:*'\n    - " CONTROL "\n"
                            "    - remove-probes\n    - " CONTROL "\n" CALLS(10));
}

static void removal_goes_with_every_other_change(void **state)
{
    static const struct scenario_case cases[] = {
        /* The first round finds the probes in the code, and the others do not. */
        {PROBED OPENED "- repeat: {times: 3, steps: [start-probes: 'fbt:echo:*', " CONTROL
                       ", remove-probes]}\n" CALLS(6),
         0, ""},
        {PROBED OPENED "- remove-probes: 'fbt:echo:EchoRead'\n- " CONTROL "\n"
                       "- remove-probes\n- remove-probes\n- stop-probes\n- " CONTROL "\n" CALLS(2),
         0, ""},
        {PROBED STEPS "- unload: echo\n- remove-probes\n- load: echo\n- open: \\Device\\Echo\n"
                      "- " CONTROL "\n" CALLS(0),
         0, ""},
        {PROBED STEPS "- remove-probes\n- unload: echo\n- start-probes: 'fbt:echo:*'\n"
                      "- load: echo\n- open: \\Device\\Echo\n- " CONTROL "\n" CALLS(2),
         0, ""},
        /* The unload waits for the handle, so there is still code to probe. */
        {OPENED "- unload: echo\n- start-probes: 'fbt:echo:*'\n- " CONTROL
                "\n- remove-probes\n" CALLS(2),
         0, ""},
        {PROBED OPENED "- remove-probes\n- start-probes: 'fbt:echo:*:return'\n- " CONTROL "\n"
                       "expect: {events: {probe: '::EchoControl', count: 1}}",
         0, ""},
        /* The first load fails, since the unload still waits, and leaves its probes waiting. */
        {PROBED OPENED "- unload: echo\n- load: {driver: echo, expect: {status: any}}\n"
                       "- close\n- settle\n- remove-probes\n- load: echo\n"
                       "- open: \\Device\\Echo\n- " CONTROL "\n" CALLS(0),
         0, ""},
        {PROBED OPENED "- unload: echo\n"
                       "- load: {driver: echo, expect: {status: STATUS_IMAGE_ALREADY_LOADED}}\n"
                       "- close\n- settle\n- load: echo\n"
                       "- open: \\Device\\Echo\n- " CONTROL "\n" CALLS(2),
         0, ""},
        {PROBED STEPS "- remove-probes: 'fbt:echo:*:entry'", 2,
         "s.yaml:4: probe 'fbt:echo:*:entry': a probe is removed as a whole"},
        {PROBED STEPS "- remove-probes: 'fbt:nt:*'", 2, "matches nothing that"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static json_int_t count_instructions(const char *step, unsigned rounds)
{
    g_autofree char *text = g_strdup_printf(
        PROBED OPENED "- %s\n- repeat: {times: %u, steps: [" CONTROL "]}", step, rounds);

    write_scenario(text);
    assert_status(NTSIM("run", "s.yaml", "--report", "r.json"), 0);

    g_autoptr(json_t) report = read_report("r.json");
    return json_integer_value(json_object_get(report, "instructions"));
}

static void a_removed_probe_costs_less_than_a_stopped_one(void **state)
{
    const json_int_t removed =
        count_instructions("remove-probes", 201) - count_instructions("remove-probes", 1);
    const json_int_t stopped =
        count_instructions("stop-probes", 201) - count_instructions("stop-probes", 1);

    assert_true(removed + 200 <= stopped);
}

static void an_option_s_probes_are_not_the_file_s_to_remove(void **state)
{
    write_scenario("probes: 'fbt:echo:EchoRead'\n" OPENED "- remove-probes\n- " CONTROL);
    assert_status(NTSIM("run", "s.yaml", "--probe", "fbt:echo:*", "-o", "t"), 0);

    g_autoptr(json_t) events = read_events("t");
    assert_int_equal(count_events(events, "EchoControl", "return"), 1);
}

static void the_tracer_unloads_and_loads_again_and_loses_nothing(void **state)
{
    check_everywhere(OPENED "- repeat:\n    times: 3\n    steps:\n"
                            "    - start-probes: ['fbt:echo:*', 'fbt:nt:Ex*Pool*']\n"
                            "    - " CONTROL "\n    - unload: tracer\n    - " CONTROL
                            "\n" CALLS(6));
}

static void the_tracer_is_unloaded_as_a_driver_is(void **state)
{
    static const struct scenario_case cases[] = {
        {PROBED OPENED "- " CONTROL "\n- unload: tracer.sys\n- stop-probes\n- remove-probes\n"
                       "- close\n- unload: echo\n- load: echo\n" CALLS(2),
         0, ""},
        {"fail-allocations: 100%\n" PROBED OPENED
         "- unload: tracer\n- start-probes: 'fbt:echo:*'\n- " CONTROL "\n" CALLS(2),
         0, ""},
        {PROBED OPENED "- unload: tracer\n- ioctl: 0x222010", 3, "echo!"},
        {PROBED STEPS "- unload: tracer\n- unload: tracer", 1,
         "step 2 (unload tracer): tracer.sys is not loaded."},
        {STEPS "- unload: tracer", 2, "s.yaml:3: there is no tracer to unload"},
        {"drivers: tracer.sys\nprobes: 'fbt:tracer:*'\nsteps:\n"
         "- {unload: tracer, expect: {prints: 'echo: unloaded'}}\n- unload: ntsim-tracer",
         0, ""},
    };

    scratch_copy(BUILT("fixtures/x86/echo.sys"), "tracer.sys");
    check_all(cases, G_N_ELEMENTS(cases));
}

#define STUBBORN "drivers: " BUILT("tests/steps/stubborn.sys") "\nprobes: '::Unload'\nsteps:\n"

static void a_wait_that_gives_up_names_the_thread(void **state)
{
    static const struct scenario_case cases[] = {
        {STUBBORN "- unload: tracer", 1, "step 1 (unload tracer): The tracer gave up waiting"},
        {STUBBORN "- {unload: tracer, expect: {status: STATUS_DEVICE_BUSY}}\n"
                  "- unload: stubborn\n- unload: tracer",
         0, ""},
        {STUBBORN "- {unload: tracer, expect: {status: STATUS_DEVICE_BUSY}}\n- unload: stubborn\n"
                  "- start-probes: '::Unload'\n- load: stubborn\n"
                  "expect: {events: {probe: '::Unload', count: 2}}",
         0, ""},
        {STUBBORN "- remove-probes: {expect: {status: STATUS_DEVICE_BUSY}}\n- unload: stubborn\n"
                  "- start-probes: '::Unload'\n- load: stubborn\n"
                  "expect: {events: {probe: '::Unload', count: 2}}",
         0, ""},
    };

    check_all(cases, G_N_ELEMENTS(cases));
    write_scenario(STUBBORN "- remove-probes");

    const struct output *output = NTSIM("run", "s.yaml");
    g_autofree char *message = g_strdup_printf(
        "s.yaml:4: step 1 (remove-probes): The tracer gave up waiting for thread %s,", output->out);
    assert_contains(output->err, message);
    assert_status(output, 1);
}

static void the_tracer_can_be_far_away(void **state)
{
    check_everywhere("far-tracer: true\n" PROBED OPENED "- " CONTROL "\n- remove-probes\n"
                     "- start-probes: ['fbt:echo:*', 'fbt:nt:Iof*']\n- " CONTROL "\n"
                     "- unload: tracer\n- start-probes: 'fbt:echo:*'\n- " CONTROL "\n" CALLS(6));
}

/* The driver prints how far its caller is, which a probe on it makes one of the tracer's thunks. */
static bool is_tracer_far(const struct output *output)
{
    assert_status(output, 0);
    assert_contains(output->out, "the caller is ");
    return strstr(output->out, "the caller is far") != NULL;
}

static void the_key_and_the_option_move_the_tracer(void **state)
{
    write_scenario(STUBBORN);
    assert_false(is_tracer_far(NTSIM("run", "s.yaml")));
    assert_true(is_tracer_far(NTSIM("run", "s.yaml", "--far-tracer")));
    assert_true(is_tracer_far(NTSIM("test", "s.yaml", "--far-tracer", "--verbose")));
    write_scenario("far-tracer: true\n" STUBBORN);
    assert_true(is_tracer_far(NTSIM("run", "s.yaml")));
}

static void pairs_and_drops_can_be_expected(void **state)
{
    static const struct scenario_case cases[] = {
        {PROBED OPENED "- stop-probes: '::EchoControl:return'\n- " CONTROL "\n"
                       "expect: {events: {probe: ':echo:', paired: true}}",
         1,
         "s.yaml:7: Expected a return or an unwind for each entry of fbt:echo:EchoControl, but "
         "got: entry 1, return 0, unwind 0."},
        {"probes: 'fbt:echo:*:entry'\n" DRIVER "expect: {events: {probe: '::', paired: true}}", 2,
         "'paired' needs a probe with both entries and returns"},
        {PROBED DRIVER "expect: {events: {probe: '::*:entry', paired: true}}", 2, "'paired' needs"},
        {PROBED DRIVER "expect: {dropped: 2}", 1,
         "s.yaml:3: Expected 2 dropped events, but got 0."},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_runs_its_steps_in_each_round),
        cmocka_unit_test(a_failure_in_a_loop_names_its_line_and_round),
        cmocka_unit_test(probes_come_and_go_while_the_driver_runs),
        cmocka_unit_test(removal_goes_with_every_other_change),
        cmocka_unit_test(a_removed_probe_costs_less_than_a_stopped_one),
        cmocka_unit_test(an_option_s_probes_are_not_the_file_s_to_remove),
        cmocka_unit_test(the_tracer_unloads_and_loads_again_and_loses_nothing),
        cmocka_unit_test(the_tracer_is_unloaded_as_a_driver_is),
        cmocka_unit_test(a_wait_that_gives_up_names_the_thread),
        cmocka_unit_test(the_tracer_can_be_far_away),
        cmocka_unit_test(the_key_and_the_option_move_the_tracer),
        cmocka_unit_test(pairs_and_drops_can_be_expected),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
