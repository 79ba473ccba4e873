/* Files that users name. Every error says which. */
#pragma once

#include <stdio.h>

#include "sim/base/error.h"

/* Reads a file or a pipe of at most `limit` bytes. `kind` names it in the error, as "a driver". */
GBytes *file_read(const char *path, size_t limit, const char *kind, GError **error);

/* Maps a file of any size into memory. A pipe will not do. */
GBytes *file_map(const char *path, const char *kind, GError **error);

FILE *file_create(const char *path, GError **error);

/* Closes the file, and reports any write to it that failed. */
bool file_close(FILE *file, const char *path, GError **error);

/* True if both paths lead to one regular file. */
bool file_is_same(const char *left, const char *right);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
