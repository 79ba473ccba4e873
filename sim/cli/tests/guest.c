/* Runs the cmocka tests that are built as drivers: the cores' and the kernel's. */
#include "sim/cli/tests/ntsim.h"

/* `except` names the drivers to leave out. */
static void run_all(const char *const *except, const char *machine, const char *cpus,
                    const char *option)
{
    g_autoptr(GDir) folder = g_dir_open(BUILT("tests/guest"), 0, NULL);
    unsigned count = 0;

    assert_non_null(folder);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(BUILT("tests/guest"), name, NULL);

        if (g_str_has_suffix(name, ".sys") && !g_strv_contains(except, name)) {
            const struct output *output =
                NTSIM("run", path, "--machine", machine, "--cpus", cpus, option);

            assert_status(output, 0);
            assert_true(g_str_has_prefix(output->out, "ok ") && !strstr(output->out, "FAILED"));
            assert_null(strstr(output->err, "could not be recorded"));
            count++;
        }
    }
    assert_true(count >= 10);
}

static const char *const none[] = {NULL};
static const char *const slow[] = {"exhaustion.sys", NULL};
/* fbt.sys has thunks of its own, which depend on their return addresses. */
static const char *const slow_or_probing[] = {"exhaustion.sys", "fbt.sys", NULL};

static void in_the_simulator(void **state)
{
    run_all(slow, "sim", "1", NULL);
    run_all(none, "sim", "4", "--seed=1");
    run_all(slow, "sim", "16", "--seed=2");
}

static void in_qemu(void **state)
{
    run_all(slow, "qemu", "1", NULL);
    run_all(none, "qemu", "4", NULL);
}

static void with_a_probe_on_every_function(void **state)
{
    run_all(slow_or_probing, "sim", "4", "--probe=fbt::");
    run_all(slow_or_probing, "qemu", "2", "--probe=fbt::");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_the_simulator),
        cmocka_unit_test(in_qemu),
        cmocka_unit_test(with_a_probe_on_every_function),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
