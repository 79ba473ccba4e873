/* ntsim probes */
#include "cores/pe/format.h"
#include "sim/cli/tests/architecture.h"

#define ARCH        (on_x86 ? "x86" : "x64")
#define MINGW(tool) (on_x86 ? "i686-w64-mingw32-" tool : "x86_64-w64-mingw32-" tool)

static json_t *rows_of(const struct output *output)
{
    assert_status(output, 0);
    return parse_lines(output->out);
}

static bool is_true(const json_t *row, const char *key)
{
    assert_true(json_is_boolean(json_object_get(row, key)));
    return json_is_true(json_object_get(row, key));
}

/* It also checks that each refusal has its reason. */
static size_t count_accepted(const json_t *rows, const char *provider)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        assert_int_equal(*text_of(row, "reason") != '\0',
                         !is_true(row, "fbt") || !is_true(row, "tp"));
        count += is_true(row, provider);
    }
    return count;
}

static const json_t *row_with(const json_t *rows, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (strcmp(text_of(json_array_get(rows, i), key), text) == 0) {
            return json_array_get(rows, i);
        }
    }
    return NULL;
}

static void tp_takes_nearly_all_of_wines_functions(void **state)
{
    static const char *const paths[] = {NTSIM_WINE_DLLS "/ntdll.dll",
                                        NTSIM_WINE_DLLS "/kernelbase.dll"};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        g_autoptr(json_t) rows = rows_of(NTSIM("probes", paths[i], "--format=jsonl"));

        assert_true(json_array_size(rows) > 1000);
        assert_true(count_accepted(rows, "tp") * 1000 >= json_array_size(rows) * 995);
    }
}

/* The kernel's own assembly counts against it here. x86's __except filters are no C functions. */
static void fbt_takes_nearly_all_of_the_kernel(void **state)
{
    static const char *const needed[] = {"MmAccessFault", "KiDispatchException", "SwapContext"};
    g_autoptr(json_t) rows = rows_of(NTSIM("probes", "nt", "--arch", ARCH, "--format=jsonl"));
    size_t refused = 0;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        refused += !is_true(row, "fbt") && text_of(row, "function")[0] != '?';
    }
    assert_in_range(refused, 1, count_accepted(rows, "fbt") / 100);
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        assert_true(is_true(row_with(rows, "function", needed[i]), "fbt"));
    }
    assert_contains(text_of(row_with(rows, "function", "KiTrapEntry"), "tp_reason"), "trap entry");
}

static void a_run_skips_what_the_list_refuses(void **state)
{
    static const char *const providers[] = {"fbt", "tp"};
    const char *kernel = on_x86 ? BUILT("guest/x86/ntoskrnl.exe") : BUILT("guest/x64/ntoskrnl.exe");
    g_autoptr(json_t) rows = rows_of(NTSIM("probes", kernel, "--format=jsonl"));
    g_autofree char *table = g_strdup(NTSIM("probes", kernel)->out);
    const size_t total = json_array_size(rows);

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        const size_t accepted = count_accepted(rows, providers[i]);
        g_autofree char *probe = g_strconcat(providers[i], ":nt:*", NULL);
        g_autofree char *skipped = g_strdup_printf("skipped %zu of %zu ", total - accepted, total);
        g_autofree char *totals =
            g_strdup_printf("\n%s can probe %zu of %zu ", providers[i], accepted, total);
        const struct output *output =
            NTSIM("run", BUILT_FOR_ARCH("fixtures", "demo.sys"), "--probe", probe);

        assert_status(output, 0);
        assert_contains(output->err, skipped);
        assert_contains(table, totals);
    }
}

