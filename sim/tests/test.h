/* What the host's tests share. */
#pragma once

#include <glib.h>
#include <string.h>

#include "cores/tests/test.h"

/* A path in the build folder, or in the source tree. */
#define BUILT(path)  NTSIM_BUILD_DIR "/" path
#define SOURCE(path) NTSIM_SOURCE_DIR "/" path

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!(text) || !strstr(text, part)) {                                                      \
            fail_msg("no \"%s\" in: %s", part, text);                                              \
        }                                                                                          \
    } while (0)
