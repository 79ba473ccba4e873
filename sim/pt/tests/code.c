/* Code from dumps and from images, against the code that the simulator saw run. */
#include <inttypes.h>

#include "sim/base/file.h"
#include "sim/pt/input/input.h"
#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/samples.h"
#include "sim/tests/ntsim.h"
#include "sim/tests/wine.h"

#define OPTIMIZED BUILT("fixtures/pt/optimized.sys")
#define KERNEL    BUILT("guest/x64/ntoskrnl.exe")

static bool take_any(void *file, const struct pt_piece *piece)
{
    return true;
}

static bool save(void *file, const uint8_t *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

static void end(void *file)
{
}

/* Writes the packets of run.trace to raw.pt, and returns the addresses that the whole gives. */
static char *strip_trace(uint64_t *last_base)
{
    g_autoptr(pt_code_t) code = pt_code_new();
    g_autoptr(pt_input_t) input = pt_input_open("run.trace", code, NULL);
    g_autoptr(FILE) file = file_create("raw.pt", NULL);
    const GPtrArray *mappings = code->mappings.all;

    assert_true(pt_input_visit(input, &(struct pt_visitor){take_any, save, end, NULL, file}, NULL));
    *last_base = ((const struct pt_mapping *)mappings->pdata[mappings->len - 1])->base;
    return g_strdup(NTSIM("pt", "decode", "run.trace")->out);
}

static void assert_decodes(const struct output *output, const char *addresses)
{
    assert_string_equal(output->err, "");
    assert_true(strlen(addresses) > 16 && strcmp(output->out, addresses) == 0);
}

static void a_kernel_dump_has_the_code(void **state)
{
    static const char *const drivers[] = {BUILT("fixtures/pt/x86/unit.sys"), OPTIMIZED};
    static const enum sample_dump_type types[] = {SAMPLE_BITMAP_DUMP, SAMPLE_RANGES_DUMP};
    g_autofree char *addresses = NULL;
    uint64_t base;

    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        assert_status(NTSIM("run", drivers[i], "--pt", "-o", "run.trace", "--dump", "full.dmp"), 0);
        g_free(addresses);
        addresses = strip_trace(&base);
        assert_decodes(NTSIM("pt", "decode", "raw.pt", "--dump=full.dmp"), addresses);
    }
    g_autoptr(GBytes) full = file_map("full.dmp", "", NULL);

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        g_autoptr(GByteArray) other =
            sample_convert_dump(g_bytes_get_data(full, NULL), g_bytes_get_size(full), types[i]);

        scratch_write("other.dmp", other->data, other->len);
        assert_decodes(NTSIM("pt", "decode", "raw.pt", "--dump=other.dmp"), addresses);
        scratch_write("other.dmp", other->data, other->len / 2);
        assert_contains(NTSIM("pt", "decode", "raw.pt", "--dump=other.dmp", "-fcount")->err,
                        "truncated");
        store32(other->data + 0xf98, 4);
        scratch_write("other.dmp", other->data, other->len);
        assert_refused(NTSIM("pt", "decode", "raw.pt", "--dump=other.dmp"), "other.dmp",
                       "small memory dump");
    }
    assert_refused(NTSIM("pt", "decode", "raw.pt", "--dump=raw.pt"), "raw.pt", "neither");
}

/* The case of the article "Intel Processor Trace on Windows": no TIP tells where the call goes. */
static void optimised_imports_decode_from_the_files(void **state)
{
    uint64_t base;

    assert_status(NTSIM("run", OPTIMIZED, "--pt", "-o", "run.trace"), 0);

    g_autofree char *addresses = strip_trace(&base);
    g_autofree char *driver = g_strdup_printf("--image=%s@0x%" PRIx64, OPTIMIZED, base);

    assert_decodes(NTSIM("pt", "decode", "raw.pt", driver, "--image", KERNEL), addresses);
    assert_contains(NTSIM("pt", "decode", "raw.pt", driver, "--image", KERNEL, "-fjsonl")->out,
                    "\"from_symbol\": \"optimized!Deliver+0xb\", \"to\": \"0xfffff800");
    assert_contains(
        NTSIM("pt", "decode", "raw.pt", driver, "--image", KERNEL, "--no-import-optimization")->err,
        "gap");
}

/* With a filter on the driver, the trace tells all. Without, the decoder must not take the TIP. */
static void an_unknown_import_is_left_or_a_gap(void **state)
{
    const char *const driver = "--image=" OPTIMIZED "@0";

    scratch_write("t.pt", BYTES(START("\x10") "\x21\x44\x44" PGE("\x20") PGD_NO_IP));
    assert_string_equal(NTSIM("pt", "decode", "t.pt", driver, "-fcount")->out, "5\n");

    scratch_write("t.pt", BYTES(START("\x10") TAKEN TIP("\x20") PGD_NO_IP));

    const struct output *output = NTSIM("pt", "decode", "t.pt", driver, "-fcount");

    assert_string_equal(output->out, "2\n");
    assert_contains(output->err, "calls into ntoskrnl.exe are gaps");
    assert_contains(output->err, "address 0x101b: the files do not tell");
}

static void a_minidump_has_memory_in_two_lists(void **state)
{
    g_autoptr(GByteArray) file = sample_minidump(BYTES("\x90\x74\1\x90\x0f\5"));

    scratch_write("t.dmp", file->data, file->len);
    scratch_write("t.pt", BYTES(START("\0") NOT_TAKEN PGD_NO_IP));
    assert_string_equal(NTSIM("pt", "decode", "t.pt", "--dump=t.dmp", "-fcount")->out, "4\n");
    scratch_write("t.dmp", file->data, 100);
    assert_refused(NTSIM("pt", "decode", "t.pt", "--dump=t.dmp"), "t.dmp", "list of modules");
}

static void wines_minidumps_have_the_code_or_the_modules(void **state)
{
    assert_status(RUN("x86_64-w64-mingw32-gcc", "-I" NTSIM_SOURCE_DIR, "-odumper.exe",
                      NTSIM_SOURCE_DIR "/sim/pt/tests/dumper.c", "-ldbghelp"),
                  0);
    assert_status(run_with_wine("wine dumper.exe"), 0);
    scratch_write("t.pt", BYTES(PSB MODE_64 "\x5d\0\0\0\x10" PSBEND TAKEN PGD_NO_IP));
    assert_decodes(NTSIM("pt", "decode", "t.pt", "--dump=full.dmp"),
                   "0000000010000000\n0000000010000001\n0000000010000004\n");

    struct module *module = module_examine("dumper.exe", NULL);
    const struct short_trace trace =
        short_trace_from(module->pe.preferred_base + module->pe.optional->entry_point);

    scratch_write("t.pt", &trace, sizeof(trace));
    module_free(module);

    g_autofree char *addresses = g_strdup(NTSIM("pt", "decode", "t.pt", "--dump=full.dmp")->out);

    assert_decodes(NTSIM("pt", "decode", "t.pt", "--dump=small.dmp", "--image=."), addresses);
    assert_contains(NTSIM("pt", "decode", "t.pt", "--dump=small.dmp")->err, "no code");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_dump_has_the_code),
        cmocka_unit_test(optimised_imports_decode_from_the_files),
        cmocka_unit_test(an_unknown_import_is_left_or_a_gap),
        cmocka_unit_test(a_minidump_has_memory_in_two_lists),
        cmocka_unit_test(wines_minidumps_have_the_code_or_the_modules),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
