#include "sim/base/pool.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib-unix.h>

enum {
    TICK_MILLISECONDS = 100,
    READ_SIZE = 1 << 15,
};

struct child {
    size_t index;
    pid_t pid;
    int pipe;
};

static bool start(const struct pool *pool, GArray *children, size_t index, GError **error)
{
    int ends[2];

    if (pool->prepare && !pool->prepare(pool->context, index)) {
        return true;
    }
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error)) {
        return false;
    }
    fflush(NULL);
    const struct child child = {index, fork(), ends[0]};

    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(pool->work(pool->context, index, ends[1]));
    }
    if (child.pid < 0) {
        refuse_errno(error, "a process for a run", "cannot create");
        close(ends[0]);
    } else {
        g_array_append_val(children, child);
    }
    close(ends[1]);
    return child.pid > 0;
}

/* Returns false once the child has ended. */
static bool listen_to(const struct pool *pool, const struct child *child)
{
    char buffer[READ_SIZE];
    const ssize_t size = read(child->pipe, buffer, sizeof(buffer));
    int status = 0;

    if (size > 0) {
        pool->receive(pool->context, child->index, buffer, (size_t)size);
        return true;
    }
    close(child->pipe);
    waitpid(child->pid, &status, 0);
    pool->finish(pool->context, child->index, status);
    return false;
}

static void attend(const struct pool *pool, GArray *children, bool is_stopping)
{
    g_autofree struct pollfd *pipes = g_new(struct pollfd, children->len);

    for (size_t i = 0; i < children->len; i++) {
        const struct child *child = &g_array_index(children, struct child, i);

        pipes[i] = (struct pollfd){.fd = child->pipe, .events = POLLIN};
        if (is_stopping) {
            kill(child->pid, SIGTERM);
        }
    }
    if (pool->tick) {
        pool->tick(pool->context, g_array_index(children, struct child, 0).index);
    }
    poll(pipes, children->len, TICK_MILLISECONDS);
    for (unsigned i = children->len; i-- > 0;) {
        if (pipes[i].revents != 0 && !listen_to(pool, &g_array_index(children, struct child, i))) {
            g_array_remove_index(children, i);
        }
    }
}

bool pool_run(const struct pool *pool, GError **error)
{
    g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(struct child));
    bool is_sound = true;

    signal(SIGCHLD, SIG_DFL); /* If it were ignored, exit statuses would be lost. */
    for (size_t next = 0;;) {
        const bool is_stopping = !is_sound || *pool->interrupted;

        if (!is_stopping && next < pool->count && children->len < pool->jobs) {
            is_sound = start(pool, children, next++, error);
        } else if (children->len != 0) {
            attend(pool, children, is_stopping);
        } else {
            return is_sound;
        }
    }
}

char *pool_describe_end(int wait_status)
{
    return WIFSIGNALED(wait_status)
               ? g_strdup_printf("ntsim was ended by the signal %d.", WTERMSIG(wait_status))
               : g_strdup_printf("ntsim exited with status %d.", WEXITSTATUS(wait_status));
}
