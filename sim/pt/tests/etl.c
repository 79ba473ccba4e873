/* ETL files: their image events, and the Intel PT that goes with other events. */
#include "sim/inspect/module.h"
#include "sim/pt/input/lz77.h"
#include "sim/pt/tests/bytes.h"
#include "sim/pt/tests/samples.h"
#include "sim/tests/ntsim.h"

#define BASE 0x7ff600000000

/* The two examples of [MS-XCA], section 3.1. */
static void the_specifications_examples_expand(void **state)
{
    static const char alphabet[] = "\x3f\0\0\0abcdefghijklmnopqrstuvwxyz";
    static const char repeats[] = "\xff\xff\xff\x1f"
                                  "abc\x17\0\x0f\xff\x26\1";
    uint8_t out[301];

    assert_true(lz77_expand(BYTES(alphabet), out, 26));
    assert_memory_equal(out, alphabet + 4, 26);
    assert_true(lz77_expand(BYTES(repeats), out, 300));
    for (size_t i = 0; i < 300; i++) {
        assert_int_equal(out[i], "abc"[i % 3]);
    }
    assert_false(lz77_expand(BYTES(repeats), out, 299));
    assert_false(lz77_expand(BYTES(repeats), out, 301));
    assert_false(lz77_expand(BYTES("\0\0\0\x80\0\0"), out, 3));
}

/* A trace that runs from a program's entry point to its first branch that needs a packet. */
static void add_start(GByteArray *records, const char *program, struct sample_pt event)
{
    struct module *module = module_examine(program, NULL);
    const struct short_trace trace = short_trace_from(BASE + module->pe.optional->entry_point);
    uint8_t ring[4096] = {0};
    const size_t size = sizeof(trace);

    for (size_t i = 0; i < size; i++) { /* It ends at the position. */
        ring[(event.position - size + i) % sizeof(ring)] = ((const uint8_t *)&trace)[i];
    }
    sample_add_pt(records, event, ring, event.position == size ? size : sizeof(ring));
    module_free(module);
}

static void add_image(GByteArray *records, const char *program, uint16_t hook, uint64_t time,
                      uint32_t pid)
{
    struct module *module = module_examine(program, NULL);
    g_autofree char *name = g_ascii_strup(module->file_name, -1);
    g_autofree char *path = g_strconcat("\\Device\\HarddiskVolume3\\", name, NULL);

    sample_add_image(records,
                     (struct sample_image){hook, time, pid, BASE, module->pe.optional->image_size,
                                           module->pe.file->timestamp, path});
    module_free(module);
}

/*
 * Three images lie at one address: two in process 100, one after the other, and one in process 200.
 */
static GByteArray *write_file(void)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    GByteArray *file = sample_etl();

    add_start(records, BUILT("fixtures/hello.exe"), (struct sample_pt){10, 100, 104, 30});
    add_start(records, BUILT("fixtures/files.exe"), (struct sample_pt){20, 200, 204, 7});
    add_start(records, BUILT("fixtures/mishaps.exe"), (struct sample_pt){50, 100, 104, 100});
    sample_add_buffer(file, records, 3, true);
    add_image(records, BUILT("fixtures/hello.exe"), SAMPLE_UNLOAD, 30, 100);
    add_image(records, BUILT("fixtures/mishaps.exe"), SAMPLE_LOAD, 40, 100);
    add_image(records, BUILT("fixtures/files.exe"), SAMPLE_RUNDOWN_END, 60, 200);
    sample_add_buffer(file, records, 0, false);
    scratch_write("t.etl", file->data, file->len);
    return file;
}

static void each_event_runs_in_its_process_at_its_time(void **state)
{
    g_autoptr(GByteArray) file = write_file();
    const struct output *output =
        NTSIM("pt", "decode", "t.etl", "--image", BUILT("fixtures"), "-fdisassembly");

    assert_string_equal(output->err, "");
    assert_contains(output->out, "[CPU 3, thread 104, event at 10]\nHELLO!NtProcessStartup:\n");
    assert_contains(output->out, "[CPU 3, thread 204, event at 20]\nFILES!NtProcessStartup:\n");
    assert_contains(output->out, "[CPU 3, thread 104, event at 50]\nMISHAPS!NtProcessStartup:\n");

    output = NTSIM("pt", "decode", "t.etl", "--image", BUILT("fixtures/files.exe"), "--thread=204");
    assert_string_equal(output->err, "");
    assert_true(g_str_has_prefix(output->out, "00007ff6"));
    assert_refused(NTSIM("pt", "decode", "t.etl", "-fpackets", "--cpu=2"), "t.etl", "--cpu");
}

static void another_build_is_not_used(void **state)
{
    g_autoptr(GByteArray) file = write_file();

    scratch_copy(BUILT("fixtures/files.exe"), "hello.exe");

    const struct output *output = NTSIM("pt", "decode", "t.etl", "--image=hello.exe", "-fcount");

    assert_string_equal(output->out, "0\n");
    assert_contains(output->err, "hello.exe: it is another build");
    assert_contains(output->err, "CPU 3, thread 104, event at 10: gap at offset");
}

static void images_are_listed_in_time_and_damage_is_told(void **state)
{
    g_autoptr(GByteArray) file = write_file();
    g_autoptr(json_t) lines = parse_lines(NTSIM("pt", "images", "t.etl", "--format", "jsonl")->out);
    const json_t *second = json_array_get(lines, 1);

    assert_int_equal(json_array_size(lines), 3);
    assert_string_equal(text_of(second, "kind"), "load");
    assert_string_equal(text_of(second, "base"), "0x7ff600000000");
    assert_string_equal(text_of(second, "path"), "\\Device\\HarddiskVolume3\\MISHAPS.EXE");
    assert_int_equal(json_integer_value(json_object_get(second, "pid")), 100);

    scratch_write("t.etl", file->data, file->len - 100);

    const struct output *output = NTSIM("pt", "images", "t.etl");

    assert_status(output, 0);
    assert_contains(output->out, "MISHAPS");
    assert_contains(output->err, "cut short");
    assert_refused(NTSIM("pt", "images", NTSIM_PATH), "ntsim", "not an ETL file");
    assert_refused(NTSIM("pt", "images", "."), ".", "a folder");

    scratch_write("t.etl", file->data, load32(file->data));
    assert_refused(NTSIM("pt", "decode", "t.etl", "-fpackets"), "t.etl", "no Intel PT events");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_specifications_examples_expand),
        cmocka_unit_test(each_event_runs_in_its_process_at_its_time),
        cmocka_unit_test(another_build_is_not_used),
        cmocka_unit_test(images_are_listed_in_time_and_damage_is_told),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
