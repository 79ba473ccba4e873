/* Running tests in child processes. */
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib-unix.h>

#include "sim/base/text.h"
#include "sim/cli/suite/suite.h"

enum {
    /* Of a long output, the start and the end are kept. */
    KEPT_AT_START = 16 << 10,
    KEPT_AT_END = 48 << 10,
    REPORT_DESCRIPTOR = 3,
    TICK_MILLISECONDS = 100,
};

struct child {
    struct test *test;
    GPid pid;
    int pipe; /* its standard output and error */
    int report;
    int64_t start;
    GString *output;
    uint64_t left_out;
};

static void end_with_parent(void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool spawn(struct child *child, int output, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    g_autofree char *report = g_strdup_printf("--report=/proc/self/fd/%d", REPORT_DESCRIPTOR);

    if (!program) {
        return false;
    }
    g_strv_builder_add_many(builder, program, program_invocation_name, NULL);
    g_strv_builder_addv(builder, (const char **)child->test->arguments);
    g_strv_builder_add(builder, report);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)arguments, NULL,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, end_with_parent, NULL, -1, output,
        output, &child->report, &(int){REPORT_DESCRIPTOR}, 1, &child->pid, NULL, NULL, NULL, error);
}

static bool start(struct child *child, struct test *test, GError **error)
{
    int ends[2];

    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error)) {
        return false;
    }
    *child = (struct child){
        .test = test,
        .pipe = ends[0],
        .report = memfd_create("report", MFD_CLOEXEC),
        .start = g_get_monotonic_time(),
    };
    const bool started = child->report >= 0 ? spawn(child, ends[1], error)
                                            : refuse_errno(error, "its report", "cannot create");

    close(ends[1]);
    if (!started) {
        close(child->report);
        close(child->pipe);
        return false;
    }
    child->output = g_string_new(NULL);
    return true;
}

/* False at the end of the output. */
static bool take_output(struct child *child)
{
    char buffer[KEPT_AT_END];
    const ssize_t size = read(child->pipe, buffer, sizeof(buffer));

    if (size <= 0) {
        return false;
    }
    g_string_append_len(child->output, buffer, size);
    if (child->output->len > KEPT_AT_START + KEPT_AT_END) {
        const size_t excess = child->output->len - (KEPT_AT_START + KEPT_AT_END);

        g_string_erase(child->output, KEPT_AT_START, (gssize)excess);
        child->left_out += excess;
    }
    return true;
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
        test->message =
            status < 0 ? g_strdup_printf("ntsim was ended by the signal %d.", WTERMSIG(wait_status))
                       : g_strdup_printf("ntsim exited with status %d.", status);
    }
}

/* A test that an interrupt cut short has no verdict. */
static void finish(struct child *child, const struct progress *progress, bool is_interrupted)
{
    struct test *test = child->test;
    int status = 0;

    waitpid(child->pid, &status, 0);
    if (!is_interrupted || status == 0) {
        test->seconds = (double)(g_get_monotonic_time() - child->start) / G_USEC_PER_SEC;
        test->output = tidy_output(child);
        judge(child, status);
        progress->finished(progress->context, test);
    }
    g_string_free(child->output, TRUE);
    close(child->report);
    close(child->pipe);
}

static void launch(GArray *children, struct test *test, const struct progress *progress)
{
    g_autoptr(GError) error = NULL;
    struct child child;

    if (test->verdict == VERDICT_NOT_RUN && start(&child, test, &error)) {
        g_array_append_val(children, child);
        return;
    }
    if (error) {
        test->verdict = VERDICT_FAILED;
        test->outcome = "aborted";
        test->message = text_printable(error->message);
    }
    progress->finished(progress->context, test);
}

static void attend(GArray *children, const struct progress *progress,
                   const volatile sig_atomic_t *interrupted)
{
    g_autofree struct pollfd *pipes = g_new(struct pollfd, children->len);

    for (size_t i = 0; i < children->len; i++) {
        const struct child *child = &g_array_index(children, struct child, i);

        pipes[i] = (struct pollfd){.fd = child->pipe, .events = POLLIN};
        if (*interrupted) {
            kill(child->pid, SIGTERM);
        }
    }
    progress->tick(progress->context, g_array_index(children, struct child, 0).test);
    poll(pipes, children->len, TICK_MILLISECONDS);
    for (unsigned i = children->len; i-- > 0;) {
        struct child *child = &g_array_index(children, struct child, i);

        if (pipes[i].revents != 0 && !take_output(child)) {
            finish(child, progress, *interrupted);
            g_array_remove_index(children, i);
        }
    }
}

void suite_execute(const GPtrArray *tests, unsigned jobs, const struct progress *progress,
                   const volatile sig_atomic_t *interrupted)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(struct child));
    size_t next = 0;

    signal(SIGCHLD, SIG_DFL); /* If it were ignored, exit statuses would be lost. */
    for (;;) {
        if (!*interrupted && next < tests->len && children->len < jobs) {
            launch(children, tests->pdata[next++], progress);
        } else if (children->len != 0) {
            attend(children, progress, interrupted);
        } else {
            return;
        }
    }
}
