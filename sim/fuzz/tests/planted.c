/* Linked with one planted fault, which FUZZ_TARGET has to find, shrink and replay. */
#include "sim/fuzz/fuzz.h"
#include "sim/tests/ntsim.h"

enum {
    ROUNDS = 50, /* Some faults show in only one architecture, so the two take turns. */
    ROUND_CASES = 20000,
    LONGEST_SHRUNK_CASE = 120, /* characters; a generated emulate case has over 400 */
};

static char *find_fault(void)
{
    g_autoptr(GError) error = NULL;

    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        g_autofree char *text = NULL;
        size_t size = 0;
        const struct fuzz_options options = {
            .arch = seed % ARCH_COUNT,
            .seed = seed,
            .cases = ROUND_CASES,
            .out = open_memstream(&text, &size),
        };
        const enum outcome outcome = fuzz_run(&FUZZ_TARGET, &options, &error);

        fclose(options.out);
        if (error) {
            fail_msg("%s", error->message);
        }
        if (outcome == OUTCOME_FAILED) {
            return g_steal_pointer(&text);
        }
    }
    return NULL;
}

static void finds_shrinks_and_replays(void **state)
{
    g_autofree char *report = find_fault();

    assert_contains(report, "The finding, shrunk:");
    assert_contains(report, "\n! ");
    fputs(report, stdout);

    const char *text = g_strchomp(strrchr(report, ' ') + 1);
    assert_in_range(strlen(text), 1, LONGEST_SHRUNK_CASE);
    assert_int_equal(fuzz_replay(&FUZZ_TARGET, text, stdout, NULL), OUTCOME_FAILED);

    /* The finding is the planted fault's doing. */
    assert_int_not_equal(NTSIM("fuzz", FUZZ_TARGET.name, "--replay", text)->status, OUTCOME_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_shrinks_and_replays)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
