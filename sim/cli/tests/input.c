/* Bad input gets status 2 and a message that names the file and the cause. Nothing is lost. */
#include <unistd.h>

#include "cores/pe/image.h"
#include "sim/tests/ntsim.h"

#define DEMO BUILT("fixtures/demo.sys")

static void files_that_are_no_drivers(void **state)
{
    g_autoptr(GBytes) demo = scratch_read(DEMO);

    assert_refused(NTSIM("run", "absent.sys"), "absent.sys", "No such file");
    assert_refused(NTSIM("run", "/tmp"), "/tmp", "use `ntsim test`");
    assert_refused(NTSIM("run", NTSIM_PATH), NTSIM_PATH, "not a PE image");
    assert_refused(NTSIM("run", "/dev/zero"), "/dev/zero", "up to 64 MiB");
    scratch_write("bad.sys", "", 0);
    assert_refused(NTSIM("run", "bad.sys"), "bad.sys", "empty");
    assert_int_equal(truncate("bad.sys", (off_t)1 << 36), 0);
    assert_refused(NTSIM("run", "bad.sys"), "bad.sys", "up to 64 MiB");
    for (size_t size = 2; size < g_bytes_get_size(demo); size = size * 2 + 1) {
        scratch_write("bad.sys", g_bytes_get_data(demo, NULL), size);
        assert_refused(NTSIM("run", "bad.sys"), "bad.sys", "truncated");
    }
}

