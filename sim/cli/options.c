#include <inttypes.h>
#include <poll.h>

#include "sim/base/file.h"
#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/scenario/read.h"

static void print_help(const struct command *command, poptContext context)
{
    g_autofree char *usage = g_strdup_printf("%s %s [OPTION...]\n%s.\n", command->name,
                                             command->operands, command->summary);

    poptSetOtherOptionHelp(context, usage);
    poptPrintHelp(context, stdout, 0);
    printf("\nExample:\n  %s\n", command->example);
}

char **cli_parse(const struct command *command, int argc, const char **argv,
                 struct poptOption *options, GError **error)
{
    int wants_help = 0;
    const struct poptOption table[] = {
        {"help", 'h', POPT_ARG_NONE, &wants_help, 0, "show this text", NULL},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, options, 0, NULL, NULL},
        POPT_TABLEEND,
    };
    poptContext context = poptGetContext("ntsim", argc, argv, table, 0);
    const int result = poptGetNextOpt(context);
    char **operands = NULL;

    if (result < -1) {
        refuse(error, "%s: %s; see `ntsim %s --help`",
               poptBadOption(context, POPT_BADOPTION_NOALIAS), poptStrerror(result), command->name);
    } else if (wants_help) {
        print_help(command, context);
        poptFreeContext(context);
        exit(OUTCOME_OK);
    } else if (!poptPeekArg(context) &&
               (command->operands[0] == '[' || command->operands[0] == '\0')) {
        operands = g_new0(char *, 1);
    } else if (!poptPeekArg(context)) {
        refuse(error, "%s needs %s, as in: %s", command->name, command->operands, command->example);
    } else {
        operands = g_strdupv((char **)poptGetArgs(context));
    }
    poptFreeContext(context);
    return operands;
}

const char *cli_last(char *const *values)
{
    return values ? values[g_strv_length((char **)values) - 1] : NULL;
}

bool cli_number(const char *option, char *const *values, uint64_t lowest, uint64_t highest,
                uint64_t *number, GError **error)
{
    const char *text = cli_last(values);

    if (!text) {
        return true;
    }
    return text_to_number(text, lowest, highest, number) ||
           refuse(error, "--%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64, option,
                  text, lowest, highest);
}

bool cli_choice(const char *option, char *const *values, const char *const *choices,
                unsigned *index, GError **error)
{
    const char *text = cli_last(values);

    if (!text) {
        return true;
    }
    for (unsigned i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(text, choices[i]) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    return refuse(error, "--%s: '%s' is not one of: %s", option, text, list);
}

bool cli_arch(char *const *values, enum architecture *arch, GError **error)
{
    const char *const names[] = {
        [ARCH_X64] = arch_name(ARCH_X64), [ARCH_X86] = arch_name(ARCH_X86), [ARCH_COUNT] = NULL};
    unsigned index = *arch;
    const bool is_known = cli_choice("arch", values, names, &index, error);

    *arch = (enum architecture)index;
    return is_known;
}

bool cli_jobs(char *const *values, unsigned *jobs, GError **error)
{
    enum {
        MAX_JOBS = 256
    };
    uint64_t number = MIN(g_get_num_processors(), MAX_JOBS);
    const bool is_sound = cli_number("jobs", values, 1, MAX_JOBS, &number, error);

    *jobs = (unsigned)number;
    return is_sound;
}

bool cli_check_files(char *const *files, GError **error)
{
    for (size_t i = 0; files[1] && files[i]; i++) {
        if (scenario_is_file(files[i])) {
            return refuse(error,
                          "%s: a run takes a scenario by itself; for several, use `ntsim test`",
                          files[i]);
        }
    }
    return true;
}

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

bool cli_spare_machine(const char *output, const struct vm_options *vm, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    vm_list_files(vm, builder);

    g_auto(GStrv) paths = g_strv_builder_end(builder);

    return cli_check_output(output, (const char *const *)paths, error);
}
