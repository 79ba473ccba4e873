/* Where in a PE image a tracepoint can go. */
#pragma once

#include "cores/patch/site.h"
#include "cores/pe/image.h"
#include "cores/x86/emulate.h"

/*
 * Prepares the instruction that starts at `rva`, in an image of either layout. Returns NULL, or why
 * no tracepoint can go there, as a clause such as "it is in the trap entry section". That an
 * instruction does start there is for the caller to know.
 */
const char *tp_prepare(const struct pe_image *image, uint32_t rva,
                       struct x86_prepared *instruction);

/* As tp_prepare, but describes the site for a control request. */
const char *tp_plan(const struct pe_image *image, uint32_t rva, struct patch_site *site);
