/* Stacks, and where their names come from. The subject is ntsim's own kernel. */
#include "cores/pe/linkage.h"
#include "sim/inspect/module.h"
#include "sim/views/tests/sample.h"

#define NAMED   " at nt!KeSetEvent+0x2\n"
#define UNNAMED " at nt+0x"

static struct trace_module kernel;
static uint32_t sections[PE_MAX_SECTIONS];
static uint32_t set_event;

static void describe_kernel(const char *arch)
{
    g_autofree char *path = g_strdup_printf(BUILT("guest/%s/ntoskrnl.exe"), arch);
    struct module *module = module_open(path, MODULE_KERNEL, NULL);
    const struct pe_image *image = &module->pe;

    kernel = (struct trace_module){
        .name = "nt",
        .file = "ntoskrnl.exe",
        .base = 0x80000000,
        .size = image->optional->image_size,
        .timestamp = image->file->timestamp,
        .pdb = "ntoskrnl.pdb",
        .age = pe_image_codeview(image)->age,
        .sections = sections,
        .section_count = image->section_count,
    };
    memcpy(kernel.guid, pe_image_codeview(image)->guid, sizeof(kernel.guid));
    for (size_t i = 0; i < image->section_count; i++) {
        sections[i] = image->sections[i].rva;
    }
    set_event = pe_export_by_name(image, "KeSetEvent");
    module_free(module);
}

/* The kernel is loaded twice, as a plugin may be. */
static void write_trace(const char *arch)
{
    const struct log_frame frames[] = {
        {0, set_event + 2}, {1, set_event + 2}, {0, 0x10}, {LOG_NO_MODULE, 0x1234}, {7, 0x20}};
    struct trace_writer *writer = sample_begin(arch);

    trace_writer_add_module(writer, &kernel);
    trace_writer_add_module(writer, &kernel);
    sample_service("Close Handle");
    sample_item(LOG_ITEM_STACK, LOG_STACK_IS_CUT, frames, sizeof(frames));
    ENTER(0, 4);
    RETURN(0, 0);
    sample_end();
}

static void place(const char *built, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);

    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    scratch_copy(built, path);
}

static void the_kernel_is_named_with_no_option(void **state)
{
    for (const char *const *arch = (const char *const[]){"x86", "x64", NULL}; *arch; arch++) {
        describe_kernel(*arch);
        write_trace(*arch);
        const struct output *output = SHOW("-f", "tree");

        assert_contains(output->out, "  nt!NtClose(Handle=0x4) = STATUS_SUCCESS\n"
                                     "                                    " NAMED
                                     "                                    " NAMED
                                     "                                     at nt+0x10\n"
                                     "                                     at 0x1234\n"
                                     "                                     at ?+0x20\n"
                                     "                                     ...\n");
        assert_string_equal(output->err, "");
    }
    g_autoptr(json_t) events = read_events("trace");
    const json_t *stack = json_object_get(json_array_get(events, 0), "stack");

    assert_string_equal(text_of(json_array_get(stack, 0), "symbol"), "nt!KeSetEvent+0x2");
    assert_string_equal(text_of(json_array_get(stack, 2), "address"), "0x80000010");
    assert_true(json_is_true(json_object_get(json_array_get(events, 0), "stack_cut")));
}

static void folders_and_stores_are_searched_in_any_case(void **state)
{
    g_autoptr(GString) stored = g_string_new(NULL);

    describe_kernel("x64");
    kernel.pdb = "Other.pdb";
    kernel.file = "other.exe";
    write_trace("x64");
    assert_null(strstr(SHOW("-f", "tree")->out, NAMED));

    place(BUILT("guest/x64/ntoskrnl.pdb"), "flat/OTHER.PDB");
    assert_contains(SHOW("--symbols", ".", "--symbols", "flat")->out, NAMED);

    g_string_printf(stored, "store/other.PDB/%08X%04X%04X", load32(kernel.guid),
                    load16(kernel.guid + 4), load16(kernel.guid + 6));
    for (size_t i = 8; i < sizeof(kernel.guid); i++) {
        g_string_append_printf(stored, "%02X", kernel.guid[i]);
    }
    g_string_append_printf(stored, "%X/other.pdb", kernel.age);
    place(BUILT("guest/x64/ntoskrnl.pdb"), stored->str);
    assert_contains(SHOW("--symbols", "store")->out, NAMED);
    assert_refused(NTSIM("show", "trace", "--symbols", "absent"), "absent", "not a folder");
}

static void an_interrupted_frame_may_be_a_functions_first_byte(void **state)
{
    describe_kernel("x64");
    const struct log_frame frames[] = {{0, set_event + 2}, {0, set_event}};
    struct trace_writer *writer = sample_begin("x64");

    trace_writer_add_module(writer, &kernel);
    sample_service("Close Handle");
    sample_item(LOG_ITEM_STACK, 0, frames, sizeof(frames));
    ENTER(0, 4);
    sample_end();
    assert_contains(SHOW("-f", "tree")->out, "nt!KeSetEvent+0x0\n");
}

static void assert_file_is_refused(const char *cause)
{
    write_trace("x64");
    const struct output *output = SHOW("-f", "tree");

    assert_null(strstr(output->out, NAMED));
    assert_contains(output->out, UNNAMED);
    assert_contains(output->err, cause);
    assert_string_equal(strchr(output->err, '\n'), "\n");
}

static void a_pdb_of_another_build_is_refused_once(void **state)
{
    describe_kernel("x64");
    kernel.age++;
    assert_file_is_refused("ntoskrnl.pdb: refused, since its age differs");
    kernel.age--;
    kernel.guid[15]++;
    assert_file_is_refused("ntoskrnl.pdb: refused, since its GUID differs");
}

static void a_matching_image_gives_its_exports(void **state)
{
    for (const char *const *arch = (const char *const[]){"x86", "x64", NULL}; *arch; arch++) {
        describe_kernel(*arch);
        kernel.pdb = NULL;
        write_trace(*arch);
        assert_contains(SHOW("-f", "tree")->out, NAMED);
    }
    kernel.timestamp++;
    assert_file_is_refused("ntoskrnl.exe: refused, since its timestamp or size differs");
}

static void coff_symbols_name_what_is_not_exported(void **state)
{
    static const char source[] = "static int Hidden(int n) { return n * 3; }\n"
                                 "void *Entry(void) { return Hidden; }\n";

    scratch_write("gnu.c", source, strlen(source));
    assert_status(RUN("x86_64-w64-mingw32-gcc", "-nostdlib", "-eEntry", "gnu.c", "-o", "gnu.exe"),
                  0);

    struct module *module = module_examine("gnu.exe", NULL);
    const struct log_frame frame = {0, module->pe.sections[0].rva + 1};
    const struct trace_module image = {"gnu", "gnu.exe", .size = module->pe.optional->image_size,
                                       .timestamp = module->pe.file->timestamp};

    module_free(module);
    trace_writer_add_module(sample_begin("x64"), &image);
    sample_service("Close Handle");
    sample_item(LOG_ITEM_STACK, 0, &frame, sizeof(frame));
    ENTER(0, 4);
    sample_end();
    assert_contains(SHOW("-f", "tree")->out, " at gnu!Hidden+0x1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_is_named_with_no_option),
        cmocka_unit_test(folders_and_stores_are_searched_in_any_case),
        cmocka_unit_test(an_interrupted_frame_may_be_a_functions_first_byte),
        cmocka_unit_test(a_pdb_of_another_build_is_refused_once),
        cmocka_unit_test(a_matching_image_gives_its_exports),
        cmocka_unit_test(coff_symbols_name_what_is_not_exported),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
