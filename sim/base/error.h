/* Errors for the user: what was wrong, where, and what to do next. They end in exit status 2. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets `*error`, and returns false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails with "`path`: `action`: " and errno's text. */
bool fail_errno(GError **error, const char *path, const char *action);

/* Prints one line to standard error, after "ntsim: ". */
void warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
