/* Laying a PE file out in memory, as a loader does. */
#pragma once

#include "cores/pe/image.h"

typedef void pe_relocation_visitor(void *context, uint32_t rva, enum pe_relocation_type type);

/* Copies the headers and sections of `file` into `memory`: image_size bytes, already zero. */
void pe_map_sections(const struct pe_image *file, void *memory);

/* Visits every base relocation, each within the image. Fails with PE_BAD_RELOCATIONS. */
enum pe_status pe_relocations_visit(const struct pe_image *image, pe_relocation_visitor *visit,
                                    void *context);

/*
 * Adjusts `memory`, laid out from `file`, to run at `base`.
 * Fails with PE_BAD_RELOCATIONS or PE_NOT_RELOCATABLE.
 */
enum pe_status pe_map_relocate(const struct pe_image *file, void *memory, uint64_t base);

/*
 * The union of the characteristics of the sections that overlap [rva, rva + size). Sections may
 * be aligned more finely than pages, and then share one.
 */
uint32_t pe_map_characteristics(const struct pe_image *image, uint32_t rva, uint32_t size);
