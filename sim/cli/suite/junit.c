/* Results as JUnit XML, in the dialect that Jenkins, GitLab and GitHub's actions read. */
#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/cli/suite/suite.h"

void suite_count(const GPtrArray *tests, size_t counts[VERDICT_COUNT])
{
    memset(counts, 0, VERDICT_COUNT * sizeof(*counts));
    for (size_t i = 0; i < tests->len; i++) {
        counts[((const struct test *)tests->pdata[i])->verdict]++;
    }
}

/* The strings are printable. That leaves two characters that XML cannot hold even as references. */
G_GNUC_PRINTF(2, 3)
static void write_escaped(FILE *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *escaped = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);

    g_autoptr(GString) text = g_string_new(escaped);
    g_string_replace(text, "\xef\xbf\xbe", "\\ufffe", 0);
    g_string_replace(text, "\xef\xbf\xbf", "\\uffff", 0);
    fputs(text->str, out);
}

static void write_test(FILE *out, const struct test *test)
{
    g_autofree char *path = text_printable(test->path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *replay = cli_shell_command(test->arguments);
    const char *element = test->verdict == VERDICT_FAILED ? "failure" : "error";

    write_escaped(out, "    <testcase classname=\"%s\" name=\"%s\" file=\"%s\" time=\"%.3f\"",
                  folder, test->name, path, test->seconds);
    if (test->verdict == VERDICT_PASSED) {
        fputs("/>\n", out);
        return;
    }
    fputs(">\n", out);
    if (test->verdict == VERDICT_SKIPPED || test->verdict == VERDICT_NOT_RUN) {
        write_escaped(out, "      <skipped message=\"%s\"/>\n",
                      test->message ?: "the run was interrupted");
    } else {
        write_escaped(out, "      <%s type=\"%s\" message=\"%s\">%s\nReplay: %s</%s>\n", element,
                      test->outcome, test->message, test->message, replay, element);
        write_escaped(out, "      <system-out>%s</system-out>\n", test->output ?: "");
    }
    fputs("    </testcase>\n", out);
}

bool suite_write_junit(const GPtrArray *tests, double seconds, const char *path, GError **error)
{
    FILE *out = file_create(path, error);
    size_t counts[VERDICT_COUNT];

    if (!out) {
        return false;
    }
    suite_count(tests, counts);

    g_autofree char *totals = g_strdup_printf(
        "name=\"ntsim\" tests=\"%u\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\"",
        tests->len, counts[VERDICT_FAILED], counts[VERDICT_BAD_INPUT],
        counts[VERDICT_SKIPPED] + counts[VERDICT_NOT_RUN], seconds);

    fprintf(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s>\n",
            totals, totals);
    for (size_t i = 0; i < tests->len; i++) {
        write_test(out, tests->pdata[i]);
    }
    fputs("  </testsuite>\n</testsuites>\n", out);
    return file_close(out, path, error);
}
