/* ntsim explore, and what a seed may do. fixtures/gallery/tests has the bugs that it must find. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/cases.h"

#define GALLERY(name) BUILT("fixtures/gallery/" name)
#define DEMO          BUILT("fixtures/demo.sys")

static json_int_t number_in_report(const char *key)
{
    g_autoptr(json_t) report = read_report("report.json");

    assert_true(json_is_integer(json_object_get(report, key)));
    return json_integer_value(json_object_get(report, key));
}

static void the_lowest_failing_seed_is_found_by_any_number_of_jobs(void **state)
{
    assert_status(
        NTSIM("explore", GALLERY("published_early.sys"), "--cpus=2", "-j1", "--report=report.json"),
        OUTCOME_BUGCHECK);

    const json_int_t seed = number_in_report("seed");
    g_autofree char *before = g_strdup_printf("--seeds=%" JSON_INTEGER_FORMAT, seed);
    g_autofree char *next = g_strdup_printf("--seed=%" JSON_INTEGER_FORMAT, seed + 1);
    g_autofree char *command =
        g_strdup_printf("published_early.sys --cpus 2 --seed %" JSON_INTEGER_FORMAT "\n", seed);

    assert_contains(NTSIM("explore", GALLERY("published_early.sys"), "--cpus=2", "-j7")->err,
                    command);
    assert_status(NTSIM("explore", GALLERY("published_early.sys"), "--cpus=2", before), OUTCOME_OK);
    assert_status(NTSIM("explore", GALLERY("published_early.sys"), "--cpus=2", next, "--seeds=5000",
                        "--report=report.json"),
                  OUTCOME_BUGCHECK);
    assert_int_equal(number_in_report("seed"), seed + number_in_report("seeds"));
}

static void only_the_failing_run_prints(void **state)
{
    const struct output *output = NTSIM("explore", GALLERY("lost_update.sys"), "--cpus=2");

    assert_status(output, OUTCOME_FAILED);
    assert_true(g_regex_match_simple("\\A[123]?\\d hits\n\\z", output->out, 0, 0));

    output = NTSIM("explore", DEMO, "--seeds=30", "--probe=fbt:demo:Fib", "--report=report.json",
                   "-o", "trace");
    assert_status(output, OUTCOME_OK);
    assert_string_equal(output->out, "");
    assert_contains(output->err, "30 seeds passed");
    assert_int_equal(number_in_report("seeds"), 30);

    g_autoptr(json_t) events = read_events("trace");
    assert_int_equal(count_events(events, "Fib", "entry"), 8);
}

/* Each of these bugs needs one disturbance. */
static void disturbances_can_be_chosen(void **state)
{
    static const char *const cases[][3] = {
        {GALLERY("torn_patch.yaml"), "threads", "paging,nmis,unloads"},
        {GALLERY("pageable_thunk.yaml"), "paging", "threads, NMIs,unloads"},
        {GALLERY("nmi_reentry.yaml"), "nmis", "none"},
        {GALLERY("unload_under_thunk.yaml"), "unloads", "threads,paging,nmis"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(
            NTSIM("explore", cases[i][0], "--arch=x64", "--seeds=100", "--disturb", cases[i][1])
                ->err,
            " fails, after ");
        assert_status(
            NTSIM("explore", cases[i][0], "--arch=x64", "--seeds=100", "--disturb", cases[i][2]),
            OUTCOME_OK);
    }
    write_scenario("drivers: " GALLERY("torn_patch.sys") "\ndisturb: [paging, nmis]");
    assert_status(NTSIM("explore", "s.yaml", "--seeds=100"), OUTCOME_OK);
}

static void an_unsafe_patch_is_reported_with_both_sides(void **state)
{
    assert_status(
        NTSIM("explore", GALLERY("missing_serialization.sys"), "--cpus=2", "--report=report.json"),
        OUTCOME_FAILED);

    g_autoptr(json_t) report = read_report("report.json");
    const char *kind;
    const char *before;
    const char *after;
    const char *store;
    int cpu;
    int writer;

    assert_int_equal(json_unpack(report, "{s{ss si s{s{ss} s{ss}} s{si s{ss}}}}", "unsafe_patch",
                                 "kind", &kind, "cpu", &cpu, "site", "before", "text", &before,
                                 "after", "text", &after, "writer", "cpu", &writer, "instruction",
                                 "text", &store),
                     0);
    assert_string_equal(kind, "unserialized");
    assert_int_equal(cpu + writer, 1);
    assert_string_equal(before, "mov eax, 0x2A");
    assert_true(g_str_has_prefix(after, "jmp ") && g_str_has_prefix(store, "lock cmpxchg "));
    assert_int_equal(json_array_size(json_object_get(report, "stacks")), 2);
    assert_status(NTSIM("explore", GALLERY("missing_serialization.sys"), "--cpus=2", "--seeds=100",
                        "--unchecked-patches"),
                  OUTCOME_OK);
}

static void what_a_scenario_expects_holds_for_every_seed(void **state)
{
    assert_status(NTSIM("explore", BUILT("fixtures/scenarios/crash.yaml"), "--seeds=20"),
                  OUTCOME_OK);
    write_scenario("drivers: " GALLERY("lost_update_fixed.sys") "\nexpect: {outcome: bugcheck}");
    assert_contains(NTSIM("explore", "s.yaml")->err, "seed 0 fails");
}

static void a_run_may_end_before_a_seed_counts(void **state)
{
    assert_status(NTSIM("explore", DEMO, "--max-instructions=1000"), OUTCOME_HANG);
}

static void an_interruption_ends_the_search(void **state)
{
    const struct output *output = RUN("timeout", "--preserve-status", "--foreground", "-sINT", "3",
                                      NTSIM_PATH, "explore", DEMO, "--seeds=1000000000");

    assert_status(output, OUTCOME_INTERRUPTED);
    assert_contains(output->err, "before the interruption");
}

static void bad_options(void **state)
{
    assert_refused(NTSIM("explore", DEMO, "--seeds=0"), "--seeds", "from 1");
    assert_refused(NTSIM("explore", DEMO, "--machine=qemu"), "QEMU", "--machine sim");
    assert_refused(NTSIM("explore", DEMO, "--disturb=nmi"), "--disturb", "nmis");
    assert_refused(NTSIM("run", DEMO, "--disturb="), "--disturb", "none");
    assert_refused(NTSIM("run", DEMO, "--gdb=65536"), "--gdb", "65535");
    assert_refused(NTSIM("run", DEMO, "--gdb=0", "--machine=qemu"), "--gdb", "--machine sim");
    write_scenario(DRIVER "disturb:\n- threads\n- everything");
    assert_refused(NTSIM("explore", "s.yaml"), "s.yaml:4", "'everything'");
}

/* It is armed and removed, and unloaded, while threads on all CPUs call through it. */
static void our_tracer_survives(void **state)
{
    assert_status(NTSIM("explore", BUILT("fixtures/probes/stress-1.yaml"), "--seeds=50"),
                  OUTCOME_OK);
    assert_status(NTSIM("explore", BUILT("fixtures/probes/stress-1.tp.yaml"), "--seeds=50"),
                  OUTCOME_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_failing_seed_is_found_by_any_number_of_jobs),
        cmocka_unit_test(only_the_failing_run_prints),
        cmocka_unit_test(disturbances_can_be_chosen),
        cmocka_unit_test(an_unsafe_patch_is_reported_with_both_sides),
        cmocka_unit_test(what_a_scenario_expects_holds_for_every_seed),
        cmocka_unit_test(a_run_may_end_before_a_seed_counts),
        cmocka_unit_test(an_interruption_ends_the_search),
        cmocka_unit_test(bad_options),
        cmocka_unit_test(our_tracer_survives),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
