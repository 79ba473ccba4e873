/* Errors for the user: what was wrong, where, and what to do next. They end in exit status 2. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void set_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool refused(void)
{
    return false;
}

/* Sets `*error`, and is false. A macro, so that analyzers can see that. */
#define refuse(error, ...) (set_error(error, __VA_ARGS__), refused())

/* Refuses with "`path`: `action`: " and errno's text. */
bool refuse_errno(GError **error, const char *path, const char *action);

/* Prints one line to standard error, after "ntsim: ". */
void warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same for why a command or a run has failed. On a terminal it stands out. */
void warn_of_failure(const char *message);
