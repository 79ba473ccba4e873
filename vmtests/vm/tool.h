/* Other programs that a virtual machine needs. No shell comes between. */
#pragma once

#include "sim/base/error.h"

/* Returns its standard output, or NULL with what it said in the error. */
char *tool_run(const char *const *arguments, GError **error);

#define TOOL(error, ...) tool_run((const char *const[]){__VA_ARGS__, NULL}, error)

static inline bool tool_has_worked(char *output)
{
    const bool has_worked = output != NULL;

    g_free(output);
    return has_worked;
}

/* Removes a temporary folder and frees its name, which may be NULL. */
void tool_remove_folder(char *folder);
