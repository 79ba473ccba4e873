/* Running tests in child processes. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/base/pool.h"
#include "sim/base/text.h"
#include "sim/cli/suite/suite.h"

enum {
    /* Of a long output, the start and the end are kept. */
    KEPT_AT_START = 16 << 10,
    KEPT_AT_END = 48 << 10,
};

struct child {
    struct test *test;
    int report;
    int64_t start;
    GString *output; /* its standard output and error */
    uint64_t left_out;
};

struct execution {
    const GPtrArray *tests;
    const struct progress *progress;
    const volatile sig_atomic_t *interrupted;
    struct child *children; /* for each test */
};

static bool prepare(void *context, size_t index)
{
    const struct execution *execution = context;
    struct test *test = execution->tests->pdata[index];

    if (test->verdict != VERDICT_NOT_RUN) {
        execution->progress->finished(execution->progress->context, test);
        return false;
    }
    execution->children[index] = (struct child){
        .test = test,
        .report = memfd_create("report", MFD_CLOEXEC),
        .start = g_get_monotonic_time(),
        .output = g_string_new(NULL),
    };
    return true;
}

static int become_ntsim(void *context, size_t index, int output)
{
    const struct child *child = &((struct execution *)context)->children[index];
    GStrvBuilder *builder = g_strv_builder_new();

    g_strv_builder_add(builder, program_invocation_name);
    g_strv_builder_addv(builder, (const char **)child->test->arguments);
    g_strv_builder_add(builder, g_strdup_printf("--report=/proc/self/fd/%d", dup(child->report)));
    if (freopen("/dev/null", "r", stdin) && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0) {
        execv("/proc/self/exe", g_strv_builder_end(builder));
    }
    warn("cannot start a run: %s", g_strerror(errno));
    return OUTCOME_BAD_INPUT;
}

static void receive(void *context, size_t index, const char *bytes, size_t size)
{
    struct child *child = &((struct execution *)context)->children[index];

    g_string_append_len(child->output, bytes, (gssize)size);
    if (child->output->len > KEPT_AT_START + KEPT_AT_END) {
        const size_t excess = child->output->len - (KEPT_AT_START + KEPT_AT_END);

        g_string_erase(child->output, KEPT_AT_START, (gssize)excess);
        child->left_out += excess;
    }
}

/* Every line of the result is printable, and ends in a newline. */
static char *tidy_output(const struct child *child)
{
    g_autofree char *gap = g_strdup_printf("\n[%" PRIu64 " bytes left out]\n", child->left_out);
    GString *text = g_string_new(NULL);

    if (child->left_out != 0) {
        g_string_insert(child->output, KEPT_AT_START, gap);
    }
    g_autofree char *valid = g_utf8_make_valid(child->output->str, (gssize)child->output->len);
    g_auto(GStrv) lines = g_strsplit(valid, "\n", -1);

    for (char **line = lines; *line && (**line != '\0' || line[1]); line++) {
        g_autofree char *printable = text_printable(g_strdelimit(g_strchomp(*line), "\t", ' '));

        g_string_append_printf(text, "%s\n", printable);
    }
    return g_string_free(text, FALSE);
}

/* Bad input leaves no report. Its message is the last line. */
static char *last_line(const char *output)
{
    g_autofree char *text = g_strchomp(g_strdup(output));
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;

    return g_strdup(line + (g_str_has_prefix(line, "ntsim: ") ? strlen("ntsim: ") : 0));
}

static void judge(const struct child *child, int wait_status)
{
    struct test *test = child->test;
    g_autoptr(json_t) report = json_loadfd(child->report, 0, NULL);
    const char *cause = json_string_value(json_object_get(report, "cause"));
    const char *step = json_string_value(json_object_get(report, "step"));
    const int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;

    if (status == OUTCOME_OK) {
        test->verdict = VERDICT_PASSED;
    } else if (status == OUTCOME_SKIPPED && cause) {
        test->verdict = VERDICT_SKIPPED;
        test->message = text_printable(cause);
    } else if (status == OUTCOME_BAD_INPUT) {
        test->verdict = VERDICT_BAD_INPUT;
        test->outcome = "bad-input";
        test->message = last_line(test->output);
    } else if (cause && status > 0) {
        g_autofree char *placed = g_strconcat(step ?: "", ": ", cause, NULL);

        test->verdict = VERDICT_FAILED;
        test->outcome = outcome_name((enum outcome)status);
        test->message = text_printable(step && status != OUTCOME_FAILED ? placed : cause);
    } else {
        test->verdict = VERDICT_FAILED;
        test->outcome = "aborted";
        test->message = pool_describe_end(wait_status);
    }
}

/* A test that an interrupt cut short has no verdict. */
static void finish(void *context, size_t index, int wait_status)
{
    const struct execution *execution = context;
    const struct child *child = &execution->children[index];
    struct test *test = child->test;

    if (!*execution->interrupted || wait_status == 0) {
        test->seconds = (double)(g_get_monotonic_time() - child->start) / G_USEC_PER_SEC;
        test->output = tidy_output(child);
        judge(child, wait_status);
        execution->progress->finished(execution->progress->context, test);
    }
    g_string_free(child->output, TRUE);
    close(child->report);
}

static void tick(void *context, size_t oldest)
{
    const struct execution *execution = context;

    execution->progress->tick(execution->progress->context, execution->tests->pdata[oldest]);
}

bool suite_execute(const GPtrArray *tests, unsigned jobs, const struct progress *progress,
                   const volatile sig_atomic_t *interrupted, GError **error)
{
    g_autofree struct child *children = g_new0(struct child, tests->len);
    struct execution execution = {tests, progress, interrupted, children};
    const struct pool pool = {tests->len, jobs,   interrupted, prepare,   become_ntsim,
                              receive,    finish, tick,        &execution};

    return pool_run(&pool, error);
}
