/* Scenarios whose expectations fail, and what `ntsim run` says. Those that pass are fixtures. */
#include "sim/cli/tests/cases.h"

#define SAMPLE    BUILT("fixtures/scenarios/echo.yaml")
#define LIBRARIES BUILT("tests/memory/")
#define CLIENT    BUILT("fixtures/scenarios/client.exe")
#define ADD       OPENED "- ioctl:\n    code: 0x222000\n    in: 29000000\n    out-length: 4\n"
#define CRASH     OPENED "- ioctl: 0x222010\n"

static void a_step_says_what_was_expected_and_what_came(void **state)
{
    static const struct scenario_case cases[] = {
        {STEPS "- open: \\Device\\Absent", 1,
         "s.yaml:3: step 1 (open \\Device\\Absent): Expected a success, but got "
         "STATUS_OBJECT_NAME_NOT_FOUND (0xc0000034)."},
        {ADD "    expect: {status: [0xc0000022, STATUS_PENDING]}", 1,
         "s.yaml:4: step 2 (ioctl 0x222000): Expected STATUS_ACCESS_DENIED (0xc0000022) or "
         "STATUS_PENDING (0x00000103), but got STATUS_SUCCESS"},
        {ADD "    expect: {information: 8}", 1, "Expected the information 8, but got 4."},
        {ADD "    expect: {out: '?\? 01 00 00'}", 1,
         "Expected the output \"?? 01 00 00\", but got \"2a 00 00 00\": byte 1 is the first"},
        {ADD "    expect: {out: 2a00}", 1, "4 bytes instead of 2."},
        {OPENED "- write: {data: {text: help}}\n- read: {expect: {out: {text: hell}}}", 1,
         "('hell'), but got \"68 65 6c 70\" ('help')"},
        {OPENED "- write: {data: {repeat: 01, times: 100}}\n"
                "- read: {expect: {out: [{repeat: 01, times: 98}, 02 01]}}",
         1, "\"... 01 01 02 01\", but got \"... 01 01 01 01\": byte 98"},
        {OPENED "- ioctl: {code: 0x222004, out-length: 2, pending: a}", 1,
         "Expected STATUS_PENDING"},
        {OPENED "- ioctl: {code: 0x222008, in: {u32: 9}, pending: a}\n- cancel", 1,
         "step 3 (cancel): Expected STATUS_CANCELLED"},
        {OPENED "- read: {length: 1, pending: a}\n- wait: {timeout: 1s}", 1,
         "Expected a success, but got STATUS_PENDING (0x00000103). The request did not complete"},
        {OPENED "- ioctl: {code: 0x22200d, out: '09', expect: {out: 09}}", 1,
         "The information says that 9 bytes came back, but the buffer has only 1."},
        {OPENED "- unload: echo\n- load: echo", 1,
         "step 3 (load echo): echo.sys could not be loaded: STATUS_IMAGE_ALREADY_LOADED"},
        {OPENED "- unload: {driver: echo, expect: {prints: unloaded}}", 1, "A handle is open"},
        {STEPS "- unload: {driver: echo, expect: {status: STATUS_INVALID_DEVICE_REQUEST}}", 1,
         "but got STATUS_SUCCESS"},
        {STEPS "- unload: echo\n- unload: echo", 1,
         "step 2 (unload echo): echo.sys is not loaded."},
        {STEPS "- advance: {time: 1s, expect: {prints: loaded}}", 1,
         "s.yaml:3: step 1 (advance 1s): Expected a print of \"loaded\", but got nothing."},
        {DRIVER "files: {'C:\\Windows': 00}", 1, "s.yaml:2: the file 'C:\\Windows': Expected"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void the_run_says_what_was_expected_and_what_came(void **state)
{
    static const struct scenario_case cases[] = {
        {DRIVER "expect:\n  prints: [unloaded, adding]", 1,
         "s.yaml:3: Expected a print of \"adding\" after the one before, but got \"\\n\"."},
        {DRIVER "expect: {never-prints: adding}", 1, "Expected no print of \"adding\""},
        {DRIVER "probes: 'fbt:echo:*'\nexpect:\n  events: {probe: '::DriverEntry', count: 1}", 1,
         "s.yaml:4: Expected 1 event of ::DriverEntry, but got 2. That includes returns"},
        {DRIVER "probes: 'fbt:echo:*'\nexpect: {events: {probe: '::EchoRead', at-least: 1}}", 1,
         "Expected at least 1 event of ::EchoRead, but got 0."},
        {DRIVER "expect: {outcome: bugcheck}", 1, "Expected the outcome bugcheck, but got ok."},
        {CRASH "expect: {bugcheck: 0x50}", 1,
         "s.yaml:5: Expected the bugcheck 0x50 (PAGE_FAULT_IN_NONPAGED_AREA), but got 0xd1"},
        {CRASH "expect: {bugcheck: {code: 0xd1, parameters: [any, 1]}}", 1,
         "Expected 0x1 as parameter 2 of the bugcheck, but got 0x2."},
        {CRASH "expect: {outcome: bugcheck, cause: elsewhere}", 1, "a cause with \"elsewhere\""},
        {CRASH "expect: {outcome: ok}", 3, "s.yaml:4: step 2 (ioctl 0x222010): the run ended here"},
        {OPENED "- read: 1", 5, "s.yaml:4: step 2 (read 1): the run ended here"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void what_only_the_images_can_tell_gets_its_line_too(void **state)
{
    static const struct scenario_case cases[] = {
        {DRIVER "probes:\n- fbt:echo:EchoContrl", 2,
         "s.yaml:3: probe 'fbt:echo:EchoContrl' matches no function; near names: EchoControl"},
        {DRIVER "probes: [Fib]", 2, "s.yaml:2: 'Fib' is not a probe"},
        {DRIVER "probes: ['syscall::KeSetEvent']", 2, "matches no function"},
        {DRIVER "expect: {events: {probe: 'fbt:echo:*', count: 0}}", 2,
         "s.yaml:2: probe 'fbt:echo:*' matches nothing that"},
        {"cpus: 1\ndrivers: s.yaml", 2, "s.yaml:2: s.yaml: it is not a PE image"},
        {"programs: " BUILT("fixtures/echo.sys"), 2, "it is a driver"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void a_program_that_fails_is_named(void **state)
{
    static const struct scenario_case cases[] = {
        {"programs: " CLIENT, 1,
         "s.yaml: the run of client.exe: client.exe exited with status "
         "STATUS_OBJECT_NAME_NOT_FOUND"},
        {STEPS "- run: {program: " CLIENT ", expect: {exit: 7}}", 1,
         "client.exe exited with status 0, but the status 7 was expected."},
        {STEPS "- run: {program: " CLIENT ", expect: {status: 7}}", 1, "expect 'exit'"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
    scratch_copy(BUILT("fixtures/mishaps.exe"), "crash.exe");
    scratch_copy(BUILT("fixtures/mishaps.pdb"), "mishaps.pdb");

    const struct output *output = NTSIM("run", "crash.exe");
    assert_status(output, 1);
    assert_contains(
        output->err,
        "crash.exe died of the exception STATUS_ACCESS_VIOLATION (0xc0000005) at crash!write_to");
    assert_contains(output->err, ", writing 0x18.");
    assert_contains(NTSIM("run", BUILT("tests/steps/wild_call.exe"))->err, ", fetching 0x18.");

    write_scenario("steps: [run: {program: crash.exe, expect: {exit: STATUS_ACCESS_VIOLATION}}]");
    assert_status(NTSIM("run", "s.yaml"), 0);
    assert_contains(NTSIM("run", CLIENT, BUILT("fixtures/echo.sys"))->out, "client.exe: 42\n");
}

static void an_expected_crash_passes_and_is_reported(void **state)
{
    const struct output *output =
        NTSIM("run", BUILT("fixtures/scenarios/crash.yaml"), "--report", "r.json");

    assert_status(output, 0);
    assert_contains(output->err, "crash.yaml:6: step 2");

    g_autoptr(json_t) report = read_report("r.json");
    assert_string_equal(text_of(report, "outcome"), "bugcheck");
    assert_true(json_is_true(json_object_get(report, "passed")));
    assert_contains(text_of(report, "step"), "crash.yaml:6: step 2");
}

static void options_override_the_file(void **state)
{
    assert_status(NTSIM("run", SAMPLE, "--cpus=3", "-o", "{arch}.trace", "--report={arch}.json"),
                  0);

    g_autoptr(json_t) report = read_report("x86.json");
    g_autoptr(json_t) events = read_events("x64.trace");

    assert_string_equal(text_of(report, "arch"), "x86");
    assert_int_equal(json_integer_value(json_object_get(report, "cpus")), 3);
    assert_int_equal(count_events(events, "NtDeviceIoControlFile", "entry"), 1);
    assert_contains(NTSIM("show", "x86.trace", "--format=jsonl", "--filter=syscall::")->out,
                    "\"provider\": \"syscall\"");
    assert_string_equal(NTSIM("run", SAMPLE, "--arch=x86")->out,
                        "echo: loaded, adding 1\necho: unloaded\n");
}

static void the_first_architecture_to_fail_is_the_last_to_run(void **state)
{
    write_scenario(DRIVER "arch: [x86, x64]\nexpect: {x86: {outcome: hang}}");
    assert_status(NTSIM("run", "s.yaml", "--report", "r.json"), 1);

    g_autoptr(json_t) report = read_report("r.json");
    assert_string_equal(text_of(report, "arch"), "x86");
}

static void no_output_replaces_an_input(void **state)
{
    scratch_write("data", "kept", 4);
    write_scenario(DRIVER "files: {'C:\\a': {file: data}}");
    assert_status(NTSIM("run", "s.yaml", "-o", "data"), 2);
    assert_status(NTSIM("run", "s.yaml", "--report", "s.yaml"), 2);
    assert_status(NTSIM("run", "s.yaml"), 0);
}

static json_int_t count_failed_allocations(const char *option, const char *seed)
{
    assert_status(NTSIM("run", "s.yaml", option, "--seed", seed, "--report", "r.json"), 0);

    g_autoptr(json_t) report = read_report("r.json");
    return json_integer_value(json_object_get(report, "failed_allocations"));
}

static void allocations_fail_by_number_or_by_the_seed(void **state)
{
    g_autoptr(GString) text = g_string_new("probes: 'fbt:echo:*'\n" OPENED);

    write_scenario("fail-allocations: 2\n" OPENED "- write: 00\n- write: 00\n");
    const struct output *output = NTSIM("run", "s.yaml");
    assert_contains(output->err, "allocation 2, by echo!EchoWrite+");
    assert_contains(output->err, "step 3 (write 00): Expected a success, but got STATUS_INSUFF");
    assert_contains(NTSIM("run", "s.yaml", "--fail-allocations=3")->err, "made fewer than 3");

    for (size_t i = 0; i < 100; i++) {
        g_string_append(text, "- write: {data: 00, expect: {status: any}}\n");
    }
    write_scenario(text->str);
    const json_int_t count = count_failed_allocations("--fail-allocations=30%", "1");
    assert_in_range(count, 15, 45);
    assert_int_equal(count_failed_allocations("--fail-allocations=30%", "1"), count);
    assert_int_not_equal(count_failed_allocations("--fail-allocations=30%", "2"), count);
    assert_int_equal(count_failed_allocations("--fail-allocations=100%", "1"), 100);
}

static void probes_follow_a_driver_through_failed_and_repeated_loads(void **state)
{
    write_scenario("drivers: [" BUILT("fixtures/echo.sys") ", " BUILT(
        "fixtures/workloads.sys") "]\n"
                                  "probes: '::DriverEntry:entry'\nsteps:\n"
                                  "- &fails {load: workloads, expect: {status: "
                                  "STATUS_NOT_FOUND}}\n- *fails\n"
                                  "- load: echo\n- {load: echo, expect: {status: "
                                  "STATUS_IMAGE_ALREADY_LOADED}}\n"
                                  "- unload: echo\n- load: echo\n"
                                  "expect: {events: [{probe: ':echo:', count: 2}, {probe: "
                                  "':workloads:', count: 2}]}");
    assert_status(NTSIM("run", "s.yaml"), 0);
}

/* second.sys imports from relay.sys, which forwards to base.sys. */
static void probes_follow_a_kernel_dll_that_comes_and_goes(void **state)
{
    write_scenario("drivers: [" LIBRARIES "second.sys, " LIBRARIES "relay.sys, " LIBRARIES
                   "base.sys]\n"
                   "probes: 'fbt:base:DllInitialize:entry'\nsteps: [unload: second, load: second]\n"
                   "expect: {events: {probe: ':base:', count: 2}}");
    assert_status(NTSIM("run", "s.yaml"), 0);
    write_scenario("drivers: [" LIBRARIES "first.sys, " LIBRARIES "base.sys]\nsteps: [load: base]");
    assert_contains(NTSIM("run", "s.yaml")->err, "base.sys is a DLL");
    assert_contains(NTSIM("run", LIBRARIES "base.sys")->err,
                    "no driver in the run imports from it");
}

static void only_a_device_that_a_step_asks_for_has_to_start(void **state)
{
#define FAILING_LAMP                                                                               \
    "drivers: " BUILT("fixtures/lamp.sys") "\nregistry: {lamp: {Fail: {dword: 0}}}\n"
    static const struct scenario_case cases[] = {
        {FAILING_LAMP, 0, "lamp.sys runs without a device"},
        {FAILING_LAMP, 0, "failed with STATUS_DEVICE_BUSY"},
        {FAILING_LAMP "steps:\n- add-device: lamp", 1, "STATUS_DEVICE_BUSY"},
    };

    check_all(cases, G_N_ELEMENTS(cases));
}

static void bare_files_have_one_architecture(void **state)
{
    const struct output *output =
        NTSIM("run", BUILT("fixtures/demo.sys"), BUILT("fixtures/x86/echo.sys"));

    assert_status(output, 2);
    assert_contains(output->err, "echo.sys: it is built for x86, but");
    assert_contains(NTSIM("run", BUILT("fixtures/demo.sys"), "--arch=x86")->err,
                    "this run is for x86");
    assert_contains(NTSIM("run", SAMPLE, SAMPLE)->err, "ntsim test");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_says_what_was_expected_and_what_came),
        cmocka_unit_test(the_run_says_what_was_expected_and_what_came),
        cmocka_unit_test(what_only_the_images_can_tell_gets_its_line_too),
        cmocka_unit_test(a_program_that_fails_is_named),
        cmocka_unit_test(an_expected_crash_passes_and_is_reported),
        cmocka_unit_test(options_override_the_file),
        cmocka_unit_test(the_first_architecture_to_fail_is_the_last_to_run),
        cmocka_unit_test(no_output_replaces_an_input),
        cmocka_unit_test(allocations_fail_by_number_or_by_the_seed),
        cmocka_unit_test(probes_follow_a_driver_through_failed_and_repeated_loads),
        cmocka_unit_test(probes_follow_a_kernel_dll_that_comes_and_goes),
        cmocka_unit_test(only_a_device_that_a_step_asks_for_has_to_start),
        cmocka_unit_test(bare_files_have_one_architecture),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
