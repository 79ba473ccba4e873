#include "sim/base/terminal.h"

#include <glib.h>
#include <unistd.h>

/* A file that the user has named gets the same bytes wherever it leads, even to a terminal. */
bool terminal_takes_escapes(FILE *stream)
{
    return (stream == stdout || stream == stderr) && isatty(fileno(stream)) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const struct palette *terminal_palette(FILE *stream)
{
    static const struct palette plain = {"", "", "", "", ""};
    static const struct palette coloured = {
        .good = "\033[32m",
        .bad = "\033[1;31m",
        .notable = "\033[33m",
        .faint = "\033[2m",
        .end = "\033[0m",
    };
    const char *no_colour = g_getenv("NO_COLOR");

    return terminal_takes_escapes(stream) && (!no_colour || *no_colour == '\0') ? &coloured
                                                                                : &plain;
}
