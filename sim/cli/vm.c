/* ntsim vm */
#include <inttypes.h>

#include "sim/cli/settings.h"
#include "sim/scenario/debugged.h"
#include "vmtests/qemu/hardware.h"

enum {
    DEFAULT_SECONDS = 600
};

struct boot {
    const struct vm *vm;
    const volatile sig_atomic_t *interrupted;
    uint64_t cpus;
    uint64_t seconds;
    GRegex *pattern; /* or NULL */
    GString *line;
    bool has_matched;

    struct machine *machine;
    struct kd_session *session;
    enum machine_status status;
};

/* A line is tried as it grows, since its newline may never come. */
static void on_print(void *context, const char *text, size_t size)
{
    struct boot *boot = context;
    g_autofree char *whole = g_strndup(text, size);
    g_auto(GStrv) pieces = g_strsplit(whole, "\n", -1);

    for (char **piece = pieces; *piece; piece++) {
        if (g_str_has_suffix(*piece, "\r")) {
            (*piece)[strlen(*piece) - 1] = '\0';
        }
        g_autofree char *printable = text_printable(g_strdelimit(*piece, "\t", ' '));

        printf("%s%s", printable, piece[1] ? "\n" : "");
        g_string_append(boot->line, printable);
        boot->has_matched |=
            boot->pattern && g_regex_match(boot->pattern, boot->line->str, 0, NULL);
        g_string_truncate(boot->line,
                          piece[1] || boot->line->len > KD_MAX_PAYLOAD ? 0 : boot->line->len);
    }
    fflush(stdout);
}

static void on_module(void *context, const struct kd_module *module, bool is_loaded)
{
    const struct boot *boot = context;
    const struct kd_version *version = &boot->session->version;

    if (is_loaded && boot->session->modules->len == 1) {
        warn("the kernel is build %u, for %s", version->build,
             kd_pointer_size(version) == sizeof(uint64_t) ? "x64" : "x86");
    }
    warn("%s %s at 0x%" PRIx64 ", 0x%x bytes", is_loaded ? "loaded" : "unloaded", module->name,
         module->base, module->size);
}

static bool watch(struct boot *boot, GError **error)
{
    const struct machine_config config = {.cpu_count = (unsigned)boot->cpus,
                                          .max_seconds = boot->seconds};

    boot->machine = vm_boot(boot->vm, config, error);
    if (!boot->machine) {
        return false;
    }
    warn("booting %s with %s", boot->vm->options.image, qemu_accelerator());
    boot->session = kd_session_new(boot->machine, (struct kd_watcher){on_print, on_module, boot});
    while (boot->status == MACHINE_RUNNING && !boot->has_matched && !boot->session->has_bugcheck &&
           !*boot->interrupted) {
        boot->status = boot->machine->operations->run(boot->machine, error);
        if (boot->status == MACHINE_BROKEN || !kd_session_poll(boot->session, error)) {
            return false;
        }
    }
    return true;
}

/* Without the kernel's image, there is only the outcome to tell. */
static bool tell_crash(const struct boot *boot, json_t *report, GError **error)
{
    static const struct recent_events none[MACHINE_MAX_CPUS];
    const struct notice_stopped notice = debugged_bugcheck(boot->session);
    struct machine_state state = {0};
    struct system system;

    if (!boot->machine->operations->stop(boot->machine, &state, error)) {
        return false;
    }
    system_init(&system);
    debugged_add_modules(&system, boot->session, &state,
                         boot->session->has_bugcheck ? notice.cpu % boot->machine->cpu_count
                                                     : boot->machine->last_cpu);
    if (system.modules->len != 0) {
        struct postmortem *postmortem = postmortem_create(
            &(struct evidence){&system, boot->machine, &state, boot->status,
                               boot->session->has_bugcheck ? &notice : NULL, "", none});

        cli_print_postmortem(postmortem);
        postmortem_add_to_report(postmortem, report);
        json_object_set_new(report, "cause", json_string(postmortem->cause));
        postmortem_free(postmortem);
    } else if (boot->session->has_bugcheck) {
        warn("Bugcheck 0x%x, in a kernel whose modules cannot be read.", notice.code);
    } else {
        warn("Triple fault at 0x%" PRIx64 ", before a kernel was heard from.",
             state.cpus[boot->machine->last_cpu].ip);
    }
    system_clear(&system);
    return true;
}

static enum outcome conclude(const struct boot *boot, json_t *report, GError **error)
{
    if (boot->has_matched || (boot->status == MACHINE_RESET && !boot->pattern)) {
        return OUTCOME_OK;
    }
    if (boot->session->has_bugcheck || boot->status == MACHINE_TRIPLE_FAULT) {
        const enum outcome outcome =
            boot->session->has_bugcheck ? OUTCOME_BUGCHECK : OUTCOME_TRIPLE_FAULT;

        return tell_crash(boot, report, error) ? outcome : OUTCOME_BAD_INPUT;
    }
    if (boot->status == MACHINE_RUNNING) {
        return OUTCOME_INTERRUPTED;
    }
    g_autofree char *diagnosis = kd_diagnose(&boot->session->client, &(struct kd_tally){0});
    g_autofree char *cause =
        boot->status == MACHINE_RESET
            ? g_strdup("The guest turned off or restarted, and no line had matched.")
            : g_strdup_printf("The limit of %" PRIu64 " second%s is up: %s.", boot->seconds,
                              plural(boot->seconds), diagnosis);

