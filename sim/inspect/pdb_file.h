/* Finding the PDB that belongs to an image. */
#pragma once

#include "cores/pdb/symbols.h"
#include "cores/pe/image.h"

/* `signature` is NULL if the PDB has none for the symbol, and is valid during the visit. */
typedef void pdb_file_visitor(void *context, const struct pdb_symbol *symbol,
                              const struct pdb_signature *signature);

/*
 * Looks beside `image_path`, under the name that the image records and under the image's own, in
 * any case. Visits its functions if its signature fits, and otherwise warns.
 */
void pdb_file_visit(const struct pe_image *image, const char *image_path, pdb_file_visitor *visit,
                    void *context);

/* Printable, and without its folder. */
char *pdb_file_recorded_name(const struct pe_codeview *record);
