/* Reading scenario files: every way to write a value, and every mistake's line and cause. */
#include "sim/scenario/read.h"

#include <glib/gstdio.h>

#include "sim/tests/scratch.h"
#include "sim/tests/test.h"

#define X64_DRIVER BUILT("fixtures/echo.sys")
#define X86_DRIVER BUILT("fixtures/x86/echo.sys")

#define DRIVER "drivers: [echo.sys]\n"
#define STEPS  DRIVER "steps:\n"
#define OPENED STEPS "- open: \\Device\\Echo\n"

/* What the last read gave. */
static GPtrArray *scenarios;
static GError *error;

static const struct scenario *read_raw(const char *text, size_t size)
{
    g_ptr_array_set_size(scenarios, 0);
    g_clear_error(&error);
    scratch_write("s.yaml", text, size);
    return scenario_read("s.yaml", NULL, scenarios, &error) ? scenarios->pdata[0] : NULL;
}

static const struct scenario *read_good(const char *text)
{
    const struct scenario *scenario = read_raw(text, strlen(text));

    if (!scenario) {
        fail_msg("%s\nin:\n%s", error->message, text);
    }
    return scenario;
}

static void assert_bad(const char *text, unsigned line, const char *cause)
{
    g_autofree char *place = g_strdup_printf("s.yaml:%u: ", line);

    if (read_raw(text, strlen(text))) {
        fail_msg("no error in:\n%s", text);
    }
    assert_contains(error->message, cause);
    assert_contains(error->message, place);
}

static const struct step *last_step(const struct scenario *scenario)
{
    return scenario->steps->pdata[scenario->steps->len - 1];
}

static void assert_part(const struct step *step, enum plan_part part, const void *bytes,
                        size_t size)
{
    assert_int_equal(g_bytes_get_size(step->parts[part]), size);
    assert_memory_equal(g_bytes_get_data(step->parts[part], NULL) ?: "", bytes, size);
}

static void assert_text_part(const struct step *step, enum plan_part part, const char *expected)
{
    g_autofree char *text =
        g_utf16_to_utf8(g_bytes_get_data(step->parts[part], NULL), -1, NULL, NULL, NULL);

    assert_string_equal(text, expected);
}

static void bytes_read_the_same_however_they_are_written(void **state)
{
    static const char *const forms[] = {
        "\"29 0a 00 00\"",
        "290A0000",
        "290a0000   ",
        "'29-0A-00-00'",
        "[29, 0a, 00, 00]",
        "0x29 0x0A 0x00 0x00",
        "|\n      29 0a\n      00 00",
        "!!str 290a0000",
        "{u32: 2601}",
        "{u16: [0xA29, 0]}",
        "[{u8: 41}, {text: \"\\n\\0\"}, 00]",
        "[{utf16: \"\\u0a29\"}, {repeat: 00, times: 2}]",
        "{file: data.bin}",
        "{x86: 00, x64: 290a0000}",
    };

    scratch_write("data.bin", "\x29\n\0", 4);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        g_autofree char *text =
            g_strdup_printf(OPENED "- ioctl:\n    code: 1\n    in: %s\n", forms[i]);

        assert_part(last_step(read_good(text)), PLAN_INPUT, "\x29\n\0", 4);
    }
}

static void scalars_are_never_taken_for_numbers_or_booleans(void **state)
{
    assert_part(last_step(read_good(OPENED "- write: 29000000")), PLAN_INPUT, "\x29\0\0", 4);
    assert_part(last_step(read_good(OPENED "- write: 00")), PLAN_INPUT, "", 1);
    assert_part(last_step(read_good(OPENED "- write: 1e10")), PLAN_INPUT, "\x1e\x10", 2);
    assert_part(last_step(read_good(OPENED "- write: {data: {text: no}}")), PLAN_INPUT, "no", 2);
    assert_part(last_step(read_good(OPENED "- write: {text: no}")), PLAN_INPUT, "no", 2);
    assert_part(last_step(read_good(OPENED "- write: {data: {pointer: -2}}")), PLAN_INPUT,
                "\xfe\xff\xff\xff\xff\xff\xff\xff", 8);
    assert_int_equal(read_good(DRIVER "seed: 010")->seed, 10);
}

