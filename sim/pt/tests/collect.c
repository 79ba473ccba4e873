/* Runs with Intel PT, as a user makes and reads them. */
#include "sim/tests/ntsim.h"

#define DEMO      BUILT("fixtures/demo.sys")
#define COLLECTOR BUILT("fixtures/pt/collector.exe")

/* The demo's entries and returns, in order. Its import thunks have no names, and no probes. */
static char *calls_of_demo(const char *trace)
{
    g_autoptr(json_t) events = parse_lines(NTSIM("show", trace, "-fjsonl", "--filter=:demo:")->out);
    GString *text = g_string_new(NULL);
    const json_t *event;
    size_t i;

    json_array_foreach (events, i, event) {
        if (g_str_has_prefix(text_of(event, "function"), "sub_")) {
            continue;
        }
        g_string_append_printf(text, "%d %s %s\n",
                               (int)json_integer_value(json_object_get(event, "tid")),
                               text_of(event, "kind"), text_of(event, "function"));
    }
    return g_string_free(text, FALSE);
}

/* Probes swap return addresses, and go by way of stubs or of traps. */
static void the_tree_has_the_calls_that_probes_see(void **state)
{
    static const char *const drivers[] = {DEMO, BUILT("fixtures/x86/demo.sys")};
    static const char *const probes[] = {"--probe=fbt:demo:*", "--probe=tp:demo:*", "--stacks"};

    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        assert_status(NTSIM("run", drivers[i], probes[0], "-oprobes.trace"), 0);

        g_autofree char *expected = calls_of_demo("probes.trace");

        assert_contains(expected, "entry Fib\n");
        for (size_t k = 0; k < COUNT_OF(probes); k++) {
            assert_status(NTSIM("run", drivers[i], probes[k], "--pt", "-orun.trace"), 0);
            assert_string_equal(NTSIM("pt", "decode", "run.trace", "-fcalls", "-ocalls.trace")->err,
                                "");

            g_autofree char *found = calls_of_demo("calls.trace");

            assert_string_equal(found, expected);
        }
    }
    g_autofree char *tree = g_strdup(NTSIM("pt", "decode", "run.trace", "-fcalls")->out);

    assert_contains(tree, "  demo!DriverEntry {\n");
    assert_true(strcmp(tree, NTSIM("show", "calls.trace")->out) == 0);
    assert_contains(NTSIM("show", "run.trace")->err, "ntsim pt decode");
}

static void the_postmortem_ends_with_the_way_to_the_crash(void **state)
{
    static const struct {
        const char *fixture, *name, *last;
    } crashes[] = {
        {"cpu_faults", "divide_by_zero", "divide_by_zero!"},
        {"x86/cpu_faults", "empty_idt", "empty_idt!"},
        {"nt_faults", "double_free", "nt!KeBugCheckEx"},
    };

    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        g_autofree char *driver = copy_case(crashes[i].fixture, crashes[i].name);

        assert_contains(NTSIM("run", driver, "--pt", "--report=r.json")->err,
                        "Last branches of CPU 0");

        g_autoptr(json_t) report = read_report("r.json");
        const json_t *branches = json_object_get(report, "last_branches");

        assert_contains(
            text_of(json_array_get(branches, json_array_size(branches) - 1), "to_symbol"),
            crashes[i].last);
    }
}

/* Saves the bytes that the collector has printed behind `title`, from `skipped` on. */
static void save_printed(const char *printed, const char *title, size_t skipped, const char *path)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    for (const char *next = strstr(printed, title) + strlen(title); *next != '\n'; next += 2) {
        const uint8_t byte = (uint8_t)text_hex_pair(next);

        g_byte_array_append(bytes, &byte, 1);
    }
    scratch_write(path, bytes->data + skipped, bytes->len - skipped);
}

static char *decode_collected(const char *path)
{
    const struct output *output =
        NTSIM("pt", "decode", path, "--image", COLLECTOR, "--image", BUILT("guest/x64/ntdll.dll"));

    assert_string_equal(output->err, "");
    assert_true(strlen(output->out) > 10000);
    return g_strdup(output->out);
}

/* pt_runs compares the trace file with what ran. */
static void the_devices_output_equals_the_trace_files(void **state)
{
    g_autofree char *printed = g_strdup(NTSIM("run", COLLECTOR, "-orun.trace")->out);

    save_printed(printed, "ring: ", 0, "ring.bin");
    save_printed(printed, "ring: ", 8, "ipttool.bin");
    save_printed(printed, "file: ", 0, "file.bin");

    g_autofree char *ring = decode_collected("ring.bin");
    g_autofree char *headless = decode_collected("ipttool.bin");
    g_autofree char *file = decode_collected("file.bin");
    g_autofree char *both = g_strconcat(ring, file, NULL);

    assert_true(strcmp(ring, headless) == 0);
    assert_true(g_str_has_suffix(NTSIM("pt", "decode", "run.trace")->out, both));
}

static const struct output *run_with_key(const char *settings)
{
    g_autofree char *text = g_strdup_printf("programs: [%s]\nprocessor-trace: %s\n",
                                            BUILT("fixtures/hello.exe"), settings);

    scratch_write("s.yaml", text, strlen(text));
    return NTSIM("run", "s.yaml", "-orun.trace");
}

static void each_event_brings_a_buffer(void **state)
{
    static const char *const events[] = {"CSwitch",        "ReadyThread",   "SystemCallEnter",
                                         "SystemCallExit", "ProcessCreate", "ThreadCreate"};

    for (size_t i = 0; i < COUNT_OF(events); i++) {
        g_autofree char *settings = g_strdup_printf("{events: %s, buffer-size: 4}", events[i]);
        g_autofree char *member = g_strdup_printf("\"event\": \"%s\"", events[i]);

        assert_status(run_with_key(settings), 0);
        assert_contains(NTSIM("pt", "decode", "run.trace", "-fjsonl")->out, member);
        assert_string_equal(NTSIM("pt", "decode", "run.trace", "-fcalls")->err, "");
    }
}

static void wrong_settings_are_refused(void **state)
{
    assert_refused(run_with_key("{events: CSwich}"), "s.yaml:2", "CSwitch");
    assert_refused(run_with_key("{events: CSwitch, buffer-size: 64}"), "s.yaml:2", "32");
    assert_refused(run_with_key("{buffer-size: 12}"), "s.yaml:2", "power of two");
    assert_refused(run_with_key("{lossless: true, timing: mtc}"), "s.yaml:2", "user mode alone");
    assert_status(run_with_key(""), 0);
    assert_refused(NTSIM("run", "s.yaml", "--machine=qemu"), "s.yaml:2", "only the simulator");
    assert_refused(NTSIM("run", DEMO, "--pt", "--machine=qemu"), "Intel PT", "only the simulator");
    assert_status(NTSIM("run", DEMO, "-orun.trace"), 0);
    assert_refused(NTSIM("pt", "decode", "run.trace"), "run.trace", "add --pt");
    assert_refused(NTSIM("pt", "decode", "run.trace", "-orun.trace"), "run.trace", "another file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_has_the_calls_that_probes_see),
        cmocka_unit_test(the_postmortem_ends_with_the_way_to_the_crash),
        cmocka_unit_test(the_devices_output_equals_the_trace_files),
        cmocka_unit_test(each_event_brings_a_buffer),
        cmocka_unit_test(wrong_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
