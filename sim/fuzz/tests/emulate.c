/* ntsim fuzz emulate */
#include "sim/fuzz/tests/fuzzer.h"

#define REPLAY(text)              NTSIM("fuzz", "emulate", "--replay", text)
#define assert_row(text, pattern) assert_replay_shows("emulate", text, pattern)

static void finds_nothing(void **state)
{
    assert_clean_run("emulate", "200000");
}

static void depends_only_on_the_seed(void **state)
{
    assert_seed_decides("emulate");
}

/* The columns are the state before, the emulator, the host CPU and Unicorn. */
static void shows_every_side(void **state)
{
    assert_row("x64:4801d8,rax=1,rbx=0x22", "rax +1 +23 +23 +23\n");
    assert_row("x86:0f28c1,xmm1=0102", "xmm0 low +0 +201 +201 +201\n");
    assert_row("x86:ff03,ebx=70000008,@70000008=ff00000000000000",
               "70000008] +ff +100 +100 +100\n");
    assert_row("x64:8903,rbx=70000ffe", "cr2 +0 +70001000 +70001000 +70001000\n");
    assert_row("x86:74fe,flags=40", "ip +7ffff000 +7ffff000 +7ffff000 +7ffff000\n");
    assert_row("x64:f7f1", "ending +#DE +#DE +#DE\n");
}

/* Unicorn does not check the alignment of movaps. */
static void lets_the_hardware_win(void **state)
{
    assert_row("x64:0f2803,rbx=70000008", "ending +#GP +#GP ");
    assert_contains(NTSIM("fuzz", "emulate", "--cases", "20000")->out, "disputed cases by form:");
}

/* Unicorn 2.1.2 passes this division on to the host. */
static void survives_unicorn(void **state)
{
    assert_row("x86:f7f9,ecx=ffffffff,edx=80000000", "ending +#DE +#DE ");
}

static void refuses_bad_cases(void **state)
{
    assert_silently_refused(REPLAY("x64:"), "pairs of hex digits");
    assert_silently_refused(REPLAY("x64:90,rax"), "'rax' is not NAME=VALUE");
    assert_silently_refused(REPLAY("x86:90,rax=1"),
                            "'rax' is not ip, flags, @ADDRESS or a whole register of x86");
    assert_silently_refused(REPLAY("x86:90,eax=100000000"), "at most 32 bits");
    assert_silently_refused(REPLAY("x64:90,flags=100"), "only the flags in");
    assert_silently_refused(REPLAY("x64:90,ip=1000"), "no area for code");
    assert_silently_refused(REPLAY("x64:90,@70000fff=0102"), "must lie in the page");
    assert_silently_refused(REPLAY("x64:90,@70000000=01,@70000001=02,@70000002=03"),
                            "at most 2 places");
    assert_silently_refused(REPLAY("x64:0f05"), "the emulator refuses the instruction");
    assert_silently_refused(REPLAY("x64:8903,rbx=5a003000"), "the sandbox's own memory");
    assert_silently_refused(REPLAY("x64:8703,rbx=7000003e"), "across cache lines");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_nothing),    cmocka_unit_test(depends_only_on_the_seed),
        cmocka_unit_test(shows_every_side), cmocka_unit_test(lets_the_hardware_win),
        cmocka_unit_test(survives_unicorn), cmocka_unit_test(refuses_bad_cases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
