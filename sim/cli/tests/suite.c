/* ntsim test */
#include <glib/gstdio.h>
#include <unistd.h>

#include "sim/tests/ntsim.h"

#define DRIVER "drivers: " BUILT("fixtures/echo.sys") "\n"

static void write_file(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);

    g_mkdir_with_parents(folder, S_IRWXU);
    scratch_write(path, text, strlen(text));
}

/* Also checks it with libxml2. The result lasts until the next call of a program. */
static const char *query(const char *path, const char *expression)
{
    const struct output *output = RUN("xmllint", "--xpath", expression, path);

    assert_status(output, 0);
    return g_strchomp(output->out);
}

static void each_kind_of_result_is_reported(void **state)
{
    write_file("mixed/a.yaml", DRIVER "arch: [x86, x64]");
    write_file("mixed/b/bad.yml", DRIVER "cpu: 1");
    write_file("mixed/c.yaml", DRIVER "expect: {prints: goodbye}");
    write_file("mixed/d.yaml", DRIVER "max-instructions: 1000");
    write_file("mixed/notes.txt", "");
    write_file("mixed/.hidden/e.yaml", "");
    assert_int_equal(symlink("..", "mixed/b/loop"), 0);

    const struct output *output = NTSIM("test", "mixed", "mixed/a.yaml", "--junit", "out.xml");
    assert_status(output, 2);
    assert_contains(output->out, "ok    mixed/a.yaml [x86]");
    assert_contains(output->out, "mixed/b/bad.yml:2: unknown key 'cpu'");
    assert_contains(output->out, "    | echo: unloaded\n");
    assert_contains(output->out, "2 passed, 2 failed, 1 with bad input in ");
    assert_null(strchr(output->out, '\033'));

    assert_string_equal(query("out.xml", "concat(//testsuite/@tests, //testsuite/@failures, "
                                         "//testsuite/@errors, count(//testcase[@time > 0]))"),
                        "5215");
    assert_string_equal(query("out.xml", "string(//testcase[5]/failure/@type)"), "hang");
    assert_contains(query("out.xml", "string(//testcase[4]/failure/@message)"),
                    "c.yaml:2: Expected");
    assert_contains(query("out.xml", "string(//testcase[4]/system-out)"), "echo: loaded");

    assert_status(NTSIM("test", "mixed", "--exclude", "b"), 1);
    assert_status(NTSIM("test", "mixed", "--exclude", "[b-d]*"), 0);
}

static void the_first_failures_are_listed_before_the_totals(void **state)
{
    for (int letter = 'a'; letter <= 'l'; letter++) {
        g_autofree char *path = g_strdup_printf("many/%c.yaml", letter);

        write_file(path, "cpu: 1");
    }
    const char *list = strstr(NTSIM("test", "many")->out, "\nFailures:\n");
    assert_non_null(list);
    assert_contains(list, ":\n  many/a.yaml: many/a.yaml:1: unknown key 'cpu'");
    assert_contains(list, "\n  many/j.yaml: ");
    assert_contains(list, "\n  and 2 more\n0 passed, ");
}

static void a_fifo_is_bad_input_and_stops_no_other_test(void **state)
{
    write_file("piped/a.yaml", DRIVER);
    assert_int_equal(mkfifo("piped/b.yaml", S_IRWXU), 0);

    const struct output *output = NTSIM("test", "piped", "--junit", "out.xml");
    assert_status(output, 2);
    assert_contains(output->out,
                    "b.yaml: it is not a regular file\n1 passed, 0 failed, 1 with bad");
    assert_string_equal(query("out.xml", "count(//error)"), "1");
}

static void any_bytes_leave_the_xml_valid(void **state)
{
    write_file("odd/<a&\"\xff\x01>.yaml",
               DRIVER "expect: {prints: \"]]> \\e[2J \\uffff \\x85 <&\"}");
    g_autofree char *driver = copy_case("workloads", "\x02\xc0\xef\xbf\xbe");

    const struct output *output = NTSIM("test", "odd", driver, "--junit=out.xml");
    assert_status(output, 1);
    assert_true(g_utf8_validate(output->out, -1, NULL) && !strpbrk(output->out, "\1\2\033"));
    assert_string_equal(query("out.xml", "count(//failure)"), "2");
}

static void the_replay_command_fails_the_same_way(void **state)
{
    static const char *const paths[] = {"it's $here/a b.yaml", "line\nbreak's/a.yaml"};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        write_file(paths[i], DRIVER "expect: {outcome: hang}");

        const char *line =
            strstr(NTSIM("test", paths[i], "--seed=7", "-p", "fbt:echo:*")->out, "Replay: ");
        assert_non_null(line);
        line += strlen("Replay: ");

        g_autofree char *command =
            g_strdup_printf("%.*s --report r.json", (int)strcspn(line, "\n"), line);
        assert_status(RUN("bash", "-c", command), 1);

        g_autoptr(json_t) report = read_report("r.json");
        assert_int_equal(json_integer_value(json_object_get(report, "seed")), 7);
        assert_true(
            json_integer_value(json_object_get(json_object_get(report, "events"), "written")));
    }
}

