/* Writing a stopped machine as a Windows full kernel dump. */
#pragma once

#include "sim/inspect/postmortem.h"

/* `postmortem` is NULL if the machine has neither died nor hung. The file is sparse. */
bool dump_write(const char *path, const struct evidence *evidence,
                const struct postmortem *postmortem, GError **error);

/* The machine is running, and its kernel holds every CPU still. */
bool dump_write_live(const char *path, const struct system *system, const struct machine *machine,
                     const struct notice_live_dump *notice, GError **error);
