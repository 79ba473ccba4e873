/* Finding each architecture's build of a file that a scenario names. */
#pragma once

#include "sim/base/error.h"
#include "sim/inspect/arch.h"

/* `text` with the architecture's name in place of each "{arch}". */
char *locate_expand(const char *text, enum architecture arch);

/* False unless it is a regular file with the header of an x86 or x64 image. */
bool locate_peek_arch(const char *path, enum architecture *arch);

/* The path of the file, or NULL with an error that says where it is not. */
char *locate_file(const char *folder, const char *name, enum architecture arch, GError **error);

/* The path of a folder that a scenario names. It need not exist. */
char *locate_folder(const char *folder, const char *name, enum architecture arch);
