/* What a post-mortem says of a stack that has no frame of a driver or a program. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/architecture.h"

static void the_kernels_own_bugcheck_is_not_blamed_on_a_driver(void **state)
{
    const struct output *output = NTSIM("run", BUILT_FOR_ARCH("sim/inspect", "remote_stop.sys"));

    assert_status(output, OUTCOME_BUGCHECK);
    assert_matches(output->err,
                   "Bugcheck 0xe2 MANUALLY_INITIATED_CRASH: nt!Exp*+0x* stopped the system.\n*");
}

/* Thread 8 takes the steps. */
static void a_step_that_waits_for_a_lock_is_among_the_waits(void **state)
{
    g_autofree char *scenario = g_strdup_printf("drivers: ['%s']\n"
                                                "plugins: ['%s']\n"
                                                "steps:\n"
                                                "- advance: 1ms\n"
                                                "- unload-plugin: stuck_plugin\n",
                                                BUILT_FOR_ARCH("fixtures/plugins", "busy.sys"),
                                                BUILT_FOR_ARCH("sim/inspect", "stuck_plugin.dll"));

    scratch_write("s.yaml", scenario, strlen(scenario));

    const struct output *output = NTSIM("run", "s.yaml");

    assert_status(output, OUTCOME_HANG);
    assert_matches(output->err, "*Hang: * is in stuck_plugin!StpCallbackEntry+*\nWaits:\n*"
                                "    thread 8 waits for the rundown reference at tracer+0x*"
                                "\nStack of waiting thread 8,*"
                                "nt!ExWaitForRundownProtectionRelease+*tracer!*");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_own_bugcheck_is_not_blamed_on_a_driver),
        cmocka_unit_test(a_step_that_waits_for_a_lock_is_among_the_waits),
    };

    take_test_arguments(argc, argv);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