static void headers_that_lie(void **state)
{
    size_t size;
    g_autofree uint8_t *original = g_bytes_unref_to_data(scratch_read(DEMO), &size);
    struct pe_image image;

    assert_int_equal(pe_image_open(&image, original, size, PE_LAYOUT_FILE), PE_OK);
    const struct {
        const void *field;
        size_t size;
        uint32_t value;
        const char *cause;
    } cases[] = {
        {&image.file->machine, 2, 0xaa64, "ARM64"},
        {&image.file->section_count, 2, 0xffff, "section table"},
        {&image.file->characteristics, 2, 0x23, "relocations were stripped"},
        {&image.optional->image_size, 4, 0xfffff000, "the limit is 64 MiB"},
        {&image.optional->entry_point, 4, 0, "no entry point"},
        {&image.sections[0].virtual_size, 4, 0x7fffffff, "section table"},
        {&image.directories[PE_DIRECTORY_IMPORT], 4, 0x7fffffff, "import table"},
        {&image.directories[PE_DIRECTORY_EXPORT], 4, 0x7fffffff, "export table"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        g_autofree uint8_t *copy = g_memdup2(original, size);

        memcpy(copy + ((const uint8_t *)cases[i].field - original), &cases[i].value, cases[i].size);
        scratch_write("bad.sys", copy, size);
        assert_refused(NTSIM("run", "bad.sys"), "bad.sys", cases[i].cause);
    }
}

static void bad_options(void **state)
{
    assert_refused(NTSIM("walk"), "walk", "no command");
    assert_refused(NTSIM("run"), "run", "FILE");
    assert_refused(NTSIM("run", DEMO, "--colour"), "--colour", "unknown option");
    assert_refused(NTSIM("run", DEMO, "--cpus"), "--cpus", "missing argument");
    assert_refused(NTSIM("run", DEMO, "--cpus", "17"), "--cpus", "1 to 16");
    assert_refused(NTSIM("run", DEMO, "--seed", "-1"), "--seed", "whole number");
    assert_refused(NTSIM("run", DEMO, "--machine", "bochs"), "bochs", "sim, qemu");
    assert_refused(NTSIM("run", DEMO, DEMO), "demo.sys", "is taken");
    assert_refused(RUN("env", "PATH=/nowhere", NTSIM_PATH, "run", DEMO, "--machine=qemu"),
                   "qemu-system-x86_64", "needs");
}

static void bad_probes(void **state)
{
    assert_refused(NTSIM("run", DEMO, "--probe", "Fib"), "Fib", "provider:module:function");
    assert_refused(NTSIM("run", DEMO, "--probe", "dtrace:demo:Fib"), "dtrace", "no provider");
    assert_refused(NTSIM("run", DEMO, "--probe", "fbt:dmo:*"), "fbt:dmo:*", "near names: demo");
    assert_refused(NTSIM("run", DEMO, "--probe", "fbt:demo:Fob"), "fbt:demo:Fob",
                   "near names: Fib");
    assert_refused(NTSIM("run", DEMO, "--probe", "fbt:nt:KiTrapEntry"), "nt!KiTrapEntry",
                   "the CPU enters it");
}

static void a_pdb_of_another_build_is_not_believed(void **state)
{
    scratch_copy(DEMO, "demo.sys");
    scratch_copy(BUILT("fixtures/workloads.pdb"), "demo.pdb");
    assert_refused(NTSIM("run", "demo.sys", "--probe", "fbt:demo:Fib"), "demo.pdb",
                   "another build");
}

static void outputs_that_cannot_be_written(void **state)
{
    assert_refused(NTSIM("run", DEMO, "-o", "/dev/full"), "/dev/full", "No space left");
    assert_refused(NTSIM("run", DEMO, "--report", "/dev/full"), "/dev/full", "No space left");
    assert_refused(NTSIM("run", DEMO, "-o", "nowhere/trace"), "nowhere/trace", "No such file");
    assert_refused(NTSIM("run", DEMO, "--report", "nowhere/report"), "nowhere/report",
                   "No such file");
    assert_status(NTSIM("run", DEMO, "--probe", "fbt::", "-o", "trace"), 0);
    assert_refused(NTSIM("show", "trace", "-o", "/dev/full"), "/dev/full", "No space left");
}

static void a_disk_that_fills_leaves_a_readable_trace(void **state)
{
    g_autofree char *driver = copy_case("workloads", "flood");

    assert_refused(RUN("sh", "-c", "ulimit -f 4; \"$0\" run \"$1\" --probe fbt:flood: -o trace",
                       NTSIM_PATH, driver),
                   "trace", "File too large");

    const struct output *output = NTSIM("show", "trace", "--format", "summary");
    assert_status(output, 0);
    assert_contains(output->out, "flood!fib");
    assert_contains(output->err, "truncated");
}

static void no_mistake_destroys_a_file(void **state)
{
    scratch_copy(DEMO, "mine.sys");
    assert_status(NTSIM("run", "mine.sys", "--probe", "fbt:mine:", "-o", "kept"), 0);

    assert_refused(NTSIM("run", "mine.sys", "-o", "./mine.sys"), "mine.sys", "another file");
    assert_refused(NTSIM("run", "mine.sys", "-o", "kept", "--report", "kept"), "kept",
                   "another file");
    assert_refused(NTSIM("show", "kept", "-o", "kept"), "kept", "another file");
    assert_refused(NTSIM("run", "mine.sys", "--probe", "fbt:typo:", "-o", "kept"), "typo",
                   "no module");
    assert_refused(NTSIM("show", "mine.sys", "-o", "kept"), "mine.sys", "not an ntsim trace");

    assert_status(NTSIM("run", "mine.sys"), 0);
    assert_contains(NTSIM("show", "kept")->out, "mine!DriverEntry");
}

static void a_later_format_is_named(void **state)
{
    scratch_write("future", "\x89NTTRC\r\n\x63\0\0\0", 12);
    assert_refused(NTSIM("show", "future"), "future", "format 99");
}

static void a_failed_driver_entry_is_status_1(void **state)
{
    const struct output *output = NTSIM("run", BUILT("fixtures/workloads.sys"));

    assert_status(output, 1);
    assert_contains(output->err, "DriverEntry of workloads.sys returned STATUS_NOT_FOUND");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_are_no_drivers),
        cmocka_unit_test(headers_that_lie),
        cmocka_unit_test(bad_options),
        cmocka_unit_test(bad_probes),
        cmocka_unit_test(a_pdb_of_another_build_is_not_believed),
        cmocka_unit_test(outputs_that_cannot_be_written),
        cmocka_unit_test(a_disk_that_fills_leaves_a_readable_trace),
        cmocka_unit_test(no_mistake_destroys_a_file),
        cmocka_unit_test(a_later_format_is_named),
        cmocka_unit_test(a_failed_driver_entry_is_status_1),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
