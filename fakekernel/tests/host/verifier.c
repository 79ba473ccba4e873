/*
 * Runs the faulty drivers of fixtures/verifier. Each line of a table there has a case, its
 * bugcheck, the first parameter or "-", and a function that must be on the stack. NAME.tsv is for
 * both architectures, and NAME.x86.tsv or NAME.x64.tsv for one.
 */
#include "sim/base/outcome.h"
#include "sim/tests/ntsim.h"

#define FOLDER SOURCE("fixtures/verifier")

enum {
    COLUMN_CASE,
    COLUMN_CODE,
    COLUMN_PARAMETER,
    COLUMN_CULPRIT,
    COLUMN_COUNT,
};

static bool is_number(const json_t *value, const char *expected)
{
    return json_is_string(value) && g_ascii_strtoull(json_string_value(value), NULL, 16) ==
                                        g_ascii_strtoull(expected, NULL, 16);
}

static bool trips(const char *fixture, char *const *cells)
{
    g_autofree char *driver = copy_case(fixture, cells[COLUMN_CASE]);
    g_autofree char *culprit = g_strconcat(" ", cells[COLUMN_CULPRIT], NULL);
    const struct output *output = NTSIM("run", driver, "--report=report.json");
    g_autoptr(json_t) report =
        output->status == OUTCOME_BUGCHECK ? read_report("report.json") : NULL;
    const json_t *bugcheck = json_object_get(report, "bugcheck");
    const json_t *first = json_array_get(json_object_get(bugcheck, "parameters"), 0);
    const char *stack = strstr(output->err, "\nStack of");

    if (is_number(json_object_get(bugcheck, "code"), cells[COLUMN_CODE]) &&
        /* These are what a bugcheck gets that the post-mortem does not know. */
        !strstr(output->err, " UNKNOWN") && !strstr(output->err, "stopped the system") &&
        (strcmp(cells[COLUMN_PARAMETER], "-") == 0 || is_number(first, cells[COLUMN_PARAMETER])) &&
        stack && strstr(stack, culprit)) {
        return true;
    }
    print_error("%s as %s: wanted %s %s in%s, and got status %d:\n%.300s\n", fixture, driver,
                cells[COLUMN_CODE], cells[COLUMN_PARAMETER], culprit, output->status, output->err);
    return false;
}

static void each_faulty_driver_trips_its_check(void **state)
{
    const bool is_x86 = strcmp(*state, "x86") == 0;
    g_autoptr(GDir) folder = g_dir_open(FOLDER, 0, NULL);
    unsigned count = 0;
    unsigned failures = 0;

    assert_non_null(folder);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(FOLDER, name, NULL);
        g_autofree char *table = NULL;

        if (!g_str_has_suffix(name, ".tsv") || strstr(name, is_x86 ? ".x64." : ".x86.")) {
            continue;
        }
        assert_true(g_file_get_contents(path, &table, NULL, NULL));
        g_auto(GStrv) rows = g_strsplit(g_strchomp(table), "\n", -1);
        g_autofree char *fixture =
            g_strdup_printf("%sverifier_%.*s", is_x86 ? "x86/" : "", (int)strcspn(name, "."), name);

        for (char **row = rows; *row; row++, count++) {
            g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);

            assert_int_equal(g_strv_length(cells), COLUMN_COUNT);
            failures += !trips(fixture, cells);
        }
    }
    print_message("%u cases\n", count);
    assert_true(count > 0);
    assert_int_equal(failures, 0);
}

/* The driver leaves a timer behind, unless it was refused one. */
static void a_probed_timer_allocation_can_be_made_to_fail(void **state)
{
    g_autofree char *driver = copy_case("verifier_ex", "timer_left_at_unload");

    assert_status(NTSIM("run", driver, "--fail-allocations=100%", "--probe=fbt:nt:ExAllocateTimer",
                        "-o", "t.trace"),
                  OUTCOME_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {.name = "on_x64", .test_func = each_faulty_driver_trips_its_check, .initial_state = "x64"},
        {.name = "on_x86", .test_func = each_faulty_driver_trips_its_check, .initial_state = "x86"},
        cmocka_unit_test(a_probed_timer_allocation_can_be_made_to_fail),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
