/* Several threads must print what one does, whatever is in the trace. */
#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/record.h"
#include "sim/tests/ntsim.h"

static void assert_as_one_thread(const GByteArray *trace, const char *format)
{
    static const char script[] =
        "\"$0\" pt decode t.pt --raw code.bin@0x1000 \"$@\" 2>gaps | cksum; cksum <gaps";

    scratch_write("t.pt", trace->data, trace->len);

    g_autofree char *alone = g_strdup(RUN("sh", "-c", script, NTSIM_PATH, format, "-j1")->out);

    assert_string_equal(RUN("sh", "-c", script, NTSIM_PATH, format, "-j3")->out, alone);
    assert_false(g_str_has_prefix(alone, "4294967295 0"));
}

static void a_sound_or_damaged_trace_is_the_same(void **state)
{
    const struct recording_plan plan = {.base = 0x1000,
                                        .compresses_returns = true,
                                        .defers_tips = true,
                                        .psb_period = 1024,
                                        .event_period = 3000,
                                        .instructions = 8000000};
    struct random random = random_for(1, 0);
    struct program program = program_make(&random, 50);
    g_autoptr(GByteArray) trace = record(&program, &plan, &random, NULL).trace;
    g_autoptr(GByteArray) longer = g_byte_array_new();

    scratch_write("code.bin", program.code->data, program.code->len);
    program_free(&program);
    assert_true(trace->len > 512 << 10);
    assert_as_one_thread(trace, "-fips");
    while (longer->len < 12 << 20) {
        g_byte_array_append(longer, trace->data, trace->len);
    }
    assert_as_one_thread(longer, "-fcount");
    assert_contains(
        NTSIM("pt", "decode", "t.pt", "--raw=code.bin@0x1000", "-fcount", "--progress")->err,
        "%\n");
    for (size_t place = 0; place < trace->len; place += random_below(&random, 2000)) {
        trace->data[place] ^= 0x10;
    }
    assert_as_one_thread(trace, "-fips");
    memset(trace->data + trace->len / 2, 0, trace->len / 3);
    assert_as_one_thread(trace, "-fips");
}

/* No CPU does this, but some encoders do. The code is: call 7; syscall; ret. */
static void a_return_may_have_its_call_before_the_psb(void **state)
{
    g_autoptr(GByteArray) trace = g_byte_array_new();

    scratch_write("code.bin", BYTES("\xe8\2\0\0\0\x0f\5\xc3"));
    g_byte_array_append(trace, BYTES(START("\0")));
    while (trace->len < 1 << 20) {
        g_byte_array_append(trace, BYTES(START("\7") TAKEN TIP("\0")));
    }
    assert_as_one_thread(trace, "-fips");
    assert_string_equal(RUN("cat", "gaps")->out, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_or_damaged_trace_is_the_same),
        cmocka_unit_test(a_return_may_have_its_call_before_the_psb),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