static void coff_symbols_name_functions_that_keep_their_address_names(void **state)
{
    assert_status(RUN(MINGW("gcc"), "-O2", "-I", NTSIM_MINGW_INCLUDE "/ddk", "-shared", "-nostdlib",
                      "-Wl,--subsystem,native", "-e", on_x86 ? "_DriverEntry@8" : "DriverEntry",
                      "-o", "fib.sys", SOURCE("fixtures/drivers/fib.c"), "-lntoskrnl"),
                  0);
    assert_status(RUN(MINGW("strip"), "fib.sys", "-o", "stripped.sys"), 0);

    g_autoptr(json_t) named = rows_of(NTSIM("probes", "fib.sys", "--format=jsonl"));
    g_autoptr(json_t) stripped = rows_of(NTSIM("probes", "stripped.sys", "--format=jsonl"));
    const json_t *unload = row_with(named, "function", "Unload");
    const char *old_name = text_of(row_with(stripped, "rva", text_of(unload, "rva")), "function");
    g_autofree char *probe = g_strconcat("fbt:fib:", old_name, NULL);

    assert_int_equal(json_array_size(named), json_array_size(stripped));
    assert_matches(old_name, "sub_*");
    assert_status(NTSIM("run", "fib.sys", "--probe", probe, "-o", "trace"), 0);
    assert_contains(NTSIM("show", "trace")->out, old_name);
}

static void instructions_are_found_behind_a_jump_table_and_not_in_data(void **state)
{
    assert_status(RUN(MINGW("gcc"), "-shared", "-nostdlib", "-Wl,-e,0,--image-base,0x10000000",
                      "-o", "switch.dll", SOURCE("sim/cli/tests/switch.S")),
                  0);

    g_autoptr(json_t) rows =
        rows_of(NTSIM("probes", "switch.dll", "--format=jsonl", "--instructions=choose"));
    g_auto(GStrv) symbols = g_strsplit(RUN(MINGW("nm"), "switch.dll")->out, "\n", 0);
    size_t labels = 0;

    for (char **line = symbols; *line; line++) {
        g_autofree char *rva = g_strdup_printf("0x%x", (uint16_t)g_ascii_strtoull(*line, NULL, 16));

        if (strstr(*line, " at_")) {
            assert_non_null(row_with(rows, "rva", rva));
            labels++;
        }
    }
    assert_true(labels >= 10);
    assert_int_equal(json_array_size(rows), labels);
    assert_true(is_true(row_with(rows, "instruction", "mov eax, 0x12345678"), "tp"));
    assert_false(is_true(row_with(rows, "instruction", "cpuid"), "tp"));
}

static void assert_image_refused(const void *image, size_t size, const char *cause)
{
    scratch_write("other.dll", image, size);

    const struct output *output = NTSIM("probes", "other.dll");
    assert_status(output, 2);
    assert_matches(output->err, cause);
}

static void files_without_x86_code_are_told_apart(void **state)
{
    size_t size;
    g_autofree uint8_t *image =
        g_bytes_unref_to_data(scratch_read(BUILT("fixtures/demo.sys")), &size);
    struct pe_file_header *file = (void *)(image + ((struct pe_dos_header *)image)->pe_offset);
    struct pe_section *sections = (void *)((uint8_t *)(file + 1) + file->optional_header_size);
    struct pe_directory *directories = (struct pe_directory *)sections - PE_DIRECTORY_COUNT;
    const struct pe_clr_header managed = {.size = sizeof(managed), .flags = PE_CLR_IL_ONLY};

    assert_image_refused(image, size / 2, "*other.dll: *truncated*");
    assert_image_refused(image + 1, size - 1, "*other.dll: *not a PE*");

    directories[PE_DIRECTORY_CLR] = (struct pe_directory){sections[0].rva, sizeof(managed)};
    memcpy(image + sections[0].file_offset, &managed, sizeof(managed));
    assert_image_refused(image, size, "*other.dll: it is a .NET assembly*");

    file->machine = 0xaa64;
    assert_image_refused(image, size, "*other.dll: it is built for ARM64*");
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tp_takes_nearly_all_of_wines_functions),
        cmocka_unit_test(fbt_takes_nearly_all_of_the_kernel),
        cmocka_unit_test(a_run_skips_what_the_list_refuses),
        cmocka_unit_test(coff_symbols_name_functions_that_keep_their_address_names),
        cmocka_unit_test(instructions_are_found_behind_a_jump_table_and_not_in_data),
        cmocka_unit_test(files_without_x86_code_are_told_apart),
    };

    take_test_arguments(count, arguments);
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
