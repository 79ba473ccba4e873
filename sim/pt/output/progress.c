#include "sim/pt/output/progress.h"

#include <glib.h>

#include "sim/base/terminal.h"

enum {
    TERMINAL_PERIOD = G_USEC_PER_SEC / 10,
    LOG_PERIOD = 5 * G_USEC_PER_SEC,
};

struct pt_progress pt_progress_start(bool is_forced)
{
    const bool is_on_terminal = terminal_takes_escapes(stderr);

    return (struct pt_progress){
        .is_wanted = is_forced || is_on_terminal,
        .is_on_terminal = is_on_terminal,
        .due = is_forced ? 0 : g_get_monotonic_time() + G_USEC_PER_SEC,
    };
}

/* The cursor goes back to the line's start, so that any other message takes its place. */
void pt_progress_show(struct pt_progress *progress, uint64_t done, uint64_t total)
{
    if (!progress->is_wanted || g_get_monotonic_time() < progress->due) {
        return;
    }
    fprintf(stderr, "%sntsim: %.0f%s%s", progress->is_on_terminal ? TERMINAL_ERASE_LINE : "",
            total != 0 ? 100.0 * (double)done / (double)total : (double)done / 1e6,
            total != 0 ? "%" : " MB", progress->is_on_terminal ? "\r" : "\n");
    progress->is_showing = progress->is_on_terminal;
    progress->due =
        g_get_monotonic_time() + (progress->is_on_terminal ? TERMINAL_PERIOD : LOG_PERIOD);
}

void pt_progress_end(struct pt_progress *progress)
{
    if (progress->is_showing) {
        fputs(TERMINAL_ERASE_LINE, stderr);
        progress->is_showing = false;
    }
}
