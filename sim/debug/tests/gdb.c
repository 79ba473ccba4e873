/* The real GDB, against ntsim run --gdb. */
#include <stdio.h>
#include <sys/wait.h>

#include "sim/base/outcome.h"
#include "sim/cli/tests/architecture.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define DEMO       BUILT_FOR_ARCH("fixtures", "demo.sys")

struct stub {
    GPid pid;
    FILE *errors;
    char address[32];
};

static struct stub start_stub(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    struct stub stub;
    char line[256];
    int errors;

    g_strv_builder_add_many(builder, "sh", "-c", "exec \"$@\" >prints", "sh", NTSIM_PATH, "run",
                            "--gdb=0", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);

    g_auto(GStrv) command = g_strv_builder_end(builder);

    assert_true(g_spawn_async_with_pipes(NULL, command, NULL,
                                         G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                         NULL, &stub.pid, NULL, NULL, &errors, NULL));
    stub.errors = fdopen(errors, "r");
    g_assert(stub.errors);
    do {
        assert_non_null(fgets(line, sizeof(line), stub.errors));
    } while (sscanf(line, "ntsim: waiting for: gdb -ex 'target remote %31[0-9.:]", stub.address) !=
             1);
    return stub;
}

/* Returns all that GDB prints. ntsim must then exit with `status`. */
static const char *debug(const char *const *arguments, const char *const *commands,
                         enum outcome status)
{
    const struct stub stub = start_stub(arguments);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *target = g_strconcat("target remote ", stub.address, NULL);
    int wait_status;

    g_strv_builder_add_many(builder, "sh", "-c", "exec \"$@\" 2>&1", "sh", "gdb", "-nx", "-batch",
                            "-ex", target, NULL);
    for (; *commands; commands++) {
        g_strv_builder_add_many(builder, "-ex", *commands, NULL);
    }
    g_auto(GStrv) command = g_strv_builder_end(builder);
    const struct output *output = run_program((const char *const *)command);

    if (!strstr(output->out, "ntoskrnl.exe")) {
        kill(stub.pid, SIGTERM);
    }
    while (fgetc(stub.errors) != EOF) {
    }
    fclose(stub.errors);
    waitpid(stub.pid, &wait_status, 0);
    if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) != (int)status) {
        fail_msg("ntsim ended with 0x%x, after:\n%s", wait_status, output->out);
    }
    return output->out;
}

static void from_a_triple_fault_back_to_the_first_fault(void **state)
{
    g_autofree char *driver = copy_case_for_arch("cpu_faults", "overflow_without_spare_stack");

    assert_matches(debug(WORDS(driver),
                         WORDS("continue", "continue", "reverse-continue",
                               "print/x $cr2 > $sp - 4096 && $cr2 < $sp + 4096", "backtrace 2"),
                         OUTCOME_TRIPLE_FAULT),
                   "*first fault*SIGSEGV* in recurse *Triple fault on CPU 0*SIGABRT*"
                   "*first fault*SIGSEGV* in recurse *= 0x1\n#0 * recurse *#1 * recurse *");
}

/* The fault's own cause lies one instruction further back. */
static void through_many_faults_to_a_hook(void **state)
{
    assert_matches(
        debug(WORDS(BUILT("fixtures/gallery/before_swapgs.yaml")),
              WORDS("continue", "continue", "backtrace 16", "reverse-continue", "x/i $pc",
                    "print $rax", "reverse-stepi", "x/i $pc", "print $gs_base > 0", "stepi",
                    "stepi"),
              OUTCOME_TRIPLE_FAULT),
        "*Triple fault*SIGABRT*KiPageFault*SIGSEGV* in on_system_call *"
        "*mov    (%rax),%rax\n$1 = 0\n*mov    %gs:0x188,%rax\n$2 = 1\n* in KiTrapStubs *");
}

static void breakpoints_work_both_ways(void **state)
{
    const char *print = on_x86 ? "print *(int *)($sp + 4)" : "print $ecx";

    assert_matches(
        debug(WORDS(DEMO),
              WORDS("break *Fib", "continue", print, "continue", print, "continue", print,
                    "backtrace", "reverse-continue", print, "reverse-continue", print,
                    "reverse-continue", "delete", "continue"),
              OUTCOME_OK),
        "*$1 = 3\n*$2 = 2\n*$3 = 1\n#0 * Fib *#1 * Fib *#2 * Fib *#3 * TouchPagedPool *#4 * "
        "DriverEntry *"
        "IopStartDriver*$4 = 2\n*$5 = 3\n*No more reverse-execution history*exited normally*");
}

static void steps_back_undo_steps_forward(void **state)
{
    assert_matches(debug(WORDS(DEMO),
                         WORDS("break *TouchPagedPool", "continue", "delete", "set $then = $sp",
                               "stepi 150", "print $pc != TouchPagedPool", "reverse-stepi 150",
                               "print $pc == TouchPagedPool && $sp == $then", "stepi 2", "finish"),
                         OUTCOME_OK),
                   "*$1 = 1\n*$2 = 1\n* in DriverEntry *");
}

/* The first push of Fib changes the word below its return address. */
static void watchpoints_work_both_ways(void **state)
{
    const char *watch = on_x86 ? "watch -l *(int *)($sp - 4)" : "watch -l *(int *)($sp - 8)";

    assert_matches(debug(WORDS(DEMO),
                         WORDS("break *Fib", "continue", "delete", watch, "continue",
                               "print $pc - (char *)Fib < 8", "reverse-continue", "x/i $pc",
                               "delete", "awatch -l *(int *)$sp", "continue"),
                         OUTCOME_OK),
                   "*Old value*New value* in Fib *Old value*New value*push *Value = *");
}

