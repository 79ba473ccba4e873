/* ntsim pt decode */
#include "sim/inspect/module.h"
#include "sim/pt/tests/bytes.h"
#include "sim/tests/ntsim.h"

#define DECODE(...) NTSIM("pt", "decode", "t.pt", __VA_ARGS__)
#define CODE        "--raw=a@b.bin@0x1000", "--raw=rest.bin@0x1002"

/* nop; jz 4; nop; syscall. The branch lies across the two files. */
static void write_files(const uint8_t *trace, size_t size)
{
    scratch_write("a@b.bin", BYTES("\x90\x74"));
    scratch_write("rest.bin", BYTES("\1\x90\x0f\5"));
    scratch_write("t.pt", trace, size);
}

static void each_format_prints_and_a_gap_is_a_warning(void **state)
{
    write_files(BYTES("\x55" START("\0") TAKEN TIP("\x40") TAKEN));

    const struct output *output = DECODE(CODE);

    assert_status(output, 0);
    assert_string_equal(output->out, "0000000000001000\n0000000000001001\n0000000000001004\n");
    assert_string_equal(
        output->err,
        "ntsim: gap at offset 0x1c, address 0x1040: there is no code for this address\n");
    assert_string_equal(DECODE(CODE, "--format=count")->out, "3\n");
    assert_string_equal(DECODE("--format=packets")->out, "0000000000000001 psb\n"
                                                         "0000000000000011 mode.exec 64-bit\n"
                                                         "0000000000000013 fup 0000000000001000\n"
                                                         "0000000000000016 psbend\n"
                                                         "0000000000000018 tnt T\n"
                                                         "0000000000000019 tip 0000000000001040\n"
                                                         "000000000000001c tnt T\n");
}

static void a_long_trace_comes_through_a_pipe(void **state)
{
    g_autoptr(GByteArray) trace = g_byte_array_new();

    for (unsigned i = 0; i < 20000; i++) {
        g_byte_array_append(trace, BYTES(START("\0") NOT_TAKEN PGD_NO_IP));
    }
    write_files(trace->data, trace->len);

    const struct output *output =
        RUN("sh", "-c", "cat t.pt | \"$0\" pt decode /dev/stdin -f count \"$@\"", NTSIM_PATH, CODE);

    assert_string_equal(output->out, "80000\n");
    assert_string_equal(output->err, "");
}

static void a_range_places_a_stop(void **state)
{
    scratch_write("t.pt", BYTES(START("\0") PGD_NO_IP));
    scratch_write("jump.bin", BYTES("\xeb\0\x90\xc3"));
    assert_string_equal(DECODE("--raw=jump.bin@0x1000", "-fcount")->out, "3\n");
    assert_string_equal(DECODE("--raw=jump.bin@0x1000", "-fcount", "--range=0x1000-0x1001")->out,
                        "1\n");
}

static void an_image_lies_where_it_is_told(void **state)
{
    struct module *module = module_examine(BUILT("fixtures/demo.sys"), NULL);
    const uint64_t bases[] = {module->pe.preferred_base, 0xfffff80012340000};
    const char *const specs[] = {BUILT("fixtures/demo.sys"),
                                 BUILT("fixtures/demo.sys@0xfffff80012340000")};

    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        const uint64_t entry = bases[i] + module->pe.optional->entry_point;
        g_autofree char *first = g_strdup_printf("%016" G_GINT64_MODIFIER "x\n", entry);
        const struct short_trace trace = short_trace_from(entry);

        scratch_write("t.pt", &trace, sizeof(trace));

        const struct output *output = DECODE("--image", specs[i]);

        assert_true(g_str_has_prefix(output->out, first));
        assert_string_equal(output->err, "");
    }
    module_free(module);
}

static void bad_input_is_refused(void **state)
{
    write_files(BYTES("no trace at all, whatever its name"));
    assert_refused(DECODE(CODE), "t.pt", "no PSB");
    assert_refused(DECODE("-fpackets"), "t.pt", "no PSB");
    assert_refused(DECODE("-fcount"), "t.pt", "--raw or --image");
    assert_refused(DECODE("--raw=rest.bin"), "rest.bin", "needs the address");
    assert_refused(DECODE("--image=a.sys@fffff800"), "a.sys@fffff800", "@0x10000");
    assert_refused(DECODE(CODE, "--raw=rest.bin@0x1005"), "rest.bin@0x1005", "overlaps");
    assert_refused(DECODE("--raw=rest.bin@0xfffffffffffffffe"), "rest.bin", "past the end");
    assert_refused(DECODE("--image=rest.bin"), "rest.bin", "PE");
    assert_refused(DECODE(CODE, "--range=9-1"), "9-1", "a first and a last");
    assert_refused(NTSIM("pt", "decode", "absent", CODE), "absent", "No such file");
    assert_refused(NTSIM("pt", "decode"), "pt decode", "one trace");
    assert_refused(NTSIM("pt", "t.pt"), "pt t.pt", "no command");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_prints_and_a_gap_is_a_warning),
        cmocka_unit_test(a_long_trace_comes_through_a_pipe),
        cmocka_unit_test(a_range_places_a_stop),
        cmocka_unit_test(an_image_lies_where_it_is_told),
        cmocka_unit_test(bad_input_is_refused),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
