/* Made-up programs: what ran, what we decode and what libipt decodes must be the same. */
#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/decoders.h"
#include "sim/pt/tests/record.h"
#include "sim/tests/test.h"

static GArray *new_addresses(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

static void assert_path(const char *who, unsigned seed, const GArray *found, const GArray *ran)
{
    unsigned same = 0;

    while (same < MIN(found->len, ran->len) &&
           g_array_index(found, uint64_t, same) == g_array_index(ran, uint64_t, same)) {
        same++;
    }
    if (same != found->len || same != ran->len) {
        fail_msg("seed %u: %s has %u instructions for %u, and the first %u agree", seed, who,
                 found->len, ran->len, same);
    }
}

static void check(unsigned seed, unsigned function_count, const struct recording_plan *plan)
{
    struct random random = random_for(seed, 0);
    struct program program = program_make(&random, function_count);
    g_autoptr(GArray) ran = new_addresses();
    g_autoptr(GArray) ours = new_addresses();
    g_autoptr(GArray) theirs = new_addresses();
    const struct recording recording = record(&program, plan, &random, ran);
    const struct subject subject = {recording.trace->data, recording.trace->len, program.code->data,
                                    program.code->len, .base = plan->base};

    assert_int_equal(decode_libipt_instructions(&subject, theirs).gap_count, recording.overflows);
    assert_path("libipt", seed, theirs, ran);
    assert_int_equal(decode_ours(&subject, 1 + random_below(&random, 40), ours).gap_count,
                     recording.overflows);
    assert_path("ntsim", seed, ours, ran);

    const struct decoded counted = decode_ours(&subject, SIZE_MAX, NULL);

    assert_int_equal(counted.instructions, ran->len);
    assert_int_equal(counted.gap_count, recording.overflows);
    g_byte_array_unref(recording.trace);
    program_free(&program);
}

static void every_mix_of_features_decodes_to_what_ran(void **state)
{
    static const uint64_t bases[] = {0x40fff0, 0x80000000, 0x7ffeffffff00, 0xfffff80000001000};

    for (unsigned seed = 0; seed < 256; seed++) {
        const struct recording_plan plan = {
            .base = bases[seed % 4],
            .is_32_bit = seed % 4 < 2,
            .compresses_returns = seed & 4,
            .defers_tips = seed & 8,
            .has_long_tnt = seed & 16,
            .psb_period = seed & 32 ? 64 : 2048,
            .event_period = seed & 64 ? 50 : 0,
            .instructions = 5000,
        };

        check(seed, seed & 128 ? 200 : 6, &plan);
    }
}

/* A call, then more blocks than there is room for, then a compressed return. */
static void a_full_cache_starts_afresh(void **state)
{
    static const uint8_t trace[] = PSB FUP("\0") PSBEND TAKEN STOP_AT("\5");
    const unsigned jumps = (1 << IPT_BLOCK_BITS) + 1000;
    g_autoptr(GByteArray) code = g_byte_array_new();

    g_byte_array_append(code, (const uint8_t *)"\xe8\1\0\0\0\x90", 6);
    for (unsigned i = 0; i < jumps; i++) {
        g_byte_array_append(code, (const uint8_t *)"\xeb\0", 2);
    }
    g_byte_array_append(code, (const uint8_t *)"\xc3", 1);

    const struct subject subject = {trace, sizeof(trace) - 1, code->data, code->len,
                                    .base = 0x1000};
    const struct decoded decoded = decode_ours(&subject, SIZE_MAX, NULL);

    assert_int_equal(decoded.gap_count, 0);
    assert_int_equal(decoded.instructions, 1 + jumps + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_features_decodes_to_what_ran),
        cmocka_unit_test(a_full_cache_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