static void each_cpu_is_a_thread(void **state)
{
    assert_matches(
        debug(
            WORDS(BUILT_FOR_ARCH("fixtures/gallery", "missing_serialization_fixed.sys"),
                  "--cpus=3"),
            WORDS("break write_jump", "continue", "info threads", "thread apply all monitor stack"),
            OUTCOME_OK),
        "*(CPU 0)*(CPU 1)*(CPU 2)*Thread 3*!meet*Thread 2*!meet*Thread 1*!meet*");
}

/* The last CPU to come writes the jump, while the others spin. */
static void a_step_belongs_to_the_selected_cpu(void **state)
{
    assert_matches(
        debug(WORDS(BUILT_FOR_ARCH("fixtures/gallery", "missing_serialization_fixed.sys"),
                    "--cpus=2"),
              WORDS("break write_jump", "continue", "delete", "set $other = 3 - $_thread",
                    "thread $other", "reverse-stepi", "print $_thread == $other",
                    "set $other = 3 - $_thread", "break write_jump", "stepi 100000",
                    "print $_thread == $other"),
              OUTCOME_OK),
        "*$1 = 1\n*Breakpoint 2, * in write_jump *$2 = 1\n*");
}

static void assert_prints(const char *expected)
{
    g_autofree char *prints = NULL;

    assert_true(g_file_get_contents("prints", &prints, NULL, NULL));
    assert_string_equal(prints, expected);
}

static void an_edit_survives_replays_and_the_past_is_fixed(void **state)
{
    const char *edit = on_x86 ? "set *(int *)($sp + 4) = 6" : "set $rcx = 6";

    assert_matches(
        debug(WORDS(DEMO),
              WORDS("break *Fib", "continue", edit, "delete", "break OnTimer", "continue",
                    "reverse-continue", "set $eax = 1", "continue", "detach"),
              OUTCOME_OK),
        "*No more reverse-execution history*Could not write register* in OnTimer *");
    assert_prints("demo: Fib(3) = 8\ndemo: Fib(2) = 1, in a DPC\n");
}

static void the_debugger_changes_nothing(void **state)
{
    assert_status(NTSIM("run", DEMO, "--cpus=2", "--seed=5", "--probe=fbt::", "-o", "plain.trace"),
                  0);
    debug(WORDS(DEMO, "--cpus=2", "--seed=5", "--probe=fbt::", "-o", "debugged.trace"),
          WORDS("break OnTimer", "continue", "watch -l *(int *)($sp - 64)", "continue", "stepi 50",
                "reverse-continue", "reverse-continue", "delete", "reverse-continue", "continue"),
          OUTCOME_OK);

    g_autoptr(GBytes) plain = scratch_read("plain.trace");
    g_autoptr(GBytes) debugged = scratch_read("debugged.trace");

    assert_true(g_bytes_equal(plain, debugged));
    assert_prints("demo: Fib(3) = 2\ndemo: Fib(2) = 1, in a DPC\n");
}

static void a_breakpoint_may_wait_for_its_module(void **state)
{
    assert_matches(debug(WORDS(DEMO, BUILT_FOR_ARCH("fixtures", "hello.exe")),
                         WORDS("set breakpoint pending on", "break NtProcessStartup", "continue",
                               "print $cs & 3", "kill"),
                         OUTCOME_INTERRUPTED),
                   "*pending*Breakpoint 1, * in NtProcessStartup *hello.exe*$1 = 3\n*");
    debug(WORDS(DEMO), WORDS("break Fib", "continue", "kill"), OUTCOME_INTERRUPTED);
    assert_prints("");
}

static void the_user_can_break_in(void **state)
{
    g_autofree char *driver = copy_case_for_arch("deadlocks", "two_spin_locks");

    assert_matches(debug(WORDS(driver, "--cpus=2", "--max-instructions=1000000000000000"),
                         WORDS("shell (sleep 3; kill -INT $PPID) &", "continue", "kill"),
                         OUTCOME_INTERRUPTED),
                   "*SIGINT*");
}

static void only_symbol_files_are_served(void **state)
{
    assert_matches(debug(WORDS(DEMO),
                         WORDS("remote get /etc/passwd copy", "maint packet m",
                               "maint packet Z9,0,0", "maint packet Hgp1.63",
                               "maint packet M0,ffffffff:00", "maint packet vFile:pread:63,1,0"),
                         OUTCOME_OK),
                   "*No such file*E01*E01*E01*E01*F-1,9*");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(from_a_triple_fault_back_to_the_first_fault),
        cmocka_unit_test(through_many_faults_to_a_hook),
        cmocka_unit_test(breakpoints_work_both_ways),
        cmocka_unit_test(steps_back_undo_steps_forward),
        cmocka_unit_test(watchpoints_work_both_ways),
        cmocka_unit_test(each_cpu_is_a_thread),
        cmocka_unit_test(a_step_belongs_to_the_selected_cpu),
        cmocka_unit_test(an_edit_survives_replays_and_the_past_is_fixed),
        cmocka_unit_test(the_debugger_changes_nothing),
        cmocka_unit_test(a_breakpoint_may_wait_for_its_module),
        cmocka_unit_test(the_user_can_break_in),
        cmocka_unit_test(only_symbol_files_are_served),
    };

    take_test_arguments(argc, argv);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
