#include "sim/tests/scratch.h"

#include <sys/wait.h>
#include <unistd.h>

#include "sim/tests/test.h"

static char *folder;

int scratch_enter(void **state)
{
    folder = g_dir_make_tmp("ntsim-test-XXXXXX", NULL);
    return folder ? chdir(folder) : -1;
}

int scratch_leave(void **state)
{
    const int status = chdir("/") == 0 ? RUN("rm", "-r", folder)->status : -1;

    g_free(folder);
    return status;
}

GBytes *scratch_read(const char *path)
{
    char *data;
    size_t size;

    assert_true(g_file_get_contents(path, &data, &size, NULL));
    return g_bytes_new_take(data, size);
}

void scratch_write(const char *path, const void *data, size_t size)
{
    unlink(path); /* Replacing a file would wait for the disk. */
    assert_true(g_file_set_contents(path, data, (gssize)size, NULL));
}

void scratch_copy(const char *from, const char *to)
{
    g_autoptr(GBytes) bytes = scratch_read(from);
    scratch_write(to, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

const struct output *run_program(const char *const *arguments)
{
    static struct output output;
    g_autoptr(GError) error = NULL;
    int status;

    g_clear_pointer(&output.out, g_free);
    g_clear_pointer(&output.err, g_free);
    if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output.out,
                      &output.err, &status, &error)) {
        fail_msg("%s; ci/setup.sh --dev installs what the tests need", error->message);
    }
    output.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return &output;
}
