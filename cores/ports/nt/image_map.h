/*
 * Which image lies where, in the kernel and in each process, for walking stacks. On x64 the tracer
 * keeps a copy of each, since a probe can neither page in unwind data nor hold off an unload.
 */
#pragma once

#include "cores/pe/image.h"
#include "cores/ports/nt/tracer.h"

/* One build of one file. It stays until the map is freed. */
struct known_image {
    struct known_image *next;
    uint32_t key; /* its log_image_key */
    bool can_unwind;
    struct pe_image pe;
    char path[TRACER_PATH_LENGTH]; /* as it first loaded */
};

struct image_place {
    const struct known_image *image; /* NULL if there is none */
    uintptr_t base;
};

/* It starts with the kernel's images. It learns of a process's only as they load. */
NTSTATUS tracer_start_image_map(void);
void tracer_free_image_map(void);

/* From the loader's callback. It does nothing unless the map has been started. */
void tracer_map_image(PCUNICODE_STRING path, HANDLE process_id, const IMAGE_INFO *image);

/* Safe wherever a probe is. */
struct image_place tracer_find_image(uint32_t pid, uintptr_t address);