    warn_of_failure(cause);
    json_object_set_new(report, "cause", json_string(cause));
    return boot->status == MACHINE_RESET ? OUTCOME_FAILED : OUTCOME_HANG;
}

static enum outcome boot_and_report(struct boot *boot, const char *path, GError **error)
{
    g_autoptr(json_t) report =
        json_pack("{ss ss}", "machine", "vm", "accelerator", qemu_accelerator());
    const enum outcome outcome =
        watch(boot, error) ? conclude(boot, report, error) : OUTCOME_BAD_INPUT;

    json_object_set_new(report, "outcome", json_string(outcome_name(outcome)));
    g_clear_pointer(&boot->session, kd_session_free);
    if (boot->machine) {
        boot->machine->operations->destroy(boot->machine);
    }
    return outcome == OUTCOME_BAD_INPUT || !path || cli_write_report(report, path, error)
               ? outcome
               : OUTCOME_BAD_INPUT;
}

static bool compile_pattern(const char *text, GRegex **pattern, GError **error)
{
    *pattern = text ? g_regex_new(text, 0, 0, error) : NULL;
    g_prefix_error(error, "--until: ");
    return !text || *pattern;
}

static enum outcome command_boot(const struct command *command, int argc, const char **argv,
                                 GError **error)
{
    g_auto(GStrv) until = NULL;
    g_auto(GStrv) timeout = NULL;
    g_auto(GStrv) cpus = NULL;
    g_auto(GStrv) memory = NULL;
    g_auto(GStrv) firmware = NULL;
    g_auto(GStrv) report = NULL;
    struct poptOption options[] = {
        {"until", 0, POPT_ARG_ARGV, &until, 0, "end well at a line of debug output that matches",
         "REGEX"},
        {"timeout", 0, POPT_ARG_ARGV, &timeout, 0, "call it a hang after these (default 600)",
         "SECONDS"},
        {"cpus", 0, POPT_ARG_ARGV, &cpus, 0, "1 (default) to 16", "N"},
        {"memory", 0, POPT_ARG_ARGV, &memory, 0, "up to 3072 (default 2048)", "MIB"},
        {"firmware", 0, POPT_ARG_ARGV, &firmware, 0, "in place of the BIOS, such as OVMF.fd",
         "FILE"},
        {"report", 0, POPT_ARG_ARGV, &report, 0, "write the outcome as JSON", "FILE"},
        POPT_TABLEEND,
    };
    g_auto(GStrv) operands = cli_parse(command, argc, argv, options, error);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GRegex) pattern = NULL;
    struct vm_options machine = {.firmware = cli_last(firmware), .mebibytes = VM_DEFAULT_MEBIBYTES};
    struct boot boot = {.cpus = 1, .seconds = DEFAULT_SECONDS, .line = line};

    if (!operands ||
        !((g_strv_length(operands) == 2 && strcmp(operands[0], "boot") == 0) ||
          refuse(error, "it is `ntsim vm boot IMAGE`, or `ntsim vm test IMAGE PATH...`")) ||
        !cli_number("timeout", timeout, 1, UINT32_MAX, &boot.seconds, error) ||
        !cli_number("cpus", cpus, 1, MACHINE_MAX_CPUS, &boot.cpus, error) ||
        !cli_number("memory", memory, VM_FEWEST_MEBIBYTES, VM_MOST_MEBIBYTES, &machine.mebibytes,
                    error) ||
        !compile_pattern(cli_last(until), &pattern, error)) {
        return OUTCOME_BAD_INPUT;
    }
    machine.image = operands[1];
    g_autoptr(vm_t) vm = vm_open(&machine, error);

    if (!vm || !cli_check_output(cli_last(report), (const char *const *)vm->files, error) ||
        !cli_reserve_output(cli_last(report), error)) {
        return OUTCOME_BAD_INPUT;
    }
    boot.vm = vm;
    boot.interrupted = cli_catch_interrupts();
    boot.pattern = pattern;
    return boot_and_report(&boot, cli_last(report), error);
}

/* `vm test IMAGE` is `test --image IMAGE`. */
enum outcome command_vm(const struct command *command, int argc, const char **argv, GError **error)
{
    static const struct command test = {
        "vm test IMAGE", "PATH...", "Run scenarios in a Windows virtual machine",
        "ntsim vm test windows.qcow2 scenarios --junit results.xml", command_test};

    if (argc < 2 || strcmp(argv[1], "test") != 0) {
        return command_boot(command, argc, argv, error);
    }
    if (argc > 2 && argv[2][0] != '-') {
        argv[1] = "--image";
    } else if (argc > 2 && (strcmp(argv[2], "--help") == 0 || strcmp(argv[2], "-h") == 0)) {
        argv[1] = "--help";
    } else {
        set_error(error, "the image comes first, as in: %s", test.example);
        return OUTCOME_BAD_INPUT;
    }
    return command_test(&test, argc, argv, error);
}
