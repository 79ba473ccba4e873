/* ntsim fuzz patch */
#include "sim/fuzz/tests/fuzzer.h"

#define REPLAY(text) NTSIM("fuzz", "patch", "--replay", text)

static void finds_nothing(void **state)
{
    assert_clean_run("patch", "10000");
}

static void depends_only_on_the_seed(void **state)
{
    assert_seed_decides("patch");
}

/* The columns are the state before, and after with the patch and without. */
static void shows_both_sides(void **state)
{
    /* lea rax, [rip + 0x10], moved to a stub 128 TB away */
    const char *lea = "x64:000003/488d0510000000,ip=7ffff400";

    assert_replay_shows("patch", lea, "rax +0 +7ffff417 +7ffff417\n");
    assert_replay_shows("patch", lea, "its stub\n(.*\n)*.*lea rax, \\[rsi\\]");

    /* push ebp; inc eax; and back to the start, three times */
    assert_replay_shows("patch", "x86:202000/40,ip=7ffff400", "eax +0 +3 +3\n");
}

/* mov esi, [rip - 0x7ffff406] reads address 0, with registers borrowed. */
static void unwinds_a_fault_in_the_stub(void **state)
{
    const char *load = "x64:000003/8b35fa0b0080,ip=7ffff400,rdi=7";

    assert_replay_shows("patch", load, "ending +#PF, read +#PF, read\n");
    assert_replay_shows("patch", load, "rdi +7 +7 +7\n");
}

static void gives_the_reason_for_a_refusal(void **state)
{
    assert_replay_shows("patch", "x64:000010/50,ip=7ffff400", "Refused: .* one byte long");
}

static void refuses_bad_cases(void **state)
{
    assert_silently_refused(REPLAY("x64:90"), "does not start with 6 digits and a slash");
    assert_silently_refused(REPLAY("x64:000020/90"), "digit 5 of '000020' must be below 2");
    assert_silently_refused(REPLAY("x64:000000/90"), "0x400 bytes into an area");
    assert_silently_refused(REPLAY("x64:000000/ebfe,ip=7ffff400"), "may never end");
    assert_silently_refused(REPLAY("x64:000000/9d,ip=7ffff400"), "the sandbox does not restore");
    assert_silently_refused(REPLAY("x64:000000/488b4424f8,ip=7ffff400"), "reads below");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_nothing),
        cmocka_unit_test(depends_only_on_the_seed),
        cmocka_unit_test(shows_both_sides),
        cmocka_unit_test(unwinds_a_fault_in_the_stub),
        cmocka_unit_test(gives_the_reason_for_a_refusal),
        cmocka_unit_test(refuses_bad_cases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
