/* Finding the files of mappings, and laying them out as a loader does. */
#pragma once

#include "sim/pt/code/code.h"

void pt_images_init(struct pt_code *code);
void pt_images_clear(struct pt_code *code);

/* The code owns the result. */
struct module *pt_images_open(struct pt_code *code, const char *path, GError **error);

/* These files are opened when the trace runs in a mapping with their name. */
void pt_images_offer(struct pt_code *code, const char *path);
bool pt_images_offer_folder(struct pt_code *code, const char *folder, GError **error);

/* These two give NULL if there is no such file. One of another build gets a warning. */
struct module *pt_images_module(struct pt_code *code, struct pt_mapping *mapping);
/* Its imports come from the mappings at `moment`. */
const uint8_t *pt_images_memory(struct pt_code *code, struct pt_mapping *mapping,
                                struct pt_moment moment);
