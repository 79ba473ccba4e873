/* The COFF symbol table, which GNU ld leaves in an image unless it is told to strip it. */
#pragma once

#include "cores/pe/image.h"

/* `name` is as the linker saw it, and is valid during the visit. */
typedef void pe_symbol_visitor(void *context, const char *name, uint32_t rva);

/*
 * Visits the symbols that are functions in executable sections. `file` has PE_LAYOUT_FILE, since
 * the table is not mapped. No loader reads it, so whatever is damaged is left out silently.
 */
void pe_function_symbols_visit(const struct pe_image *file, pe_symbol_visitor *visit,
                               void *context);
