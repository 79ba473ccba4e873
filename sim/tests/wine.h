/* Running Wine without a display, in a prefix that lasts for one script. */
#pragma once

#include "sim/tests/scratch.h"

/* Runs a shell script that calls `wine`. Without Wine, the test fails. */
static inline const struct output *run_with_wine(const char *script)
{
    g_autofree char *whole = g_strconcat("export WINEPREFIX=$PWD/prefix WINEDEBUG=-all,+debugstr\n"
                                         "export WINEDLLOVERRIDES=mscoree,mshtml,winedbg.exe=\n"
                                         "unset DISPLAY WAYLAND_DISPLAY\n"
                                         "trap 'wineserver -k; wineserver -w; rm -rf prefix' EXIT\n"
                                         "wine() { timeout 240 wine \"$@\"; }\n",
                                         script, NULL);

    RUN("wine", "--version");
    return RUN("sh", "-c", whole);
}
