/* Parsing a command line. */
#include <inttypes.h>

#include "sim/base/text.h"
#include "sim/cli/cli.h"
#include "sim/scenario/read.h"

static void print_help(const struct command *command, poptContext context)
{
    g_autofree char *usage =
        g_strdup_printf("%s %s%s[OPTION...]\n%s.\n", command->name, command->operands,
                        *command->operands ? " " : "", command->summary);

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
        exit(cli_conclude(OUTCOME_OK, NULL));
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

bool cli_table_or_jsonl(char *const *values, enum listing_format *format, GError **error)
{
    static const char *const names[] = {[LISTING_TABLE] = "table", [LISTING_JSONL] = "jsonl", NULL};
    unsigned index = LISTING_TABLE;
    const bool is_known = cli_choice("format", values, names, &index, error);

    *format = (enum listing_format)index;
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
    for (size_t i = 0; files[i]; i++) {
        if (g_file_test(files[i], G_FILE_TEST_IS_DIR)) {
            return refuse(error, "%s: it is a folder; to run the scenarios in it, use `ntsim test`",
                          files[i]);
        }
        if (files[1] && scenario_is_file(files[i])) {
            return refuse(error,
                          "%s: a run takes a scenario by itself; for several, use `ntsim test`",
                          files[i]);
        }
    }
    return true;
}
