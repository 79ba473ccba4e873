/* The conformance driver prints the same on both architectures and machines, and under Wine. */
#include "sim/tests/ntsim.h"
#include "sim/tests/wine.h"

#define DRIVER_X64 BUILT("fixtures/conformance.sys")
#define DRIVER_X86 BUILT("fixtures/x86/conformance.sys")
#define LAST_LINE  "done: 0 failed"

enum {
    LEAST_CHECKS = 450,
    LEAST_UNDER_WINE = 350,
};

static char *reference; /* what the x64 build prints in the simulator */

static char *run_driver(const char *driver, const char *machine, const char *cpus)
{
    if (!g_file_test(driver, G_FILE_TEST_EXISTS)) {
        fail_msg("%s needs mingw-w64's import libraries: run ci/setup.sh --dev, and build again",
                 driver);
    }
    const struct output *output = NTSIM("run", driver, "--machine", machine, "--cpus", cpus);

    assert_status(output, 0);
    return g_strdup(output->out);
}

static void every_check_passes_and_has_its_own_name(void **state)
{
    reference = run_driver(DRIVER_X64, "sim", "1");

    g_auto(GStrv) lines = g_strsplit(reference, "\n", -1);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char **line = lines;

    for (; *line && g_str_has_prefix(*line, "ok "); line++) {
        if (!g_hash_table_add(names, g_strndup(*line, (size_t)(strstr(*line, " = ") - *line)))) {
            fail_msg("a second check has this name: %s", *line);
        }
    }
    assert_non_null(*line);
    assert_string_equal(*line, LAST_LINE);
    print_message("%u checks\n", g_hash_table_size(names));
    assert_true(g_hash_table_size(names) >= LEAST_CHECKS);
}

static void assert_prints_the_reference(const char *driver, const char *machine, const char *cpus)
{
    g_autofree char *text = run_driver(driver, machine, cpus);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_auto(GStrv) expected = g_strsplit(reference, "\n", -1);

    for (size_t i = 0; lines[i] && expected[i]; i++) {
        if (strcmp(lines[i], expected[i]) != 0) {
            fail_msg("ntsim run %s --machine %s --cpus %s\nprints  %s\nand not %s", driver, machine,
                     cpus, lines[i], expected[i]);
        }
    }
    assert_int_equal(strlen(text), strlen(reference));
}

static void it_prints_the_same_everywhere(void **state)
{
    static const char *const drivers[] = {DRIVER_X64, DRIVER_X86};

    assert_non_null(reference);
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        for (size_t j = 0; j < COUNT_OF(machines); j++) {
            assert_prints_the_reference(drivers[i], machines[j], "1");
            assert_prints_the_reference(drivers[i], machines[j], "4");
        }
    }
}

/* Returns the lines that the driver prints. Wine's services outlive `sc`, so they log to a file. */
static GStrv run_under_wine(void)
{
    static const char script[] =
        "exec >wine.log 2>&1\n"
        "wine sc create conformance type= kernel binPath= \"Z:$PWD/conformance.sys\" &&\n"
        "wine sc start conformance\n";
    g_autoptr(GRegex) printed = g_regex_new(":debugstr:\\S+ [0-9a-f:]+ (.*)", 0, 0, NULL);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *log = NULL;

    scratch_copy(DRIVER_X64, "conformance.sys");

    const int status = run_with_wine(script)->status;
    assert_true(g_file_get_contents("wine.log", &log, NULL, NULL));
    if (status != 0) {
        fail_msg("Wine did not start the driver:\n%s", log);
    }
    for (g_regex_match(printed, log, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *line = g_match_info_fetch(match, 1);
        g_strv_builder_add(lines, line);
    }
    return g_strv_builder_end(lines);
}

static void wine_agrees_wherever_it_is_a_reference(void **state)
{
    assert_non_null(reference);

    g_auto(GStrv) ours = g_strsplit(reference, "\n", -1);
    g_auto(GStrv) theirs = run_under_wine();
    unsigned compared = 0;
    unsigned skipped = 0;

    for (char **line = theirs; *line; line++) {
        if (g_str_has_prefix(*line, "skipped ")) {
            skipped++;
        } else if (g_strv_contains((const char *const *)ours, *line)) {
            compared += strcmp(*line, LAST_LINE) != 0;
        } else {
            fail_msg("only Wine prints: %s", *line);
        }
    }
    assert_true(g_strv_contains((const char *const *)theirs, LAST_LINE));
    print_message("%u checks compared with Wine, and %u groups left out\n", compared, skipped);
    assert_true(compared >= LEAST_UNDER_WINE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_check_passes_and_has_its_own_name),
        cmocka_unit_test(it_prints_the_same_everywhere),
        cmocka_unit_test(wine_agrees_wherever_it_is_a_reference),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
