/* The guest's RAM, with a log of the frames that have been written, and images to go back to. */
#pragma once

#include <glib.h>

#include "cores/base/bytes.h"

enum {
    PAGE_SIZE = 4096
};

struct ram {
    uint8_t *bytes;
    size_t size;
    struct ram_log *log; /* NULL if no images are wanted */
};

/* The contents of all frames at one time. Images share the frames that they agree on. */
struct ram_image;

/* The RAM must hold only zeros. From now on, every writer calls ram_note_write. */
void ram_start_log(struct ram *ram);
void ram_end_log(struct ram *ram);

void ram_note_write(const struct ram *ram, uint64_t address, size_t size);

/* Does nothing unless RAM holds all of the range. */
void ram_write(const struct ram *ram, uint64_t address, const void *bytes, size_t size);

struct ram_image *ram_save(const struct ram *ram);
void ram_image_free(struct ram_image *image);

/* Going back to the latest image costs only the frames written since. It tells of each. */
void ram_restore(const struct ram *ram, struct ram_image *image,
                 void (*on_frame)(void *context, size_t frame), void *context);
