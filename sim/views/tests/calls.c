/* System calls, as `ntsim show` prints them. */
#include "sim/base/random.h"
#include "sim/trace/constants.h"
#include "sim/trace/parameters.h"
#include "sim/views/tests/sample.h"

#define JUNK 0xdeadbeef00000000

#define SERVICE(...) #__VA_ARGS__,
static const char *const services[] = {
#include "fakekernel/services.inc"
};

static void write_create_file(bool is_interrupted)
{
    trace_writer_add_process(sample_begin("x64"), 4, "hello.exe");
    sample_service("CreateFile FileHandle DesiredAccess ObjectAttributes IoStatusBlock "
                   "AllocationSize FileAttributes ShareAccess CreateDisposition CreateOptions "
                   "EaBuffer EaLength");
    sample_service("Close Handle");
    sample_item(LOG_ITEM_OBJECT, 2, &(struct log_object){0, 0x40}, sizeof(struct log_object));
    SAMPLE_TEXT(LOG_ITEM_TEXT, 2, "\\??\\C:\\a.txt");
    ENTER(0, 0x1000, JUNK | 0x80100000, 0x2000, 0x3000, 0, 0x80, 0x103, JUNK | 3, 0x60, 0, JUNK);
    if (is_interrupted) {
        ENTER(1, 0x44);
        RETURN(1, 0xffffffffc0000008);
    }
    sample_number(0, 0x1c);
    sample_item(LOG_ITEM_IO_STATUS, 3, &(struct log_io_status){0, 2}, sizeof(struct log_io_status));
    RETURN(0, JUNK);
    sample_end();
}

static void a_call_takes_one_line_with_its_outputs(void **state)
{
    write_create_file(false);
    assert_string_equal(
        SHOW("-f", "tree")->out,
        "    time (us) cpu      duration\n"
        "thread 8, process 4 (hello.exe)\n"
        "        1.000   0         1.000  nt!NtCreateFile(FileHandle=[0x1c], "
        "DesiredAccess=GENERIC_READ|SYNCHRONIZE, ObjectAttributes={ObjectName=\"\\??\\C:\\a.txt\", "
        "Attributes=OBJ_CASE_INSENSITIVE}, IoStatusBlock={Status=STATUS_SUCCESS, Information=2}, "
        "AllocationSize=NULL, FileAttributes=FILE_ATTRIBUTE_NORMAL, "
        "ShareAccess=FILE_SHARE_READ|FILE_SHARE_WRITE|0x100, CreateDisposition=FILE_OPEN_IF, "
        "CreateOptions=FILE_SYNCHRONOUS_IO_NONALERT|FILE_NON_DIRECTORY_FILE, EaBuffer=NULL, "
        "EaLength=0) = STATUS_SUCCESS\n");
}

static void a_call_with_callees_has_its_outputs_at_the_end(void **state)
{
    write_create_file(true);
    const char *text = SHOW("-f", "tree")->out;

    assert_contains(text, "nt!NtCreateFile(FileHandle=0x1000, ");
    assert_contains(text, "nt!NtClose(Handle=0x44) = STATUS_INVALID_HANDLE\n");
    assert_contains(text, "} nt!NtCreateFile(FileHandle=[0x1c], IoStatusBlock={Status="
                          "STATUS_SUCCESS, Information=2}) = STATUS_SUCCESS\n");
    assert_contains(SHOW("-f", "summary")->out,
                    "         1  STATUS_INVALID_HANDLE             nt!NtClose\n");
}

static void jsonl_adds_to_the_raw_values(void **state)
{
    write_create_file(false);
    g_autoptr(json_t) events = read_events("trace");
    const json_t *entry = json_array_get(events, 0);
    const json_t *end = json_array_get(events, 1);
    const json_t *given = json_object_get(entry, "params");

    assert_int_equal(json_array_size(json_object_get(entry, "args")), 11);
    assert_int_equal(json_object_size(given), 11);
    assert_string_equal(text_of(entry, "process"), "hello.exe");
    assert_string_equal(text_of(json_object_get(given, "ObjectAttributes"), "ObjectName"),
                        "\\??\\C:\\a.txt");
    assert_string_equal(text_of(json_object_get(given, "FileHandle"), "address"), "0x1000");
    assert_string_equal(text_of(end, "value"), "0xdeadbeef00000000");
    assert_string_equal(text_of(end, "status"), "STATUS_SUCCESS");
    assert_string_equal(text_of(json_object_get(end, "params"), "FileHandle"), "0x1c");
}