static void shards_divide_the_tests_whatever_the_order_of_the_paths(void **state)
{
    write_file("one/a.yaml", DRIVER);
    write_file("one/b.yaml", DRIVER);
    write_file("two/c.yaml", DRIVER);

    const struct output *output = NTSIM("test", "two", "one", "--shard", "1/2");
    assert_true(strstr(output->out, "a.yaml") && strstr(output->out, "c.yaml"));
    assert_contains(output->out, "2 passed");
    output = NTSIM("test", "one", "two", "--shard", "2/2");
    assert_contains(output->out, "b.yaml");
    assert_contains(output->out, "1 passed");

    assert_status(NTSIM("test", "one", "--shard", "3/3", "--junit", "out.xml"), 0);
    assert_string_equal(query("out.xml", "count(//testcase)"), "0");
}

static void a_scenario_for_another_architecture_or_machine_is_skipped(void **state)
{
    write_file("some/both.yaml", DRIVER "arch: [x64, x86]");
    write_file("some/wide.yaml", DRIVER "arch: x64");
    write_file("some/qemu.yaml", DRIVER "machine: qemu");

    const struct output *output = NTSIM("test", "some", "--arch", "x86", "--machine", "sim");
    assert_status(output, 0);
    assert_contains(output->out, "1 passed, 0 failed, 2 skipped");
    assert_status(NTSIM("test", "some/wide.yaml", "--arch", "x86"), 2);

    /* Wine has one architecture. The probe keeps this from starting it. */
    output = NTSIM("test", "some/both.yaml", "--machine=Wine", "--probe=fbt:echo:");
    assert_contains(output->out, "both.yaml [x64]");
    assert_null(strstr(output->out, "[x86]"));
}

static void bad_usage_runs_nothing(void **state)
{
    static const char *const cases[][3] = {
        {"empty", "--jobs=1", "no scenario was found"},
        {"absent", "--jobs=1", "absent: cannot open"},
        {"fine", "--jobs=0", "--jobs"},
        {"fine", "--shard=0/2", "--shard"},
        {"fine", "--shard=3/2", "--shard"},
        {"fine", "--shard=1", "--shard"},
        {"fine", "--cpus=99", "--cpus"},
        {"fine", "--probe=Fib", "not a probe"},
        {"fine", "--junit=nowhere/out.xml", "No such file"},
        {"fine", "--junit=fine/a.yaml", "another file"},
    };

    write_file("empty/notes.txt", "");
    write_file("fine/a.yaml", DRIVER);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct output *output = NTSIM("test", cases[i][0], cases[i][1]);

        assert_status(output, 2);
        assert_contains(output->err, cases[i][2]);
        assert_string_equal(output->out, "");
    }
}

/* The first test's line shows that the others have begun. Each QEMU leaves its process id. */
static void an_interrupt_ends_every_child(void **state)
{
    static const char wrapper[] =
        "#!/bin/sh\necho $$ >>pids\nPATH=${PATH#*:} exec ${0##*/} \"$@\"\n";
    static const char script[] = "mkfifo lines; PATH=$PWD/bin:$PATH \"$0\" test slow -j3 --machine "
                                 "qemu --junit out.xml >lines & "
                                 "exec <lines; read first; kill $!; cat; wait $!; status=$?; "
                                 "for pid in $(cat pids); do test -e /proc/$pid && echo left || "
                                 "echo gone; done; exit $status";

    write_file("bin/qemu-system-x86_64", wrapper);
    assert_int_equal(g_chmod("bin/qemu-system-x86_64", S_IRWXU), 0);
    write_file("slow/a.yaml", DRIVER);
    write_file("slow/b.yaml", DRIVER "steps: [advance: 1h]");
    write_file("slow/c.yaml", DRIVER "steps: [advance: 1h]");

    const struct output *output = RUN("bash", "-c", script, NTSIM_PATH);
    assert_status(output, 130);
    assert_contains(output->out, "1 passed, 0 failed, 2 interrupted");
    assert_true(strstr(output->out, "gone") && !strstr(output->out, "left"));
    assert_string_equal(query("out.xml", "count(//skipped)"), "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_result_is_reported),
        cmocka_unit_test(the_first_failures_are_listed_before_the_totals),
        cmocka_unit_test(a_fifo_is_bad_input_and_stops_no_other_test),
        cmocka_unit_test(any_bytes_leave_the_xml_valid),
        cmocka_unit_test(the_replay_command_fails_the_same_way),
        cmocka_unit_test(shards_divide_the_tests_whatever_the_order_of_the_paths),
        cmocka_unit_test(a_scenario_for_another_architecture_or_machine_is_skipped),
        cmocka_unit_test(bad_usage_runs_nothing),
        cmocka_unit_test(an_interrupt_ends_every_child),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
