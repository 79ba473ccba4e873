/* The functions of one PDB or image, by section and offset. */
#pragma once

#include <glib.h>

#include "cores/pdb/symbols.h"
#include "cores/pe/image.h"

struct symbol {
    uint32_t section; /* from 0 */
    uint32_t offset;
    uint32_t size;    /* 0 if it is not known; then it reaches to the next symbol */
    const char *name; /* printable; NULL for a function that is known to have none */
};

struct symbol_table {
    GArray *symbols;  /* in rising order */
    GArray *sections; /* an image's RVAs. A PDB has none: the trace gives them. */
    GStringChunk *names;
    bool is_damaged; /* Some names may be missing. */
};

struct symbol_table *symbol_table_of_pdb(const struct pdb_file *pdb);

/* From its exports and its COFF symbols. `file` has PE_LAYOUT_FILE. */
struct symbol_table *symbol_table_of_image(const struct pe_image *file);

void symbol_table_free(struct symbol_table *table);

/* The named function that holds this place, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint32_t section,
                                       uint32_t offset);
