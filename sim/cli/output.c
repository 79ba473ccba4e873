/* What commands write: their files, standard output, and how they end. */
#include <poll.h>

#include "sim/base/file.h"
#include "sim/base/terminal.h"
#include "sim/cli/cli.h"
#include "sim/scenario/run.h"

bool cli_reserve_output(const char *output, GError **error)
{
    if (!output || g_file_test(output, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK)) {
        return true;
    }
    g_autoptr(FILE) file = file_create(output, error);
    return file != NULL;
}

bool cli_check_output(const char *output, const char *const *inputs, GError **error)
{
    for (; output && *inputs; inputs++) {
        if (file_is_same(output, *inputs)) {
            return refuse(error, "%s: it is also read or written as %s; name another file", output,
                          *inputs);
        }
    }
    return true;
}

bool cli_flush_stdout(GError **error)
{
    struct pollfd output = {.fd = fileno(stdout)};

    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return true;
    }
    const bool reader_is_gone = poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP));
    return reader_is_gone ||
           refuse(error, "standard output: cannot write: it is closed, or the disk is full");
}

bool cli_write_report(const json_t *report, const char *path, GError **error)
{
    FILE *file = file_create(path, error);

    if (!file) {
        return false;
    }
    json_dumpf(report, file, JSON_INDENT(2));
    fputc('\n', file);
    return file_close(file, path, error);
}

void cli_print_json_line(const json_t *value)
{
    json_dumpf(value, stdout, 0);
    putchar('\n');
}

void cli_print_postmortem(const struct postmortem *postmortem)
{
    const struct palette *palette = terminal_palette(stderr);
    g_autofree char *text = run_postmortem_text(postmortem);
    const int headline = (int)strcspn(text, "\n");

    fprintf(stderr, "%s%.*s%s%s", palette->bad, headline, text, palette->end, text + headline);
}

int cli_conclude(enum outcome outcome, const GError *error)
{
    g_autoptr(GError) write_error = NULL;

    if (!error && cli_flush_stdout(&write_error)) {
        return (int)outcome;
    }
    warn_of_failure((error ?: write_error)->message);
    return OUTCOME_BAD_INPUT;
}
