/* The controller for Windows under Wine: from a payload folder, through the service manager. */
#include "sim/tests/ntsim.h"

static void write_scenario(const char *name, const char *body)
{
    g_autofree char *text = g_strconcat("folder: " BUILT("fixtures/scenarios") "\n", body, NULL);

    scratch_write(name, text, strlen(text));
}

/* The samples have every kind of buffer, pending requests and cancellation. */
static void its_results_pass_the_same_checks(void **state)
{
    write_scenario(
        "life.yaml",
        "drivers: echo.sys\n"
        "registry: {HKLM\\Software\\Some\\Key: {Value: {dword: 2}}}\n"
        "files: {'C:\\Data\\a.txt': {text: hello}}\n"
        "steps:\n"
        "  - open: \\Device\\Echo\n"
        "  - ioctl: {code: 0x222000, in: {u32: 41}, expect: {out: {u32: 42}}}\n"
        "  - close\n"
        "  - unload: {driver: echo, expect: {prints: 'echo: unloaded'}}\n"
        "  - unload: {driver: echo, expect: {status: STATUS_OBJECT_NAME_NOT_FOUND}}\n"
        "  - load: {driver: echo, expect: {prints: 'adding 1', never-prints: unloaded}}\n"
        "  - run: client.exe\n"
        "  - run: {program: '" NTSIM_WINE_DLLS
        "/reg.exe', args: query HKLM\\Software\\Some\\Key /v Value}\n"
        "  - run: {program: reg, args: query HKLM\\Software\\Some\\Key /v Other, expect: {exit: "
        "1}}\n"
        "  - copy: {from: C:\\Data\\a.txt, to: C:\\Data\\b.txt, expect: {information: 5}}\n");
    write_scenario("wrong.yaml",
                   "drivers: echo.sys\nsteps:\n  - open: \\Device\\Echo\n"
                   "  - ioctl: {code: 0x222000, in: {u32: 41}, expect: {out: {u32: 43}}}\n");

    g_autofree char *complaint = g_strdup(NTSIM("run", "wrong.yaml")->err);
    const struct output *output =
        NTSIM("test", "--machine=wine", "--arch=x64", ".", BUILT("fixtures/scenarios/methods.yaml"),
              BUILT("fixtures/scenarios/pending.yaml"), BUILT("fixtures/scenarios/pnp.yaml"));

    assert_contains(output->out, "3 passed, 1 failed, 1 skipped");
    assert_contains(output->out, "only the fake kernel stops and removes devices");
    assert_contains(complaint, "but got \"2a 00 00 00\"");
    assert_contains(output->out, strstr(complaint, "wrong.yaml"));
    assert_status(output, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(its_results_pass_the_same_checks)};

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
