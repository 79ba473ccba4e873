/* What an image's load configuration lists. */
#pragma once

#include "cores/pe/image.h"

enum pe_function_list {
    PE_SAFE_HANDLERS, /* x86 exception handlers, with /SAFESEH */
    PE_GUARD_TARGETS, /* what may be called through a pointer, with /GUARD:CF */
};

typedef void pe_rva_visitor(void *context, uint32_t rva);

/* Visits a list's functions. The image has not been relocated. A damaged list counts as empty. */
void pe_listed_functions_visit(const struct pe_image *image, enum pe_function_list list,
                               pe_rva_visitor *visit, void *context);
