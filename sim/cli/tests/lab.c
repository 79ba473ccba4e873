/* ntsim sweep and ntsim minimize */
#include <glib/gstdio.h>

#include "sim/cli/tests/cases.h"

#define DEMO     BUILT("fixtures/demo.sys")
#define DEMO_X86 BUILT("fixtures/x86/demo.sys")

static void sweep_names_the_probes_that_kill(void **state)
{
    const struct output *output = NTSIM("sweep", DEMO_X86, "--unsafe-thunk", "-o", "first.yaml",
                                        "--probe=fbt:nt:MmAccess*", "--probe=fbt:demo:*");

    assert_status(output, 1);
    assert_true(
        g_str_has_prefix(output->out, "bugcheck      fbt:nt:MmAccessFault\n    Bugcheck 0x7f"));
    assert_contains(output->out, "\nbugcheck      fbt:demo:OnTimer\n    Bugcheck 0xd1");
    assert_contains(output->err, "ntsim: 3 of 6 ");
    assert_contains(NTSIM("run", "first.yaml")->err, "Bugcheck 0x7f");

    output = NTSIM("sweep", DEMO, "--probe=fbt:nt:MmAccessFault:entry", "-o", "none.yaml");
    assert_status(output, 0);
    assert_string_equal(output->out, "");
    assert_false(g_file_test("none.yaml", G_FILE_TEST_EXISTS));
}

static void a_scenarios_own_probes_stay_on_in_a_sweep(void **state)
{
    write_scenario("drivers: " DEMO "\nunsafe-thunk: true\nprobes: fbt:nt:KiDoubleFault");

    g_autoptr(json_t) rows =
        parse_lines(NTSIM("sweep", "s.yaml", "--format=jsonl", "--jobs=3", "-p",
                          "fbt:nt:MmAccessFault", "-p", "fbt:demo:DriverEntry:return")
                        ->out);
    assert_int_equal(json_array_size(rows), 2);
    assert_string_equal(text_of(json_array_get(rows, 0), "outcome"), "triple-fault");
    assert_string_equal(text_of(json_array_get(rows, 1), "probe"), "fbt:demo:DriverEntry:return");
    assert_true(json_is_true(json_object_get(json_array_get(rows, 1), "passed")));
}

static void steps_and_counts_leave_a_swept_probe_alone(void **state)
{
    write_scenario("description: not a placeholder in {function}\nunsafe-thunk: true\n" STEPS
                   "- start-probes: 'fbt:echo:EchoControl'\n- remove-probes\n- load: " DEMO);
    assert_status(NTSIM("sweep", "s.yaml", "-p", "fbt:nt:MmAccessFault", "-o", "kept.yaml"), 1);
    assert_contains(NTSIM("run", "kept.yaml")->err, "Bugcheck 0x7f");
    assert_contains(NTSIM("minimize", "kept.yaml")->out, "extra-probes:\n- fbt:nt:MmAccessFault\n");

    write_scenario("probes: 'fbt:echo:EchoControl'\n" OPENED "- " CONTROL
                   "\nexpect: {events: {probe: 'fbt:echo:*', count: 2}}");
    assert_status(NTSIM("sweep", "s.yaml", "-p", "fbt:echo:DriverEntry"), 0);
}

static void placeholders_go_into_specs_and_keys(void **state)
{
    write_scenario("folder: '.\\{arch}'\ndrivers: echo.sys\n"
                   "registry: {echo: {'{function}': {dword: 1}}}\n"
                   "steps: [start-probes: 'tp:{module}:{function}', remove-probes]");
    assert_int_equal(g_mkdir_with_parents("x64", 0700), 0);
    scratch_copy(BUILT("fixtures/echo.sys"), "x64/echo.sys");

    const struct output *output = NTSIM("sweep", "s.yaml", "-p", "tp:nt:NtRead*File");
    assert_status(output, 0);
    assert_contains(output->err, "0 of 1 run failed");
}

/* The driver gives back what it was sent, and only one function's is as expected. */
static void a_scenario_can_hand_the_function_to_a_driver(void **state)
{
    g_autoptr(json_t) rows =
        parse_lines(NTSIM("probes", BUILT("fixtures/echo.sys"), "--format=jsonl")->out);
    size_t row = 0;

    while (strcmp(text_of(json_array_get(rows, row), "function"), "EchoRead") != 0) {
        assert_true(++row < json_array_size(rows));
    }
    g_autofree char *scenario =
        g_strdup_printf(OPENED "- write: {data: {text: '{module}!{function} {rva}'}}\n"
                               "- read: {expect: {out: {text: 'echo!EchoRead %s'}}}\n",
                        text_of(json_array_get(rows, row), "rva"));

    write_scenario(scenario);

    const struct output *output =
        NTSIM("sweep", "s.yaml", "-p", "fbt:echo:EchoRead", "-p", "fbt:echo:EchoWrite");
    assert_status(output, 1);
    assert_contains(output->err, "1 of 2 runs failed");
    assert_true(g_str_has_prefix(output->out, "failed        fbt:echo:EchoWrite\n"));
    assert_refused(NTSIM("minimize", "s.yaml", "-p", "fbt:echo:*"),
                   "ntsim: ", "only sweep fills in");
}

