/* Where a PDB or an image may be. */
#pragma once

#include <glib.h>

/*
 * The files FOLDER/name and FOLDER/name/key/name, as a symbol store has them, in any case and in
 * the order of `folders`. Only what a folder lists is found, so a name cannot lead out of it.
 */
GPtrArray *symbol_search(const GPtrArray *folders, const char *name, const char *key);
