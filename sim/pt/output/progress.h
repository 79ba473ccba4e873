/* How far a long decode has come, on standard error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_progress {
    bool is_wanted;
    bool is_on_terminal; /* There it rewrites one line. Elsewhere it adds lines, less often. */
    bool is_showing;
    int64_t due;
};

/* Unless it is `forced`, it shows only on a terminal, and not in the first second. */
struct pt_progress pt_progress_start(bool is_forced);

/* `total` is 0 if it is not known. Then `done` counts bytes. */
void pt_progress_show(struct pt_progress *progress, uint64_t done, uint64_t total);

void pt_progress_end(struct pt_progress *progress);
