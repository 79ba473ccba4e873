#include "sim/base/error.h"

#include <errno.h>
#include <stdio.h>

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

void warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = text_printable(message);
    fprintf(stderr, "ntsim: %s\n", printable);
}
