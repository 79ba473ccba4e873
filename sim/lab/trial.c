#include "sim/lab/trial.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib-unix.h>

#include "sim/scenario/read.h"
#include "sim/scenario/run.h"

enum {
    TICK_MILLISECONDS = 100
};

struct child {
    size_t index;
    pid_t pid;
    int pipe; /* It ends with the report. */
};

struct pool {
    const struct trials *trials;
    GArray *children;
    json_t **reports; /* by index, until their turn has come */
    size_t started;
    size_t finished;
};

static json_t *try_draft(const struct trials *trials, size_t index)
{
    const struct study *study = trials->study;
    GBytes *text = draft_write(trials->make_draft(trials->context, index));
    GError *error = NULL;
    const struct scenario *scenario = scenario_read_text(study->path, text, &error);
    struct run *run = scenario ? run_prepare(scenario, study->guest_folder, &error) : NULL;
    json_t *report = run && run_execute(run, NULL, stdout, trials->interrupted, &error)
                         ? run_report(run)
                         : json_pack("{ss so}", "outcome", "bad-input", "cause",
                                     json_string(text_printable(error->message)));

    g_clear_pointer(&run, run_free); /* It ends QEMU. The rest goes with the process. */
    return report;
}

/* A post-mortem's stacks are long, and nobody reads them. */
static bool send_report(json_t *report, int pipe)
{
    json_object_del(report, "stacks");
    json_object_del(report, "faults");
    return json_dumpfd(report, pipe, JSON_COMPACT) == 0;
}

static _Noreturn void serve(const struct trials *trials, size_t index, int pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    _exit(!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr) ||
          !send_report(try_draft(trials, index), pipe));
}

static bool start(struct pool *pool, GError **error)
{
    int ends[2];

    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error)) {
        return false;
    }
    fflush(NULL);
    const struct child child = {pool->started, fork(), ends[0]};

    if (child.pid == 0) {
        serve(pool->trials, child.index, ends[1]);
    }
    if (child.pid < 0) {
        refuse_errno(error, "a process for a run", "cannot create");
        close(ends[0]);
    } else {
        g_array_append_val(pool->children, child);
        pool->started++;
    }
    close(ends[1]);
    return child.pid > 0;
}

/* The child has begun to write, so this takes no time. */
static json_t *collect(const struct child *child)
{
    json_t *report = json_loadfd(child->pipe, 0, NULL);
    int status = 0;

    close(child->pipe);
    waitpid(child->pid, &status, 0);
    if (report) {
        return report;
    }
    return json_pack("{ss so}", "outcome", "aborted", "cause",
                     WIFSIGNALED(status)
                         ? json_sprintf("ntsim was ended by the signal %d.", WTERMSIG(status))
                         : json_sprintf("ntsim exited with status %d.", WEXITSTATUS(status)));
}

static void attend(struct pool *pool, bool is_stopping)
{
    GArray *children = pool->children;
    g_autofree struct pollfd *pipes = g_new(struct pollfd, children->len);

    for (size_t i = 0; i < children->len; i++) {
        const struct child *child = &g_array_index(children, struct child, i);

        pipes[i] = (struct pollfd){.fd = child->pipe, .events = POLLIN};
        if (is_stopping) {
            kill(child->pid, SIGTERM);
        }
    }
    poll(pipes, children->len, TICK_MILLISECONDS);
    for (unsigned i = children->len; i-- > 0;) {
        const struct child *child = &g_array_index(children, struct child, i);

        if (pipes[i].revents != 0) {
            pool->reports[child->index] = collect(child);
            g_array_remove_index(children, i);
        }
    }
}

static void deliver(struct pool *pool)
{
    const struct trials *trials = pool->trials;

    for (; pool->finished < pool->started && pool->reports[pool->finished]; pool->finished++) {
        trials->finish(trials->context, pool->finished, pool->reports[pool->finished]);
        g_clear_pointer(&pool->reports[pool->finished], json_decref);
    }
}

bool trials_run(const struct trials *trials, GError **error)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(struct child));
    g_autofree json_t **reports = g_new0(json_t *, trials->count);
    struct pool pool = {.trials = trials, .children = children, .reports = reports};
    bool is_sound = true;

    signal(SIGCHLD, SIG_DFL); /* If it were ignored, exit statuses would be lost. */
    for (;;) {
        const bool is_stopping = !is_sound || *trials->interrupted;

        if (!is_stopping) {
            deliver(&pool);
        }
        if (!is_stopping && pool.started < trials->count && children->len < trials->jobs) {
            is_sound = start(&pool, error);
        } else if (children->len != 0) {
            attend(&pool, is_stopping);
        } else {
            break;
        }
    }
    for (size_t i = pool.finished; i < pool.started; i++) {
        json_decref(reports[i]);
    }
    return is_sound;
}
