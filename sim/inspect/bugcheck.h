/* What a bugcheck's code and parameters mean. */
#pragma once

#include <glib.h>

#include "sim/inspect/guest.h"

enum {
    BUGCHECK_UNEXPECTED_TRAP = 0x7f,
    BUGCHECK_MANUAL_CRASH = 0xe2,
    BUGCHECK_LIVE_DUMP = 0x161,
};

/* What the stack tells. */
struct suspects {
    const char *culprit; /* such as "demo!Unload+0x12", or "a driver" */
    const char *callee;  /* the function that it was calling, or NULL */
    bool has_faulted;
};

/*
 * Appends who did what, such as "demo!Unload+0x12 freed the pool block at 0x... twice". Returns
 * false, and appends nothing, if the bugcheck's meaning is not known.
 */
bool bugcheck_explain(GString *text, const struct guest *guest,
                      const struct notice_stopped *bugcheck, const struct suspects *suspects);
