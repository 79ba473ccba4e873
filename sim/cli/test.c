/* ntsim test */
#include <sys/ioctl.h>
#include <unistd.h>

#include "sim/base/probe_spec.h"
#include "sim/base/terminal.h"
#include "sim/base/text.h"
#include "sim/cli/suite/suite.h"
#include "vmtests/vm/snapshot.h"

enum {
    MAX_RECALLED = 10,
};

struct arguments {
    struct settings settings;
    char **paths;
    char **junit;
    char **jobs;
    char **shard;
    char **excluded;
    int takes_images;
    int is_verbose;
};

struct display {
    const GPtrArray *tests;
    bool is_verbose;
    bool is_live; /* It has a line that says how far the tests are. */
    size_t done;
    size_t failed;
};

static bool parse(const struct command *command, int argc, const char **argv,
                  struct arguments *arguments, GError **error)
{
    struct poptOption options[] = {
        {"junit", 0, POPT_ARG_ARGV, &arguments->junit, 0, "write the results as JUnit XML", "FILE"},
        {"jobs", 'j', POPT_ARG_ARGV, &arguments->jobs, 0,
         "tests to run at once (default: the host's cores)", "N"},
        {"shard", 0, POPT_ARG_ARGV, &arguments->shard, 0, "run only part I, from 1, of N", "I/N"},
        {"images", 0, POPT_ARG_NONE, &arguments->takes_images, 0,
         "also run each .sys and .exe in the folders by itself", NULL},
        {"exclude", 0, POPT_ARG_ARGV, &arguments->excluded, 0,
         "leave out files and folders with such a name or path; repeatable", "GLOB"},
        {"verbose", 'v', POPT_ARG_NONE, &arguments->is_verbose, 0,
         "show the output of tests that pass, too", NULL},
        {NULL, '\0', POPT_ARG_INCLUDE_TABLE, arguments->settings.options, 0, NULL, NULL},
        POPT_TABLEEND,
    };

    arguments->paths = cli_parse(command, argc, argv, options, error);
    return arguments->paths != NULL;
}

static bool parse_shard(const char *text, struct selection *selection, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text ?: "1/1", "/", -1);

    if (g_strv_length(parts) != 2 ||
        !text_to_number(parts[1], 1, UINT32_MAX, &selection->shard_count) ||
        !text_to_number(parts[0], 1, selection->shard_count, &selection->shard)) {
        return refuse(error, "--shard: '%s' is not I/N with I from 1 to N, such as 2/4", text);
    }
    selection->shard--;
    return true;
}

static void show_progress(void *context, const struct test *oldest)
{
    const struct display *display = context;
    struct winsize window = {0};

    if (!display->is_live) {
        return;
    }
    g_autofree char *line = g_strdup_printf("%zu of %u done, %zu failed; running %s", display->done,
                                            display->tests->len, display->failed, oldest->name);

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    if (window.ws_col != 0 && g_utf8_strlen(line, -1) >= window.ws_col) {
        *g_utf8_offset_to_pointer(line, window.ws_col - 1) = '\0';
    }
    printf(TERMINAL_ERASE_LINE "%s", line);
    fflush(stdout);
}

static void print_verdict(enum verdict verdict)
{
    const struct palette *palette = terminal_palette(stdout);
    const struct {
        const char *word;
        const char *colour;
    } looks[VERDICT_COUNT] = {
        [VERDICT_PASSED] = {"ok", palette->good},
        [VERDICT_FAILED] = {"FAIL", palette->bad},
        [VERDICT_BAD_INPUT] = {"ERROR", palette->bad},
        [VERDICT_SKIPPED] = {"skip", palette->notable},
    };

    printf("%s%-5s%s", looks[verdict].colour, looks[verdict].word, palette->end);
}

static void show_result(void *context, struct test *test)
{
    struct display *display = context;
    const bool went_wrong = test->outcome != NULL;

    display->done++;
    display->failed += went_wrong;
    fputs(display->is_live ? TERMINAL_ERASE_LINE : "", stdout);
    print_verdict(test->verdict);
    printf(" %s", test->name);
    if (test->output) {
        printf(" (%.2f s)", test->seconds);
    }
    printf("%s%s\n", test->message ? ": " : "", test->message ?: "");
    if (test->output && (test->verdict == VERDICT_FAILED || display->is_verbose)) {
        for (const char *line = test->output, *end; (end = strchr(line, '\n')); line = end + 1) {
            printf("    | %.*s\n", (int)(end - line), line);
        }
    }
    if (went_wrong) {
        g_autofree char *replay = cli_shell_command(test->arguments);
        printf("    Replay: %s\n", replay);
    } else {
        g_clear_pointer(&test->output, g_free);
    }
    fflush(stdout);
}

/* Once more at the end, where a long log is read first and cut last. */
static void recall_failures(const GPtrArray *tests)
{
    size_t count = 0;

    for (size_t i = 0; i < tests->len; i++) {
        const struct test *test = tests->pdata[i];

        if (test->outcome && count++ < MAX_RECALLED) {
            printf("%s  %s: %s\n", count == 1 ? "Failures:\n" : "", test->name, test->message);
        }
    }
    if (count > MAX_RECALLED) {
        printf("  and %zu more\n", count - MAX_RECALLED);
    }
}

