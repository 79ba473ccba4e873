/* This process: where its files are, how to run it again, and the signals that interrupt it. */
#include "sim/base/text.h"
#include "sim/cli/cli.h"

char *cli_guest_folder(GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    g_autofree char *folder = program ? g_path_get_dirname(program) : NULL;

    return folder ? g_build_filename(folder, "guest", NULL) : NULL;
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = 1;
}

const volatile sig_atomic_t *cli_catch_interrupts(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* as it is under nohup */
        sigaction(SIGHUP, &action, NULL);
    }
    return &interrupted;
}

static void append_word(GString *command, const char *word)
{
    static const char harmless[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:@_";
    g_autofree char *printable = text_printable(word);

    if (*word != '\0' && word[strspn(word, harmless)] == '\0') {
        g_string_append(command, word);
    } else if (strcmp(printable, word) == 0) {
        g_autofree char *quoted = g_shell_quote(word);
        g_string_append(command, quoted);
    } else {
        g_autofree char *escaped = g_strescape(word, "\"");
        g_autoptr(GString) quoted = g_string_new(escaped);

        g_string_replace(quoted, "'", "\\'", 0);
        g_string_append_printf(command, "$'%s'", quoted->str);
    }
}

char *cli_shell_command(char *const *arguments)
{
    GString *command = g_string_new(NULL);

    append_word(command, program_invocation_name);
    for (char *const *argument = arguments; *argument; argument++) {
        append_word(g_string_append_c(command, ' '), *argument);
    }
    return g_string_free(command, FALSE);
}
