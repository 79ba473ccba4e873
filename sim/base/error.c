#include "sim/base/error.h"

#include <errno.h>
#include <stdio.h>

#include "sim/base/terminal.h"
#include "sim/base/text.h"

void set_error(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("ntsim"), 0, format, arguments));
    va_end(arguments);
}

bool refuse_errno(GError **error, const char *path, const char *action)
{
    return refuse(error, "%s: %s: %s", path, action, g_strerror(errno));
}

static void print_message(const char *colour, const char *end, const char *message)
{
    g_autofree char *printable = text_printable(message);

    fprintf(stderr, "%sntsim:%s %s\n", colour, end, printable);
}

void warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    print_message("", "", message);
}

void warn_of_failure(const char *message)
{
    const struct palette *palette = terminal_palette(stderr);

    print_message(palette->bad, palette->end, message);
}
