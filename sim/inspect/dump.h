/* Writing a stopped machine as a Windows full kernel dump. */
#pragma once

#include "sim/inspect/postmortem.h"

/* `postmortem` is NULL if the machine has neither died nor hung. The file is sparse. */
bool dump_write(const char *path, const struct evidence *evidence,
                const struct postmortem *postmortem, GError **error);