static void bad_pointers_and_odd_text_are_shown_as_such(void **state)
{
    sample_begin("x64");
    sample_service("Odd ValueName NewName FileName ObjectAttributes Timeout RegionSize Alertable");
    sample_item(LOG_ITEM_BAD_POINTER, 0, NULL, 0);
    SAMPLE_TEXT(LOG_ITEM_CUT_TEXT, 1, "a\"\n\x1b[\0é😀\xd800-\x202e");
    sample_item(LOG_ITEM_PAGED_OUT, 2, NULL, 0);
    sample_item(LOG_ITEM_OBJECT, 3, &(struct log_object){8, 0}, sizeof(struct log_object));
    sample_item(LOG_ITEM_BAD_POINTER, 3, NULL, 0);
    sample_number(4, (uint64_t)-15000);
    sample_number(5, 1);
    ENTER(0, 1, 2, 3, 4, 5, 6, 0x100);
    sample_number(5, 0x1000);
    RETURN(0, 0xc0ffee00);
    ENTER(0, 1, 2); /* as in a post-mortem, which keeps no data */
    sample_end();

    const char *text = SHOW("-f", "tree")->out;
    assert_contains(text, "(ValueName=0x1 <bad pointer>, "
                          "NewName=\"a\\x22\\x0a\\x1b[\\x00é😀\\ud800-\\u202e\"..., "
                          "FileName=0x3 <paged out>, ObjectAttributes={RootDirectory=0x8, "
                          "ObjectName=<bad pointer>, Attributes=0}, Timeout=[1.5ms], "
                          "RegionSize=[0x1 -> 0x1000], Alertable=false) = 0xc0ffee00\n");
    assert_contains(text, "(ValueName=0x1, NewName=0x2, FileName=?, ");
    assert_contains(
        SHOW("-f", "jsonl")->out,
        "\"ValueName\": {\"address\": \"0x1\", \"error\": \"bad pointer\"}, \"NewName\": "
        "{\"start\": \"a\\\"\\u000a\\u001b[\\u0000é😀\\ufffd-\\u202e\"}, ");
}

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    g_free(text);
}

static void constants_have_names(void **state)
{
    assert_text(constants_flags_text("file-access", 0x12019f),
                "FILE_GENERIC_READ|FILE_GENERIC_WRITE");
    assert_text(constants_flags_text("key-access", 0x10001), "KEY_QUERY_VALUE|DELETE");
    assert_text(constants_flags_text("key-options", 0), "REG_OPTION_NON_VOLATILE");
    assert_text(constants_flags_text("later", 5), "0x5");
    assert_text(constants_enum_text("file-class", 13), "FileDispositionInformation");
    assert_text(constants_enum_text("file-class", 999), "999");
    assert_text(constants_ioctl_text(0x90018), "FSCTL_LOCK_VOLUME");
    assert_text(constants_ioctl_text(0x226007),
                "CTL_CODE(FILE_DEVICE_UNKNOWN, 0x801, METHOD_NEITHER, FILE_READ_ACCESS)");
}

static void every_set_that_a_service_names_exists(void **state)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        g_auto(GStrv) words = g_strsplit(services[i], ", ", -1);

        for (char **name = words + 1; *name; name++) {
            const char *type = parameter_type(words[0], *name);

            if (g_str_has_prefix(type, "flags:") || g_str_has_prefix(type, "enum:")) {
                g_autofree char *all = constants_flags_text(strchr(type, ':') + 1, UINT32_MAX);

                assert_true(g_ascii_isalpha(all[0]));
            }
        }
    }
}

static void random_items_still_make_lines_of_json(void **state)
{
    enum {
        EVENTS = 3000
    };
    struct random random = random_for(6, 0);
    uint8_t bytes[24];

    sample_begin("x86");
    sample_service("Odd ValueName ObjectAttributes Timeout RegionSize IoStatusBlock IoControlCode");
    for (unsigned i = 0; i < EVENTS; i++) {
        for (unsigned count = random_below(&random, 12); count != 0; count--) {
            random_fill(&random, bytes, sizeof(bytes));
            sample_item(random_below(&random, 12), random_below(&random, 7), bytes,
                        random_below(&random, sizeof(bytes) + 1));
        }
        sample_event((struct log_event){.kind = (uint8_t)random_below(&random, LOG_KIND_COUNT),
                                        .value = random_edge(&random),
                                        .argument_count = (uint8_t)random_below(&random, 8)});
    }
    sample_end();
    assert_true(g_utf8_validate(SHOW("-f", "tree")->out, -1, NULL));

    g_auto(GStrv) lines = g_strsplit(SHOW("-f", "jsonl")->out, "\n", -1);
    assert_int_equal(g_strv_length(lines), EVENTS + 1);
    for (unsigned i = 0; i < EVENTS; i++) {
        g_autoptr(json_t) event = json_loads(lines[i], JSON_ALLOW_NUL, NULL);

        assert_non_null(event);
    }
}

static void a_chunk_that_would_take_too_much_memory_is_damage(void **state)
{
    enum {
        SECTIONS = 1 << 20
    };
    g_autofree uint32_t *sections = g_new0(uint32_t, SECTIONS);
    const struct trace_module module = {"m", "m.sys", .pdb = "m.pdb", .sections = sections,
                                        .section_count = SECTIONS};

    trace_writer_add_module(sample_begin("x64"), &module);
    sample_end();
    assert_refused(NTSIM("show", "trace"), "trace", "is damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_one_line_with_its_outputs),
        cmocka_unit_test(a_call_with_callees_has_its_outputs_at_the_end),
        cmocka_unit_test(jsonl_adds_to_the_raw_values),
        cmocka_unit_test(bad_pointers_and_odd_text_are_shown_as_such),
        cmocka_unit_test(constants_have_names),
        cmocka_unit_test(every_set_that_a_service_names_exists),
        cmocka_unit_test(random_items_still_make_lines_of_json),
        cmocka_unit_test(a_chunk_that_would_take_too_much_memory_is_damage),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
