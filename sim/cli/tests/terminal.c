/* Help, colour, and standard streams that are closed or full. */
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/outcome.h"
#include "sim/cli/tests/cases.h"

#define DEMO BUILT("fixtures/demo.sys")

#define GREEN(text)  "\033[32m" text "\033[0m"
#define RED(text)    "\033[1;31m" text "\033[0m"
#define YELLOW(text) "\033[33m" text "\033[0m"
#define FAINT        "\033[2m"

/*
 * What a script shows on a terminal that is its standard output and error. It lasts until the next.
 */
static const char *on_terminal(const char *script)
{
    static GString *screen;
    const char *const arguments[] = {"env",  "--unset=NO_COLOR", "TERM=xterm", "sh", "-c",
                                     script, NTSIM_PATH,         NULL};
    char bytes[BUFSIZ];
    int ours;
    int theirs;
    GPid pid;

    assert_int_equal(openpty(&ours, &theirs, NULL, NULL, NULL), 0);
    assert_true(g_spawn_async_with_fds(NULL, (char **)arguments, NULL,
                                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                       &pid, -1, theirs, theirs, NULL));
    close(theirs);
    screen = screen ? g_string_truncate(screen, 0) : g_string_new(NULL);
    for (ssize_t size; (size = read(ours, bytes, sizeof(bytes))) > 0;) {
        g_string_append_len(screen, bytes, size);
    }
    close(ours);
    waitpid(pid, NULL, 0);
    return screen->str;
}

static void assert_colourless(const char *text, const char *part)
{
    assert_contains(text, part);
    assert_false(g_regex_match_simple("\033\\[[0-9;]*m", text, G_REGEX_RAW, 0));
}

static int set_up(void **state)
{
    static const char passing[] = DRIVER "arch: x64";
    static const char elsewhere[] = DRIVER "arch: x86";
    const int status = scratch_enter(state);
    g_autofree char *driver = copy_case("workloads", "catch_faults");

    scratch_write("passing.yaml", passing, strlen(passing));
    scratch_write("elsewhere.yaml", elsewhere, strlen(elsewhere));
    write_scenario(OPENED "- ioctl: 0x222010");
    NTSIM("run", driver, "--probe=fbt:catch*:", "--pt", "-o", "trace");
    return status;
}

static void verdicts_and_headlines_have_colour(void **state)
{
    const char *screen = on_terminal("\"$0\" test --arch x64 --junit out.xml .");

    assert_contains(screen, GREEN("ok   ") " ./passing.yaml");
    assert_contains(screen, RED("FAIL ") " ./s.yaml");
    assert_contains(screen, YELLOW("skip ") " ./elsewhere.yaml");
    assert_colourless(RUN("cat", "out.xml")->out, "Bugcheck");

    screen = on_terminal("\"$0\" run s.yaml -o crash.trace");
    assert_true(g_regex_match_simple("\n\033\\[1;31mBugcheck [^\n]*\033\\[0m\r\n", screen, 0, 0));
    assert_null(strstr(NTSIM("show", "crash.trace", "--format=html")->out, "[1;31m"));
    assert_contains(on_terminal("\"$0\" run absent.sys"), RED("ntsim:") " absent.sys");

    screen = on_terminal("PATH=/absent \"$0\" doctor");
    assert_contains(screen, GREEN("ok      ") " guest images");
    assert_contains(screen, RED("MISSING ") " qemu-img");

    screen = on_terminal("\"$0\" show trace");
    assert_contains(screen, "!fault " RED("unwound by exception 0xc0000005"));
    assert_contains(screen, "\n" FAINT " ");
}

static void colour_is_only_for_a_terminal_that_wants_it(void **state)
{
    assert_colourless(on_terminal("NO_COLOR=1 \"$0\" show trace"), "unwound");
    assert_colourless(on_terminal("NO_COLOR=1 \"$0\" test passing.yaml"), "ok    passing.yaml");
    assert_colourless(on_terminal("NO_COLOR=1 \"$0\" run s.yaml"), "Bugcheck");
    assert_contains(on_terminal("NO_COLOR= \"$0\" show trace"), FAINT);
    assert_null(strchr(on_terminal("TERM=dumb \"$0\" test passing.yaml"), '\033'));
    assert_colourless(on_terminal("\"$0\" show trace | cat"), "unwound");
    assert_colourless(on_terminal("\"$0\" show trace -o /dev/stdout"), "unwound");
    assert_colourless(on_terminal("\"$0\" show trace --format jsonl"), "unwind");
    assert_colourless(on_terminal("\"$0\" run s.yaml 2>errors; cat errors"), "Bugcheck");
}

