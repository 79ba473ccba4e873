#include "vmtests/vm/wine.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cores/control/notice_text.h"
#include "sim/base/child.h"
#include "vmtests/guest/layout.h"
#include "vmtests/vm/tool.h"

enum {
    POLL_MILLISECONDS = 50,
    LONGEST_LINE = 65536,
};

struct wine {
    struct machine machine;
    void (*on_print)(void *context, const char *text, size_t size);
    void *context;
    uint64_t max_seconds;
    char *folder;
    char *prefix_setting;
    GPid pid;
    int output;
    GTimer *timer;
    GRegex *header;
    GString *pending;
    char *last_remark; /* Until the controller has begun, the output is Wine's own. */
    bool has_begun;
};

/* Only the first line of a print has a header. */
static void on_line(struct wine *wine, const char *line, size_t size)
{
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;

    if (g_regex_match_full(wine->header, line, (gssize)size, 0, 0, &match, NULL)) {
        g_match_info_fetch_pos(match, 0, NULL, &start);
    }
    wine->has_begun |= g_str_has_prefix(line + start, NOTICE_MARK);
    if (wine->has_begun) {
        wine->on_print(wine->context, line + start, size - (size_t)start);
    } else {
        g_free(wine->last_remark);
        wine->last_remark = g_strndup(line, size - 1);
    }
}

static bool take_output(struct wine *wine)
{
    char bytes[LONGEST_LINE];
    const ssize_t size = poll(&(struct pollfd){wine->output, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0
                             ? read(wine->output, bytes, sizeof(bytes))
                             : 0;

    g_string_append_len(wine->pending, bytes, MAX(size, 0));
    for (const char *end; (end = memchr(wine->pending->str, '\n', wine->pending->len)) != NULL;) {
        on_line(wine, wine->pending->str, (size_t)(end + 1 - wine->pending->str));
        g_string_erase(wine->pending, 0, end + 1 - wine->pending->str);
    }
    return size > 0;
}

static enum machine_status run(struct machine *machine, GError **error)
{
    struct wine *wine = (struct wine *)machine;

    if (!take_output(wine) && wine->pid == 0) {
        set_error(error, "the controller ended early under Wine, which said: %s",
                  wine->last_remark ?: "nothing");
        return MACHINE_BROKEN;
    }
    if (wine->pid != 0 && waitpid(wine->pid, NULL, WNOHANG) == wine->pid) {
        wine->pid = 0;
    }
    return g_timer_elapsed(wine->timer, NULL) >= (double)wine->max_seconds ? MACHINE_OUT_OF_TIME
                                                                           : MACHINE_RUNNING;
}

static bool stop(struct machine *machine, struct machine_state *state, GError **error)
{
    state->memory = ram_as_memory(&machine->ram);
    return true;
}

static void destroy(struct machine *machine)
{
    struct wine *wine = (struct wine *)machine;

    child_end(wine->pid);
    close(wine->output);
    g_free(TOOL(NULL, "env", wine->prefix_setting, "wineserver", "-k"));
    g_free(TOOL(NULL, "env", wine->prefix_setting, "wineserver", "-w"));
    tool_remove_folder(wine->folder);
    g_free(wine->prefix_setting);
    g_free(wine->last_remark);
    g_timer_destroy(wine->timer);
    g_regex_unref(wine->header);
    g_string_free(wine->pending, TRUE);
    g_free(wine);
}

struct machine *wine_create(const struct machine_config *config, char *folder, GError **error)
{
    static const struct machine_operations operations = {
        .run = run, .stop = stop, .destroy = destroy};
    struct wine *wine = g_new0(struct wine, 1);

    wine->machine = (struct machine){.operations = &operations, .cpu_count = 1};
    wine->on_print = config->on_print;
    wine->context = config->context;
    wine->max_seconds = config->max_seconds;
    wine->folder = folder;
    wine->prefix_setting = g_strconcat("WINEPREFIX=", folder, "/prefix", NULL);
    wine->output = -1;
    wine->timer = g_timer_new();
    wine->header =
        g_regex_new("^[0-9a-f]+:\\w+:debugstr:\\S+ [^ ]*[0-9a-f]: ", G_REGEX_RAW, 0, NULL);
    wine->pending = g_string_new(NULL);

    const char *const arguments[] = {"env",
                                     "--unset=DISPLAY",
                                     "--unset=WAYLAND_DISPLAY",
                                     wine->prefix_setting,
                                     "WINEDEBUG=-all,+debugstr",
                                     "WINEDLLOVERRIDES=mscoree,mshtml,winedbg.exe=",
                                     "wine",
                                     (PAYLOAD_FOLDER "/" PAYLOAD_CONTROLLER),
                                     "perform",
                                     NULL};

    if (!g_spawn_async_with_pipes(
            folder, (char **)arguments, NULL,
            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
            child_set_up, NULL, &wine->pid, NULL, NULL, &wine->output, error)) {
        destroy(&wine->machine);
        return NULL;
    }
    return &wine->machine;
}
