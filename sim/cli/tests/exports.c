/* ntsim exports, and the manual's page that it writes. */
#include "sim/tests/ntsim.h"

static void the_manual_is_current(void **state)
{
    g_autofree char *page = NULL;
    const struct output *output = NTSIM("exports", "--format", "markdown");

    assert_status(output, 0);
    if (!g_file_get_contents(SOURCE("docs/exports.md"), &page, NULL, NULL) ||
        strcmp(page, output->out) != 0) {
        fail_msg(
            "docs/exports.md is stale: build/ntsim exports --format markdown > docs/exports.md");
    }
}

static void each_kernel_has_its_own_exports(void **state)
{
    const struct output *output = NTSIM("exports", "--format", "jsonl");

    assert_contains(output->out,
                    "\"KeSetEvent\", \"kind\": \"function\", \"x64\": true, \"x86\": true}");
    assert_contains(output->out, "\"KfRaiseIrql\", \"kind\": \"function\"");
    assert_contains(output->out,
                    "\"_alldiv\", \"kind\": \"function\", \"x64\": false, \"x86\": true}");
    assert_contains(output->out, "\"IoFileObjectType\", \"kind\": \"data\"");
    assert_contains(NTSIM("exports", "--arch", "x86")->out, "\n_alldiv ");
    assert_null(strstr(NTSIM("exports", "--arch", "x64")->out, "_alldiv"));
}

static void missing_imports_are_listed(void **state)
{
    const struct output *output =
        NTSIM("exports", BUILT("fixtures/nt_faults.sys"), "--format=jsonl");

    assert_status(output, 0);
    assert_contains(output->out,
                    "\"module\": \"NDIS.SYS\", \"name\": \"NdisMSleep\", \"needs\": \"NDIS");
    assert_null(strstr(output->out, "DbgPrint"));

    output = NTSIM("exports", BUILT("fixtures/echo.sys"), BUILT("fixtures/x86/echo.sys"));
    assert_string_equal(output->out, "");
    assert_contains(output->err, "x86/echo.sys: 0 of its");
    /* Each of these imports a name that the next file forwards. */
    assert_string_equal(
        NTSIM("exports", BUILT("fixtures/counting.exe"), BUILT("fixtures/counter.dll"))->out, "");
    assert_string_equal(NTSIM("exports", BUILT("tests/memory/second.sys"),
                              BUILT("tests/memory/relay.sys"), BUILT("tests/memory/base.sys"))
                            ->out,
                        "");
    assert_contains(
        NTSIM("exports", BUILT("tests/memory/second.sys"), BUILT("tests/memory/relay.sys"))->out,
        "relay.sys!NextNumber");

    assert_status(NTSIM("exports", BUILT("fixtures/echo.sys"), "--arch", "x86"), 2);
    assert_status(NTSIM("exports", NTSIM_PATH), 2);
}

static void a_run_names_the_framework_that_is_missing(void **state)
{
    assert_contains(NTSIM("run", BUILT("fixtures/nt_faults.sys"))->err, "ntsim has no NDIS");
    assert_contains(NTSIM("run", BUILT("fixtures/kmdf.sys"))->err, "ntsim has no KMDF");

    scratch_copy(BUILT("fixtures/kmdf.sys"), "wdfldr.sys"); /* It cannot supply its own imports. */
    assert_contains(NTSIM("exports", "wdfldr.sys")->out, "ntsim has no KMDF");

    const struct output *output = NTSIM("run", "wdfldr.sys");
    assert_status(output, 6);
    assert_contains(output->err, "ntsim has no KMDF");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_is_current),
        cmocka_unit_test(each_kernel_has_its_own_exports),
        cmocka_unit_test(missing_imports_are_listed),
        cmocka_unit_test(a_run_names_the_framework_that_is_missing),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