static void every_command_has_help_with_an_example(void **state)
{
    g_autofree char *names = g_strdup(
        SHELL("\"$0\" --help | awk '/^  [a-z]/ { print $1 }'; printf 'pt images\\nvm test'")->out);
    g_auto(GStrv) commands = g_strsplit(names, "\n", -1);

    assert_true(g_strv_length(commands) >= 15);
    for (char **command = commands; *command; command++) {
        g_autofree char *example = g_strconcat("\nExample:\n  ntsim ", *command, NULL);
        const struct output *output = SHELL("\"$0\" $1 --help", *command);

        assert_status(output, OUTCOME_OK);
        assert_contains(output->out, example);
    }
    assert_contains(NTSIM("--help")->out, "Example: ntsim run ");
    assert_true(g_regex_match_simple("^ntsim \\d+\\.\\d+\\.\\d+$", NTSIM("--version")->out, 0, 0));
}

/* Each of these writes to standard output, and ends with status 0. $1 is a driver. */
static const char *const writers[] = {
    "--help",
    "--version",
    "show --help",
    "run \"$1\"",
    "test passing.yaml",
    "sweep \"$1\" --probe fbt:demo:Fib --format jsonl",
    "minimize s.yaml --probe fbt:echo:DriverEntry",
    "show trace --format tree",
    "show trace --format summary",
    "show trace --format jsonl",
    "show trace --format perfetto",
    "show trace --format folded",
    "show trace --format html",
    "probes \"$1\"",
    "exports",
    "fuzz decode --cases 10",
    "pt decode trace --format ips",
    "pt decode trace --format packets",
    "pt decode trace --format calls",
};

/* The pipe's reader has gone before ntsim starts, as `head` has at some later time. */
static const struct output *run_into_closed_pipe(const char *arguments)
{
    g_autofree char *script =
        g_strconcat("exec 3> >(true); wait $!; \"$0\" ", arguments, " >&3", NULL);

    return RUN("bash", "-c", script, NTSIM_PATH, DEMO);
}

static void a_closed_pipe_is_no_error(void **state)
{
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        const struct output *output = run_into_closed_pipe(writers[i]);

        assert_status(output, OUTCOME_OK);
        assert_false(g_regex_match_simple("pipe|cannot|standard output", output->err, 0, 0));
    }
}

static void a_full_disk_is_one(void **state)
{
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        g_autofree char *script = g_strconcat("\"$0\" ", writers[i], " >/dev/full", NULL);

        assert_refused(RUN("sh", "-c", script, NTSIM_PATH, DEMO), "standard output",
                       "cannot write");
    }
    assert_refused(NTSIM("test", "passing.yaml", "--junit=/dev/full"), "/dev/full",
                   "No space left");
}

static void assert_files_are_whole(void)
{
    g_autoptr(json_t) events = read_events("demo.trace");
    g_autoptr(json_t) report = read_report("demo.json");

    assert_int_equal(count_events(events, "Fib", "return"), 8);
    assert_string_equal(NTSIM("show", "demo.trace")->err, "");
    assert_string_equal(text_of(report, "outcome"), "ok");
    assert_true(unlink("demo.trace") == 0 && unlink("demo.json") == 0);
}

#define TRACED_RUN "run \"$1\" --probe fbt:demo:Fib -o demo.trace --report demo.json"

/* The QEMU that it finds first leaves its process id. */
static void a_run_that_nobody_reads_ends_as_usual(void **state)
{
    static const char wrapper[] = "#!/bin/sh\necho $$ >pid\nPATH=${PATH#*:} exec ${0##*/} \"$@\"\n";
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *path = g_strconcat(folder, ":", g_getenv("PATH"), NULL);

    assert_status(run_into_closed_pipe(TRACED_RUN), OUTCOME_OK);
    assert_files_are_whole();

    scratch_write("qemu-system-x86_64", wrapper, strlen(wrapper));
    assert_status(RUN("chmod", "+x", "qemu-system-x86_64"), 0);
    g_setenv("PATH", path, TRUE);
    assert_status(run_into_closed_pipe(TRACED_RUN " --machine qemu"), OUTCOME_OK);
    assert_files_are_whole();
    assert_status(SHELL("test ! -e /proc/$(cat pid)"), 0);
}

static void no_file_takes_the_place_of_a_closed_stream(void **state)
{
    assert_refused(SHELL("\"$0\" " TRACED_RUN " >&-", DEMO), "standard output", "it is closed");
    assert_files_are_whole();
    assert_status(SHELL("\"$0\" " TRACED_RUN " --fail-allocations 999 <&- 2>&-", DEMO), OUTCOME_OK);
    assert_files_are_whole();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdicts_and_headlines_have_colour),
        cmocka_unit_test(colour_is_only_for_a_terminal_that_wants_it),
        cmocka_unit_test(every_command_has_help_with_an_example),
        cmocka_unit_test(a_closed_pipe_is_no_error),
        cmocka_unit_test(a_full_disk_is_one),
        cmocka_unit_test(a_run_that_nobody_reads_ends_as_usual),
        cmocka_unit_test(no_file_takes_the_place_of_a_closed_stream),
    };

    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
