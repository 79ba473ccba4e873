/*
 * Which bytes of an image are code, where its branches lead, and what is padding.
 *
 * A function with neither unwind data nor a symbol is given away only by references to it.
 * Patching data would be far worse than missing a function, so the search is cautious.
 */
#pragma once

#include "cores/pe/image.h"

struct code_map;

typedef void code_map_visitor(void *context, uint32_t rva, uint32_t size);

/* `image` is mapped. */
struct code_map *code_map_create(const struct pe_image *image);

void code_map_mark_start(struct code_map *map, uint32_t rva);

/* Notes that `rva` is called, if it lies in an executable section. */
void code_map_add_entry(struct code_map *map, uint32_t rva);

/* Does so for each x86 `mov edi, edi` that follows padding. */
void code_map_find_hotpatch_prologues(struct code_map *map);

/* Takes a range for code, and notes what it refers to. */
void code_map_add(struct code_map *map, uint32_t rva, uint32_t size);

/* The size of the function at `rva`, by following its branches, or 0 if it is not code. */
uint32_t code_map_measure(const struct code_map *map, uint32_t rva);

/* True for a linker's `jmp [import]`, which is no function of the image's own. */
bool code_map_is_import_thunk(const struct code_map *map, uint32_t rva);

/* Adds and visits the functions that known code or a relocation refers to. */
void code_map_find_functions(struct code_map *map, code_map_visitor *visit, void *context);

/* True if a relocation or a `lea` takes the address. */
bool code_map_is_pointed_to(const struct code_map *map, uint32_t rva);

/* True if the code has a `sidt`, as a driver that hooks interrupts does. */
bool code_map_reads_idt(const struct code_map *map);

/* Frees the map, and returns an enum patch_mark for each byte of the image. */
uint8_t *code_map_finish(struct code_map *map);
