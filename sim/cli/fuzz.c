/* ntsim fuzz */
#include "sim/fuzz/fuzz.h"
#include "sim/cli/cli.h"

static const struct fuzz_target *const targets[] = {
    &fuzz_decode,
    &fuzz_emulate,
    &fuzz_patch,
};

static const struct fuzz_target *find_target(char *const *operands, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

    if (operands[1]) {
        refuse(error, "%s: fuzz takes one target at a time", operands[1]);
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (strcmp(operands[0], targets[i]->name) == 0) {
            return targets[i];
        }
        g_string_append_printf(names, "%s%s", i ? ", " : "", targets[i]->name);
    }
    refuse(error, "'%s' is no target; the targets are: %s", operands[0], names->str);
    return NULL;
}

/* `wanted` is ARCH_COUNT if --arch was not given. */
static enum outcome replay(const struct fuzz_target *target, const char *text,
                           enum architecture wanted, GError **error)
{
    enum architecture arch = wanted;

    if (fuzz_case_arch(text, &arch) && wanted != ARCH_COUNT && arch != wanted) {
        refuse(error, "--replay: the case is for %s, but --arch says %s", arch_name(arch),
               arch_name(wanted));
        return OUTCOME_BAD_INPUT;
    }
    return fuzz_replay(target, text, stdout, error);
}

static enum outcome run(const struct fuzz_target *target, struct fuzz_options options,
                        GError **error)
{
    const enum architecture wanted = options.arch;
    enum outcome outcome = OUTCOME_OK;

    options.interrupted = cli_catch_interrupts();
    for (options.arch = 0; options.arch < ARCH_COUNT && outcome == OUTCOME_OK; options.arch++) {
        if (wanted == ARCH_COUNT || wanted == options.arch) {
            outcome = fuzz_run(target, &options, error);
        }
    }
    return outcome;
}

enum outcome command_fuzz(const struct command *command, int argc, const char **argv,
                          GError **error)
{
    g_auto(GStrv) archs = NULL;
    g_auto(GStrv) seeds = NULL;
    g_auto(GStrv) counts = NULL;
    g_auto(GStrv) replays = NULL;
    int lists_forms = 0;
    struct poptOption table[] = {
        {"arch", 0, POPT_ARG_ARGV, &archs, 0, "x86 or x64 (default: both)", "NAME"},
        {"seed", 0, POPT_ARG_ARGV, &seeds, 0, "chooses the cases (default: 0)", "N"},
        {"cases", 0, POPT_ARG_ARGV, &counts, 0, "how many, for each architecture", "N"},
        {"forms", 0, POPT_ARG_NONE, &lists_forms, 0, "list every form in the summary", NULL},
        {"replay", 0, POPT_ARG_ARGV, &replays, 0, "check and print one case", "CASE"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) operands = cli_parse(command, argc, argv, table, error);
    const struct fuzz_target *target = operands ? find_target(operands, error) : NULL;
    struct fuzz_options options = {
        .arch = ARCH_COUNT,
        .cases = target ? target->default_cases : 0,
        .lists_forms = lists_forms,
        .out = stdout,
        .progress = stderr,
    };

    if (!target || !cli_arch(archs, &options.arch, error) ||
        !cli_number("seed", seeds, 0, UINT64_MAX, &options.seed, error) ||
        !cli_number("cases", counts, 1, UINT64_MAX, &options.cases, error)) {
        return OUTCOME_BAD_INPUT;
    }
    if (replays && (replays[1] || seeds || counts || lists_forms)) {
        refuse(error, "--replay takes one case, and goes with none of --seed, --cases and --forms");
        return OUTCOME_BAD_INPUT;
    }
    return replays ? replay(target, replays[0], options.arch, error) : run(target, options, error);
}
