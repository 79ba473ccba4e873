#include "cores/ports/win32/controller/controller.h"

static const struct verb {
    const wchar_t *name;
    command *run;
    size_t operand_count;
    bool needs_probes;
    bool needs_output;
    const wchar_t *usage;
} verbs[] = {
    {L"run", command_run, 0, true, true, L"--probe SPEC... -o TRACE -- PROGRAM [ARGUMENT...]"},
    {L"attach", command_attach, 1, true, true, L"PID --probe SPEC... -o TRACE [--milliseconds N]"},
    {L"install", command_install, 0, false, false, L""},
    {L"start", command_start, 0, true, true,
     L"--probe SPEC... -o TRACE [--name-key HEX]\n"
     L"        [--kernel-pdb FILE | --switch-signature HEX] [--next-thread N]"},
    {L"mark", command_mark, 1, false, false, L"TEXT"},
    {L"flush", command_flush, 0, false, false, L""},
    {L"stop", command_stop, 0, false, false, L""},
    {L"snapshot", command_snapshot, 1, false, true, L"VOLUME -o FILE"},
    {L"install-service", command_install_service, 0, true, true,
     L"--probe SPEC... -o FOLDER [--rotate-mb N] [--rotate-seconds N]\n"
     L"        [--volume VOLUME...] [--idle-seconds N] [--idle-percent N], and as for start"},
    {L"service", command_service, 1, true, true, NULL},
    {L"uninstall", command_uninstall, 0, false, false, L""},
};

static int dispatch(void)
{
    struct options *options = allocate(sizeof(*options));
    const wchar_t *name = parse_options(options);

    if (!name) {
        return EXIT_BAD_INPUT;
    }
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (wcscmp(name, verb->name) != 0) {
            continue;
        }
        if (options->operand_count == verb->operand_count &&
            (options->spec_count != 0) == verb->needs_probes &&
            (options->output != NULL) == verb->needs_output &&
            (options->program != NULL) == (verb->run == command_run)) {
            return verb->run(options);
        }
        warn(L"usage: ntsimctl %ls %ls", verb->name, verb->usage ?: L"");
        return EXIT_BAD_INPUT;
    }
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (verb->usage) {
            warn(L"usage: ntsimctl %ls %ls", verb->name, verb->usage);
        }
    }
    return wcscmp(name, L"--help") == 0 ? 0 : EXIT_BAD_INPUT;
}

void start(void);

void start(void)
{
    ExitProcess((UINT)dispatch());
}
