/* Whatever a driver and its files are called, and whatever it says, stays text in every output. */
#include "sim/base/outcome.h"
#include "sim/cli/tests/unruly.h"
#include "sim/tests/ntsim.h"

#define DRIVER "File" UNRULY_TEXT ".sys"
#define PROBES "--stacks", "--probe=fbt:File*:*", "--probe=syscall::NtOpenFile", "--probe=etw::"

/* The start of UNRULY_TEXT, as a name shows it. */
#define ESCAPED_NAME "\\x1b[2J\\x9b\\x0d\\x0aForged\"<&"

/* All of it, as a JSON reader gets it back from a value. */
#define AS_JSON_HAS_IT "\033[2J\xc2\x9b\r\nForged\"<&;\u202e\u202c\ufffd."

static void assert_harmless(const char *text)
{
    assert_true(g_utf8_validate(text, -1, NULL));
    assert_null(strstr(text, "\nForged"));
    for (const char *next = text; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (character != '\n' && (g_unichar_iscntrl(character) || character == 0x202e)) {
            fail_msg("U+%04X in: %s", character, text);
        }
    }
}

/* It lasts until the next run. */
static const char *harmless_output(const struct output *output, enum outcome status)
{
    assert_status(output, status);
    assert_harmless(output->out);
    assert_harmless(output->err);
    return output->out;
}

static const char *show(const char *format)
{
    return harmless_output(NTSIM("show", "trace", "--format", format), OUTCOME_OK);
}

static int set_up(void **state)
{
    static const char old_name[] = "FunctionWhoseNameHasRoomForTheUnrulyText";
    static const char new_name[sizeof(old_name)] = "Function" UNRULY_TEXT;
    const int status = scratch_enter(state);
    size_t size;
    g_autofree char *pdb =
        g_bytes_unref_to_data(scratch_read(BUILT("tests/steps/unruly.pdb")), &size);

    for (char *name; (name = memmem(pdb, size, old_name, sizeof(old_name))) != NULL;) {
        memcpy(name, new_name, sizeof(new_name));
    }
    scratch_write("unruly.pdb", pdb, size);
    scratch_copy(BUILT("tests/steps/unruly.sys"), DRIVER);
    NTSIM("run", DRIVER, PROBES, "-o", "trace");
    return status;
}

static void only_prints_come_through_a_run_unchanged(void **state)
{
    const struct output *output = NTSIM("run", DRIVER, PROBES, "--report=report.json");
    g_autoptr(json_t) report = read_report("report.json");

    assert_status(output, OUTCOME_BUGCHECK);
    assert_string_equal(output->out, "Print" UNRULY_TEXT);
    assert_harmless(output->err);
    assert_contains(output->err, "File" ESCAPED_NAME);
    assert_contains(output->err, "!Function" ESCAPED_NAME);
    assert_contains(text_of(report, "cause"), "File" ESCAPED_NAME);
    harmless_output(RUN("cat", "report.json"), OUTCOME_OK);
}

static void views_for_people_escape_it(void **state)
{
    static const char *const subjects[] = {"File",  "!Function", "Provider", "!Event",
                                           "Field", "Value",     "Path"};
    const char *tree = show("tree");

    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        g_autofree char *start = g_strconcat(subjects[i], "\\x1b[2J", NULL);

        assert_contains(tree, start);
    }
    assert_contains(show("summary"), "!Function" ESCAPED_NAME);
    assert_contains(harmless_output(NTSIM("probes", DRIVER), OUTCOME_OK), "Function" ESCAPED_NAME);
    harmless_output(NTSIM("probes", DRIVER, "--instructions=Function*"), OUTCOME_OK);
    harmless_output(NTSIM("exports", DRIVER), OUTCOME_OK);
    harmless_output(NTSIM("run", DRIVER, "--probe=fbt:File*:Absent"), OUTCOME_BAD_INPUT);
    harmless_output(NTSIM("explore", "Absent" UNRULY_TEXT), OUTCOME_BAD_INPUT);
}

static void folded_stacks_keep_their_frames(void **state)
{
    const char *folded = show("folded");

    assert_contains(folded, "!Function" ESCAPED_NAME ",");
    assert_null(strstr(folded, "&;"));
}

static void json_gives_it_back_as_a_value(void **state)
{
    g_autoptr(json_t) perfetto = json_loads(show("perfetto"), 0, NULL);
    g_autoptr(json_t) events = parse_lines(show("jsonl"));
    const char *value = NULL;
    const char *path = NULL;
    json_t *event;
    size_t index;

    assert_non_null(perfetto);
    assert_int_equal(count_events(events, "Function" ESCAPED_NAME "*", "return"), 1);
    json_array_foreach (events, index, event) {
        json_unpack(event, "{s{ss}}", "fields", "Field" AS_JSON_HAS_IT, &value);
        json_unpack(event, "{s{s{ss}}}", "params", "ObjectAttributes", "ObjectName", &path);
    }
    assert_contains(value, "Value" AS_JSON_HAS_IT);
    assert_contains(path, "\\Path\033[2J");
    json_decref(
        parse_lines(harmless_output(NTSIM("probes", DRIVER, "--format=jsonl"), OUTCOME_OK)));
}

/* A print may end its line here, but the next line is quoted too. */
static void a_failed_test_quotes_it(void **state)
{
    const char *listing =
        harmless_output(NTSIM("test", DRIVER, PROBES, "--junit=out.xml"), OUTCOME_FAILED);

    assert_contains(listing, "\n    | Print\\x1b[2J\\x9b\n    | Forged");
    assert_string_equal(g_strchomp(RUN("xmllint", "--xpath", "count(//*)", "out.xml")->out), "5");
    assert_contains(RUN("xmllint", "--xpath", "string(//testcase/@name)", "out.xml")->out,
                    "File" ESCAPED_NAME);
    assert_contains(RUN("xmllint", "--xpath", "string(//system-out)", "out.xml")->out,
                    "Print\\x1b[2J\\x9b\nForged\"<&;\\u202e");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_prints_come_through_a_run_unchanged),
        cmocka_unit_test(views_for_people_escape_it),
        cmocka_unit_test(folded_stacks_keep_their_frames),
        cmocka_unit_test(json_gives_it_back_as_a_value),
        cmocka_unit_test(a_failed_test_quotes_it),
    };

    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