static void encodings_and_line_ends_make_no_difference(void **state)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    static const char text[] = "\xef\xbb\xbf"
                               "drivers: [echo.sys] \r\nsteps: \r\n"
                               "  - open: \\Device\\\xc3\x89 \r\n\r\n";

    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        size_t size;
        g_autofree char *bytes = g_convert(text, -1, encodings[i], "UTF-8", NULL, &size, NULL);
        const struct scenario *scenario = read_raw(bytes, size);

        assert_non_null(scenario);
        assert_text_part(last_step(scenario), PLAN_NAME, "\\Device\\\xc3\x89");
        assert_int_equal(last_step(scenario)->line, 3);
    }
}

static void paths_and_command_lines_become_what_nt_takes(void **state)
{
    assert_text_part(last_step(read_good(STEPS "- open: '\\Device\\Echo'")), PLAN_NAME,
                     "\\Device\\Echo");
    assert_text_part(last_step(read_good(STEPS "- open: \"\\\\Device\\\\Echo\"")), PLAN_NAME,
                     "\\Device\\Echo");
    assert_text_part(last_step(read_good(STEPS "- open: \\\\.\\Echo")), PLAN_NAME, "\\??\\Echo");
    assert_text_part(last_step(read_good(STEPS "- open: c:/a/b")), PLAN_NAME, "\\??\\c:\\a\\b");

    scratch_write("a.exe", "", 0);
    assert_text_part(last_step(read_good(
                         "steps:\n- run: {program: a.exe, args: [x\\y, '', 'a b\\', 'a\\\"b']}")),
                     PLAN_DETAIL, "a.exe x\\y \"\" \"a b\\\\\" \"a\\\\\\\"b\"");
}

static void handles_and_requests_get_numbers(void **state)
{
    const struct scenario *scenario = read_good(
        STEPS "- open: {path: \\A, name: a, overlapped: yes}\n- open: \\B\n"
              "- open: \\C\n  expect: {status: object_name_not_found}\n- read: 1\n- close\n"
              "- read: {length: 2, pending: x}\n- read: {length: 3, pending: y}\n- cancel: x\n");
    const struct step *const *steps = (const void *)scenario->steps->pdata;

    assert_int_equal(steps[3]->head.operands.request.handle, 1);
    assert_int_equal(steps[5]->head.operands.request.handle, 0);
    assert_int_equal(steps[6]->head.operands.request.pending, 1);
    assert_int_equal(steps[7]->head.operands.wait.pending, 0);
    assert_part(steps[2], PLAN_STATUSES, "\x34\0\0\xc0", 4);
}

static void an_expected_output_gives_the_length_and_may_have_gaps(void **state)
{
    const struct step *step = last_step(read_good(
        OPENED
        "- ioctl:\n    code: {device: 0x8000, function: 0x801, method: neither, access: write}\n"
        "    expect: {out: '01 ?? 03'}"));

    assert_int_equal(step->head.operands.request.code, 0x8000a007);
    assert_int_equal(step->head.operands.request.output_size, 3);
    assert_part(step, PLAN_MASK, "\xff\0\xff", 3);
}

static uint32_t output_size_of(const char *text)
{
    return last_step(read_good(text))->head.operands.request.output_size;
}

static void an_ioctl_that_says_nothing_of_its_output_has_room_for_its_input(void **state)
{
    assert_int_equal(output_size_of(OPENED "- ioctl: {code: 1, in: 010203}"), 3);
    assert_int_equal(output_size_of(OPENED "- ioctl: {code: 1, in: 010203, out-length: 0}"), 0);
    assert_int_equal(output_size_of(OPENED "- ioctl: {code: 1, in: 0102, expect: {out: 01}}"), 1);
}

