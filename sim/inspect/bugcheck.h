/* What a bugcheck's code and parameters mean. */
#pragma once

#include <glib.h>

#include "sim/inspect/system.h"

enum {
    BUGCHECK_UNEXPECTED_TRAP = 0x7f
};

/* Appends what the culprit did, such as "freed the pool block at 0x... twice". */
void bugcheck_explain(GString *text, const struct system *system,
                      const struct notice_stopped *bugcheck);
