/* ntsim fuzz decode, and the options that all targets have. */
#include "sim/fuzz/tests/fuzzer.h"

static void finds_nothing(void **state)
{
    assert_clean_run("decode", "200000");
}

static void depends_only_on_the_seed(void **state)
{
    assert_seed_decides("decode");
}

static void names_forms_never_reached(void **state)
{
    const struct output *output = NTSIM("fuzz", "decode", "--arch", "x86", "--cases", "1");

    assert_status(output, OUTCOME_OK);
    assert_contains(output->out, "decode x86, seed 0: 1 case, no finding");
    assert_contains(output->out, "never reached:");
    assert_null(strstr(output->out, "x64"));
}

static void replays_a_case(void **state)
{
    const struct output *output = NTSIM("fuzz", "decode", "--replay", "x64:67A0242883fa");

    assert_status(output, OUTCOME_OK);
    assert_contains(output->out, "67 a0 24 28 83 fa    mov al, ");
    assert_true(g_regex_match_simple("length +6 +6\n", output->out, 0, 0));
}

static void refuses_bad_input(void **state)
{
    assert_silently_refused(NTSIM("fuzz"), "fuzz needs TARGET");
    assert_silently_refused(NTSIM("fuzz", "decoder"), "the targets are: decode, emulate");
    assert_silently_refused(NTSIM("fuzz", "decode", "emulate"), "one target at a time");
    assert_silently_refused(NTSIM("fuzz", "decode", "--arch", "arm"), "--arch: 'arm'");
    assert_silently_refused(NTSIM("fuzz", "decode", "--cases", "0"), "--cases: '0'");
    assert_silently_refused(NTSIM("fuzz", "decode", "--seed", "-1"), "--seed: '-1'");
    assert_silently_refused(NTSIM("fuzz", "decode", "--replay", "90"), "starts with x86: or x64:");
    assert_silently_refused(NTSIM("fuzz", "decode", "--replay", "x64:"), "pairs of hex digits");
    assert_silently_refused(NTSIM("fuzz", "decode", "--replay", "x64:9"), "pairs of hex digits");
    assert_silently_refused(
        NTSIM("fuzz", "decode", "--replay", "x64:66666666666666666666666666666690"),
        "1 to 15 bytes");
    assert_silently_refused(NTSIM("fuzz", "decode", "--replay", "x64:90", "--arch", "x86"),
                            "the case is for x64");
    assert_silently_refused(NTSIM("fuzz", "decode", "--replay", "x64:90", "--cases", "5"),
                            "goes with none of");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_nothing),
        cmocka_unit_test(depends_only_on_the_seed),
        cmocka_unit_test(names_forms_never_reached),
        cmocka_unit_test(replays_a_case),
        cmocka_unit_test(refuses_bad_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