static void settings_are_read(void **state)
{
    const struct scenario *scenario =
        read_good(DRIVER "cpus: 3\ndebug: False\nsettle: 1.5 s\ntimeout: 2min\nmachine: qemu\n"
                         "fail-allocations: 2.5%\nmax-instructions: 0x100\n");

    assert_true(scenario->cpu_count == 3 && !scenario->debug && scenario->machine == MACHINE_QEMU);
    assert_true(scenario->settle == 15000000 && scenario->max_seconds == 120);
    assert_true(scenario->failures.per_million == 25000 && scenario->max_instructions == 256);
}

static void each_architecture_finds_its_own_build(void **state)
{
    static const struct {
        const char *name;
        const char *x86_path;
        const char *x64_path;
    } layouts[] = {
        {"a.sys", "x86/a.sys", "a.sys"},
        {"b.sys", "b.sys", "x64/b.sys"},
        {"out\\c.sys", "out/i386/c.sys", "out/amd64/c.sys"},
        {"out/d.sys", "x86/out/d.sys", "x64/out/d.sys"},
        {"e_{arch}.sys", "e_x86.sys", "e_x64.sys"},
    };

    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        const char *const paths[] = {layouts[i].x86_path, layouts[i].x64_path};
        g_autofree char *text = g_strdup_printf("arch: [x86, x64]\ndrivers: '%s'", layouts[i].name);

        for (size_t j = 0; j < COUNT_OF(paths); j++) {
            g_autofree char *folder = g_path_get_dirname(paths[j]);

            g_mkdir_with_parents(folder, S_IRWXU);
            scratch_copy(j == 0 ? X86_DRIVER : X64_DRIVER, paths[j]);
        }
        read_good(text);
        for (size_t j = 0; j < COUNT_OF(paths); j++) {
            assert_string_equal(scenario_image(scenarios->pdata[j], 0)->path, paths[j]);
        }
    }
    assert_int_equal(read_good("drivers: e_x86.sys")->arch, ARCH_X86);
    assert_bad(
        "arch: x86\n" DRIVER, 2,
        "echo.sys is built for x64, and this run is for x86; put that build at x86/echo.sys");
}

struct mistake {
    const char *text;
    unsigned line;
    const char *cause;
};

static void assert_all_bad(const struct mistake *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_bad(cases[i].text, cases[i].line, cases[i].cause);
    }
}

