/* Has Wine unwind from every instruction of the subjects, and keeps its answers for compare.c. */
#include <glib/gstdio.h>

#include "sim/inspect/tests/unwind/answer.h"
#include "sim/inspect/tests/unwind/subject.h"
#include "sim/tests/test.h"
#include "sim/tests/wine.h"

static void write_question(const struct subject_file *file, const char *path)
{
    struct subject *subject = subject_open(file);
    struct question question = {.count = subject->starts->len};
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    g_snprintf(question.path, sizeof(question.path), "Z:%s", file->path);
    g_strdelimit(question.path, "/", '\\');
    g_byte_array_append(bytes, (const uint8_t *)&question, sizeof(question));
    g_byte_array_append(bytes, (const uint8_t *)subject->starts->data,
                        question.count * sizeof(uint32_t));
    scratch_write(path, bytes->data, bytes->len);
    subject_free(subject);
}

static void wine_answers(void **state)
{
    g_autoptr(GString) script = g_string_new(NULL);

    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        g_autofree char *answers = subject_answers_path(&subject_files[i]);

        g_remove(answers);
        write_question(&subject_files[i], subject_files[i].name);
        g_string_append_printf(script, "wine '%s' <%s >'%s' || exit\n",
                               BUILT("tests/unwind/win32.exe"), subject_files[i].name, answers);
    }

    const struct output *output = run_with_wine(script->str);
    if (output->status != 0) {
        fail_msg("win32.exe ended with status %d:\n%s", output->status, output->err);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(wine_answers)};

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
