/* The names of an image's functions. */
#pragma once

#include "cores/pe/symbols.h"
#include "cores/ports/win32/win32.h"

struct mapped_file {
    const void *bytes; /* NULL if it cannot be read */
    size_t size;
};

struct mapped_file map_file(const wchar_t *path);
void unmap_file(struct mapped_file file);

/*
 * From its PDB, its COFF symbols and its exports, so one function may come several times. The PDB
 * is the file beside `path` with that extension, unless `pdb_path` names one.
 */
void visit_functions(const struct pe_image *image, const wchar_t *path, const wchar_t *pdb_path,
                     pe_symbol_visitor *visit, void *context);