static enum outcome summarize(const GPtrArray *tests, double seconds, bool was_interrupted)
{
    size_t counts[VERDICT_COUNT];

    recall_failures(tests);
    suite_count(tests, counts);
    printf("%zu passed, %zu failed", counts[VERDICT_PASSED], counts[VERDICT_FAILED]);
    if (counts[VERDICT_BAD_INPUT] != 0) {
        printf(", %zu with bad input", counts[VERDICT_BAD_INPUT]);
    }
    if (counts[VERDICT_SKIPPED] != 0) {
        printf(", %zu skipped", counts[VERDICT_SKIPPED]);
    }
    if (was_interrupted) {
        printf(", %zu interrupted", counts[VERDICT_NOT_RUN]);
    }
    printf(" in %.2f s\n", seconds);
    if (was_interrupted) {
        return OUTCOME_INTERRUPTED;
    }
    if (counts[VERDICT_BAD_INPUT] != 0) {
        return OUTCOME_BAD_INPUT;
    }
    return counts[VERDICT_FAILED] != 0 ? OUTCOME_FAILED : OUTCOME_OK;
}

static bool reserve_junit(const char *junit, const GPtrArray *tests, GError **error)
{
    for (size_t i = 0; i < tests->len; i++) {
        const struct test *test = tests->pdata[i];

        if (!cli_check_output(junit, (const char *[]){test->path, NULL}, error)) {
            return false;
        }
    }
    return cli_reserve_output(junit, error);
}

static enum outcome run_tests(const struct arguments *arguments, const GPtrArray *tests,
                              unsigned jobs, GError **error)
{
    const char *junit = cli_last(arguments->junit);
    struct display display = {
        .tests = tests,
        .is_verbose = arguments->is_verbose,
        .is_live = terminal_takes_escapes(stdout),
    };
    g_autoptr(GTimer) timer = g_timer_new();

    if (!reserve_junit(junit, tests, error)) {
        return OUTCOME_BAD_INPUT;
    }
    const volatile sig_atomic_t *interrupted = cli_catch_interrupts();

    if (!suite_execute(tests, jobs, &(struct progress){show_result, show_progress, &display},
                       interrupted, error)) {
        return OUTCOME_BAD_INPUT;
    }
    fputs(display.is_live ? TERMINAL_ERASE_LINE : "", stdout);

    const double seconds = g_timer_elapsed(timer, NULL);
    const enum outcome outcome = summarize(tests, seconds, *interrupted);
    return !junit || suite_write_junit(tests, seconds, junit, error) ? outcome : OUTCOME_BAD_INPUT;
}

/* An image that does not get ready then fails once, and not in each test. */
static bool prepare_image(const struct arguments *arguments, const struct scenario *overrides,
                          GError **error)
{
    if (overrides->machine != MACHINE_VM) {
        return true;
    }
    g_autoptr(vm_t) vm = vm_open(&overrides->vm, error);

    if (!vm ||
        !cli_check_output(cli_last(arguments->junit), (const char *const *)vm->files, error)) {
        return false;
    }
    g_autoptr(vm_snapshot_t) snapshot =
        vm_snapshot_obtain(vm, overrides->cpu_count, cli_catch_interrupts(), error);

    return snapshot != NULL;
}

static enum outcome collect_and_run(const struct arguments *arguments, struct scenario *overrides,
                                    GError **error)
{
    struct selection selection = {
        .settings = &arguments->settings,
        .overrides = overrides,
        .takes_images = arguments->takes_images,
        .excluded = arguments->excluded,
    };
    unsigned jobs = 0;
    g_autoptr(GPtrArray) specs =
        probe_spec_parse_all((const char *const *)arguments->settings.values[SETTING_PROBE], error);

    if (!specs || !settings_apply(&arguments->settings, overrides, error) ||
        !settings_choose_arch(&arguments->settings, &selection.arch, error) ||
        !cli_jobs(arguments->jobs, &jobs, error) ||
        !parse_shard(cli_last(arguments->shard), &selection, error)) {
        return OUTCOME_BAD_INPUT;
    }
    g_autoptr(GPtrArray) tests = suite_collect(arguments->paths, &selection, error);
    return tests && prepare_image(arguments, overrides, error)
               ? run_tests(arguments, tests, jobs, error)
               : OUTCOME_BAD_INPUT;
}

enum outcome command_test(const struct command *command, int argc, const char **argv,
                          GError **error)
{
    struct arguments arguments = {0};
    struct scenario *overrides = scenario_new();
    enum outcome outcome = OUTCOME_BAD_INPUT;

    settings_init(&arguments.settings);
    if (parse(command, argc, argv, &arguments, error)) {
        outcome = collect_and_run(&arguments, overrides, error);
    }
    scenario_free(overrides);
    settings_clear(&arguments.settings);
    g_strfreev(arguments.paths);
    g_strfreev(arguments.junit);
    g_strfreev(arguments.jobs);
    g_strfreev(arguments.shard);
    g_strfreev(arguments.excluded);
    return outcome;
}