static void a_mistake_gets_its_line_and_cause(void **state)
{
    static const struct mistake cases[] = {
        {"", 1, "empty"},
        {"# nothing\n", 1, "empty"},
        {"- a\n", 1, "a scenario must be a mapping"},
        {"cpus: 1\n", 1, "nothing to run"},
        {DRIVER "---\n" DRIVER, 3, "second document"},
        {DRIVER "cpu: 2", 2, "unknown key 'cpu'; the nearest known key is 'cpus'"},
        {DRIVER "max_instructions: 2", 2, "nearest known key is 'max-instructions'"},
        {DRIVER "seed: 1\nseed: 2", 3, "'seed' is there already, on line 2"},
        {DRIVER "cpus: 17", 2, "'cpus' must be a whole number from 1 to 16, not '17'"},
        {DRIVER "cpus: [1]", 2, "not a list"},
        {DRIVER "cpus:", 2, "not nothing"},
        {DRIVER "seed: 99999999999999999999", 2, "whole number"},
        {DRIVER "debug: maybe", 2, "true or false"},
        {DRIVER "arch: arm64", 2, "one of x64, x86"},
        {DRIVER "arch: [x64, x64]", 2, "twice"},
        {DRIVER "arch: []", 2, "x86, x64 or"},
        {DRIVER "settle: 5", 2, "with its unit"},
        {DRIVER "settle: 1e99h", 2, "up to 1000 days"},
        {DRIVER "fail-allocations: 0.5", 2, "as in 2.5%"},
        {"```yaml\n" DRIVER "```", 1, "fences"},
        {"cpus:\xc2\xa0"
         "1\n" DRIVER,
         2, "no-break space"},
        {DRIVER "\t- a", 2, "not tabs"},
        {DRIVER "# caf\xe9\n\n", 2, "UTF-8"},
        {DRIVER "probes: [a, b\nsteps: []", 3, "starts on line 2"},
        {DRIVER "probes:\n- fbt:echo:", 3, "in quotes"},
        {DRIVER "probes: *none", 2, "no complete value"},
        {DRIVER "probes: &loop [*loop]", 2, "no complete value"},
        {DRIVER "expect: {<<: {outcome: ok}}", 2, "merge keys"},
        {DRIVER "seed: !!int 1", 2, "tags are not supported"},
        {DRIVER "[a]: 1", 2, "a key must be text"},
        {"drivers: [absent.sys]", 1, "there is no file absent.sys"},
        {"drivers: [.]", 1, "not a regular file"},
        {"drivers: [b/{arch}/e.sys]", 1, "{arch} may need quotes"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
}

static void so_does_one_in_a_step_or_an_expectation(void **state)
{
    static const struct mistake cases[] = {
        {DRIVER "steps: {open: x}", 2, "a list"},
        {STEPS "- opne: \\A", 3, "nearest known key is 'open'"},
        {STEPS "- clos", 3, "one of load, unload"},
        {STEPS "- open: \\A\n  read: 1", 4, "two steps"},
        {STEPS "- open: \\A\n  name: a", 4, "'name' belongs inside 'open'"},
        {STEPS "- expect: {}", 3, "does nothing"},
        {STEPS "- open: Echo", 3, "a path such as"},
        {STEPS "- open: \"\\Device\\Echo\"", 3, "use single quotes"},
        {STEPS "- open: \"C:\\temp\\new\"", 3, "use single quotes"},
        {STEPS "- open: {name: a}", 3, "'path' is missing"},
        {STEPS "- read: 1", 3, "no handle is open"},
        {STEPS "- unload: ecco", 3, "the nearest is echo.sys"},
        {STEPS "- run: echo", 3, "none of the scenario's programs"},
        {STEPS "- add-device: []", 3, "a driver"},
        {STEPS "- power: D3", 3, "S0, S1"},
        {STEPS "- wait: a", 3, "pending: a"},
        {OPENED "- close: a", 4, "no handle named 'a'"},
        {OPENED "- read:", 4, "'length' is missing"},
        {OPENED "- read: {length: 1, expect: {out: 0102}}", 4, "from 2 to"},
        {OPENED "- read: {length: 1, pending: a}", 4, "overlapped"},
        {OPENED "- ioctl: {in: 00}", 4, "'code' is missing"},
        {OPENED "- ioctl: 0x100000000", 4, "to 4294967295"},
        {OPENED "- ioctl: {code: 1, out: 16}", 4, "out-length: 16"},
        {OPENED "- write: 123", 4, "pairs of hex digits"},
        {OPENED "- write: -10", 4, "pairs of hex digits"},
        {OPENED "- write: 1 2", 4, "pairs of hex digits"},
        {OPENED "- write: hello", 4, "{text: ...}"},
        {OPENED "- write: '?\?'", 4, "pairs of hex digits"},
        {OPENED "- write: 0x2900", 4, "{u32: 0x2900}"},
        {OPENED "- write: {data: {u8: 256}}", 4, "to 255"},
        {OPENED "- write: {data: {u8: 1, u16: 1}}", 4, "write a list"},
        {OPENED "- write: {data: {repeat: 00}}", 4, "'times' is missing"},
        {OPENED "- write: {data: 00, expect: {out: 00}}", 4, "unknown key 'out'"},
        {OPENED "- close: {expect: {status: STATUS_SUCESS}}", 4, "the nearest is STATUS_SUCCESS"},
        {OPENED "- close: {expect: {status: c0000001}}", 4, "with 0x"},
        {OPENED "- close: {expect: {status: []}}", 4, "a status"},
        {OPENED "- close: {expect: {}}\n  expect: {}", 5, "twice"},
        {DRIVER "files: {a.txt: 00}", 2, "drive C"},
        {DRIVER "registry: {echo: {A: 1}}", 2, "{dword: 1}"},
        {DRIVER "registry: {echo: {A: {dwrod: 1}}}", 2, "nearest known key is 'dword'"},
        {DRIVER "registry: {HKCU\\a: {}}", 2, "neither HKLM nor HKU"},
        {DRIVER "registry: {\\Software\\a: {}}", 2, "neither HKLM nor HKU"},
        {DRIVER "expect: ok", 2, "a mapping"},
        {DRIVER "expect: {outcome: crash}", 2, "one of ok, failed, bugcheck"},
        {DRIVER "expect: {outcome: hang, bugcheck: 1}", 2, "does not go with"},
        {DRIVER "expect: {bugcheck: {code: 1, parameters: [1, 2, 3, 4, 5]}}", 2, "four"},
        {DRIVER "expect: {prints: ''}", 2, "some text"},
        {DRIVER "expect: {events: [{probe: a}]}", 2, "'count'"},
        {DRIVER "expect: {events: [{count: 1}]}", 2, "'probe' is missing"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
}

static void a_guess_at_a_key_gets_the_right_one(void **state)
{
    static const struct mistake cases[] = {
        {DRIVER "name: a", 2, "key is 'description'"},
        {DRIVER "expect: {output: a}", 2, "key is 'prints'"},
        {DRIVER "expect: {events: {probe: a, max: 1}}", 2, "key is 'at-most'"},
        {STEPS "- sleep: 1s", 3, "key is 'advance'"},
        {STEPS "- wait: 1s", 3, "use 'advance'"},
        {STEPS "- probe: a", 3, "key is 'start-probes'"},
        {STEPS "- open: {device: a}", 3, "key is 'path'"},
        {STEPS "- run: a.exe b", 3, "args: ["},
        {OPENED "- read: {size: 1}", 4, "key is 'length'"},
        {OPENED "- read: {expect: {output: 00}}", 4, "key is 'out'"},
        {OPENED "- read: {expect: {Out: 00}}", 4, "key is 'out'"},
        {OPENED "- ioctl: {code: 1, Out_Len: 1}", 4, "key is 'out-length'"},
        {OPENED "- write: {dta: 00}", 4, "key is 'data'"},
        {OPENED "- write: {text: a, offset: 1}", 4, "inside 'data'"},
        {OPENED "- ioctl: {code: 1, status: 0}", 4, "inside 'expect'"},
        {OPENED "- ioctl: {code: 1, expect: {outcome: hang}}", 4, "at the top level"},
        {DRIVER "expect:\noutcome: ok", 3, "inside 'expect'"},
        {DRIVER "expect: {status: 0}", 2, "in a step's 'expect'"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
}

static void what_could_never_fail_or_act_is_refused(void **state)
{
    static const struct mistake cases[] = {
        {DRIVER "expect: {events: {probe: a, at-least: 0}}", 2, "'count: 0'"},
        {OPENED "- read: {length: 1, expect: {buffer: ''}}", 4, "any buffer"},
        {OPENED "- read: {length: 1, expect: {buffer: '?\?'}}", 4, "any buffer"},
        {STEPS "- start-probes: []", 3, "a probe"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
}

#define OVERLAPPED STEPS "- open: {path: \\A, overlapped: true}\n"
#define LOOP       "- repeat:\n    times: 2\n    steps:\n"

static void a_loop_must_leave_things_as_it_found_them(void **state)
{
    static const struct mistake cases[] = {
        {STEPS LOOP "    - open: \\A", 6, "close it inside 'repeat'"},
        {OPENED LOOP "    - settle\n    - close", 8, "open it inside 'repeat'"},
        {OPENED LOOP "    - close\n    - open: \\A", 7, "open it inside 'repeat'"},
        {OVERLAPPED LOOP "    - read: {length: 1, pending: a}\n- wait", 7, "'a' may still be"},
        {OVERLAPPED LOOP "    - read: {length: 1, pending: a}\n"
                         "    - wait: {timeout: 1s, expect: {status: any}}",
         7, "'a' may still be"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
    read_good(STEPS LOOP "    - {open: \\A, expect: {status: STATUS_ACCESS_DENIED}}");
    read_good(OVERLAPPED LOOP "    - read: {length: 1, pending: a}\n    - wait: {timeout: 1s}");
}

static void mistakes_in_loops_and_about_the_tracer_get_their_cause(void **state)
{
    static const struct mistake cases[] = {
        {STEPS "- repeat: 3", 3, "'steps' is missing"},
        {STEPS "- repeat: 3\n  steps: [settle]", 4, "'steps' belongs inside 'repeat'"},
        {STEPS "- repeat: [settle]", 3, "a whole number"},
        {STEPS "- repeat: {steps: [settle]}", 3, "'times' is missing"},
        {STEPS "- repeat: {count: 2, steps: [settle]}", 3, "key is 'times'"},
        {STEPS "- repeat: {times: 0, steps: [settle]}", 3, "from 1 to 1000000"},
        {STEPS "- repeat: {times: 2, steps: []}", 3, "one step or more"},
        {STEPS "- repeat: {times: 2, steps: settle}", 3, "a list"},
        {STEPS LOOP "    - settle\n  expect: {prints: a}", 7, "inside one of its steps"},
        {STEPS LOOP "    - sttle", 6, "one of load"},
        {STEPS "- loop: 2", 3, "key is 'repeat'"},
        {STEPS "- remove: a", 3, "key is 'remove-probes'"},
        {STEPS "- remove-probes: []", 3, "a probe"},
        {STEPS "- load: tracer", 3, "'start-probes' loads it again"},
        {DRIVER "dropped: 0", 2, "inside 'expect'"},
        {DRIVER "expect: {dropped: none}", 2, "a whole number"},
        {DRIVER "expect: {events: {probe: a, paired: false}}", 2, "give either"},
        {DRIVER "expect: {events: {probe: a, balanced: true}}", 2, "key is 'paired'"},
    };

    assert_all_bad(cases, COUNT_OF(cases));
}

#define REPEAT(times, step) "repeat: {times: " #times ", steps: [" step "]}"

static void loops_have_limits(void **state)
{
    read_good(STEPS "- " REPEAT(2, REPEAT(2, REPEAT(2, "settle"))));
    assert_bad(STEPS "- " REPEAT(2, REPEAT(2, REPEAT(2, REPEAT(2, "settle")))), 3, "nest 3 deep");
    read_good(STEPS "- " REPEAT(999999, "settle"));
    assert_bad(STEPS "- " REPEAT(999999, "settle") "\n- settle", 4, "run 1000000 steps");
    assert_bad(STEPS "- " REPEAT(65536, REPEAT(65536, "settle")), 3, "run 1000000 steps");
}

static void assert_too_many(const char *start, const char *item, size_t count, unsigned line,
                            const char *cause)
{
    g_autoptr(GString) text = g_string_new(start);

    for (size_t i = 0; i < count; i++) {
        g_string_append(text, item);
    }
    assert_bad(text->str, line, cause);
}

static void limits_are_kept(void **state)
{
    g_autoptr(GString) bomb = g_string_new("a0: &a0 [x, x, x, x, x, x, x, x]\n");
    g_autofree char *large = g_strnfill((1 << 20) + 1, '#');

    for (unsigned i = 1; i < 12; i++) {
        g_string_append_printf(bomb, "a%u: &a%u [", i, i);
        for (unsigned j = 0; j < 8; j++) {
            g_string_append_printf(bomb, "*a%u%s", i - 1, j < 7 ? ", " : "]\n");
        }
    }
    assert_bad(bomb->str, 6, "200000 values");
    assert_too_many("a: ", "[", 1000000, 1, "nest 16 deep");
    assert_bad("a: &a [[[[[[[[[1]]]]]]]]]\nb: [[[[[[[[*a]]]]]]]]", 2, "nest 16 deep");
    assert_too_many(STEPS, "- settle\n", 10001, 10003, "10000 steps");
    assert_too_many(STEPS, "- open: \\A\n", 1025, 1027, "1024 handles");
    assert_too_many("drivers:\n", "- echo.sys\n", 64, 65, "up to 63");
    assert_too_many(DRIVER "probes:\n", "- a:b:c\n", 16385, 16387, "16384 probe specs");
    assert_too_many(OPENED, "- write: {data: {repeat: 00, times: 0x1000000}}\n", 5, 8, "64 MiB");
    assert_bad(OPENED "- write: {data: {repeat: 0000, times: 0xffffffff}}", 4, "up to 16 MiB");
    assert_null(read_raw(large, strlen(large)));
    assert_contains(error->message, "up to 1 MiB");
}

/* Whatever is done to a file, reading it gives a scenario or an error with a line. */
static void damaged_files_do_no_harm(void **state)
{
    static const char *const samples[] = {
        SOURCE("fixtures/scenarios/methods.yaml"), SOURCE("fixtures/scenarios/pending.yaml"),
        SOURCE("fixtures/scenarios/setup.yaml"), SOURCE("fixtures/scenarios/probes.yaml")};
    static const char replacements[] = "\0\n \t:-,[]{}&*!'\"#~0x\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    g_mkdir_with_parents("x86", S_IRWXU);
    scratch_copy(X86_DRIVER, "x86/echo.sys");
    for (size_t i = 0; i < 1000; i++) {
        size_t size;
        g_autofree char *text =
            g_bytes_unref_to_data(scratch_read(samples[i % COUNT_OF(samples)]), &size);

        text[g_rand_int_range(random, 0, (int)size)] =
            replacements[g_rand_int_range(random, 0, sizeof(replacements) - 1)];
        if (!read_raw(text, size)) {
            assert_true(g_regex_match_simple("^s.yaml:[1-9][0-9]*: .", error->message, 0, 0));
        }
    }
}

static int enter(void **state)
{
    const int status = scratch_enter(state);

    scenarios = g_ptr_array_new_with_free_func((GDestroyNotify)scenario_free);
    scratch_copy(X64_DRIVER, "echo.sys");
    return status;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_read_the_same_however_they_are_written),
        cmocka_unit_test(scalars_are_never_taken_for_numbers_or_booleans),
        cmocka_unit_test(encodings_and_line_ends_make_no_difference),
        cmocka_unit_test(paths_and_command_lines_become_what_nt_takes),
        cmocka_unit_test(handles_and_requests_get_numbers),
        cmocka_unit_test(an_expected_output_gives_the_length_and_may_have_gaps),
        cmocka_unit_test(an_ioctl_that_says_nothing_of_its_output_has_room_for_its_input),
        cmocka_unit_test(settings_are_read),
        cmocka_unit_test(each_architecture_finds_its_own_build),
        cmocka_unit_test(a_mistake_gets_its_line_and_cause),
        cmocka_unit_test(so_does_one_in_a_step_or_an_expectation),
        cmocka_unit_test(a_guess_at_a_key_gets_the_right_one),
        cmocka_unit_test(what_could_never_fail_or_act_is_refused),
        cmocka_unit_test(a_loop_must_leave_things_as_it_found_them),
        cmocka_unit_test(mistakes_in_loops_and_about_the_tracer_get_their_cause),
        cmocka_unit_test(loops_have_limits),
        cmocka_unit_test(limits_are_kept),
        cmocka_unit_test(damaged_files_do_no_harm),
    };
    return cmocka_run_group_tests(tests, enter, scratch_leave);
}