static void minimize_finds_the_two_probes_of_the_triple_fault(void **state)
{
    assert_int_equal(g_mkdir_with_parents("regressions/new", 0700), 0);
    scratch_copy(DEMO, "it's null.sys");

    const struct output *output =
        NTSIM("minimize", "it's null.sys", "--unsafe-thunk", "--cpus=2", "--settle=0x10", "-o",
              "regressions/new/crash.yaml", "-p", "fbt:nt:MmA*", "-p", "fbt:nt:KiDoubleFault");
    assert_status(output, 0);
    assert_string_equal(output->out, "fbt:nt:MmAccessFault\nfbt:nt:KiDoubleFault\n");

    assert_status(NTSIM("run", "regressions/new/crash.yaml", "--report=r.json"), 4);

    g_autoptr(json_t) report = read_report("r.json");
    assert_int_equal(json_integer_value(json_object_get(report, "cpus")), 2);

    /* Its own result is no trouble, though it has a folder. */
    assert_status(NTSIM("minimize", "regressions/new/crash.yaml", "-o", "regressions/again.yaml"),
                  0);
    assert_status(NTSIM("run", "regressions/again.yaml"), 4);
}

static void a_rewritten_scenario_means_the_same(void **state)
{
    write_scenario("\xef\xbb\xbf# It crashes without probes.\r\narch: [x86, x64]\r\n"
                   "probes: ['fbt:echo:Echo*']\r\n" OPENED "- write: &bytes '10'\n"
                   "- read: {expect: {out: *bytes}}\n- settle:\n"
                   "- ioctl: {code: {x86: 0x222010, x64: 0x222000}}\n"
                   "expect: {outcome: bugcheck, events: {probe: 'fbt:echo:EchoRead', count: 2}}");
    assert_status(NTSIM("run", "s.yaml", "--arch=x86"), 0);

    const struct output *output = NTSIM("minimize", "s.yaml");

    assert_status(output, 0);
    assert_contains(output->err, "ntsim: 0 of ");
    assert_null(strstr(output->out, "probes:"));
    scratch_write("small.yaml", output->out, strlen(output->out));
    output = NTSIM("run", "small.yaml");
    assert_status(output, 0);
    assert_contains(output->err, "the outcome is bugcheck, as expected");
}

static void what_cannot_be_done_is_said(void **state)
{
    const struct output *output = NTSIM("minimize", DEMO, "-p", "fbt:demo:Fib");

    assert_status(output, 1);
    assert_contains(output->err, "does not fail with its 1 probe");
    assert_refused(NTSIM("minimize", DEMO), "ntsim: ", "no probes to leave out");
    assert_refused(NTSIM("sweep", DEMO), "ntsim: ", "nothing to sweep");
    assert_refused(NTSIM("sweep", DEMO, "-p", "fbt:demo:Fob"), "ntsim: ", "Fib");
    assert_refused(NTSIM("sweep", DEMO, "-p", "fbt:demo:*", "--cpus=99"), "ntsim: ", "--cpus");
    assert_refused(NTSIM("sweep", DEMO, "-p", "fbt:demo:*", "-o", "no/s.yaml"),
                   "ntsim: ", "no folder");
    assert_refused(NTSIM("sweep", DEMO, "-p", "fbt:demo:*", "-o", "demo.pdb"),
                   "ntsim: ", "ends in .yaml");

    write_scenario("\n# Line 4 is wrong.\n\ndrivres: " DEMO);
    assert_refused(NTSIM("sweep", "s.yaml", "-p", "fbt:demo:*"), "ntsim: ", "s.yaml:4:");
    write_scenario(OPENED "- ioctl: 0x222010");
    assert_refused(NTSIM("sweep", "s.yaml", "-p", "fbt:echo:*"), "ntsim: ", "fails without any");
    assert_refused(NTSIM("minimize", "s.yaml", "-p", "fbt:echo:*", "-o", "s.yaml"),
                   "ntsim: ", "another file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sweep_names_the_probes_that_kill),
        cmocka_unit_test(a_scenarios_own_probes_stay_on_in_a_sweep),
        cmocka_unit_test(steps_and_counts_leave_a_swept_probe_alone),
        cmocka_unit_test(placeholders_go_into_specs_and_keys),
        cmocka_unit_test(a_scenario_can_hand_the_function_to_a_driver),
        cmocka_unit_test(minimize_finds_the_two_probes_of_the_triple_fault),
        cmocka_unit_test(a_rewritten_scenario_means_the_same),
        cmocka_unit_test(what_cannot_be_done_is_said),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
