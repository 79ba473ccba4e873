#include "sim/machine/ram.h"

struct ram_image {
    size_t frame_count; /* All later frames are zeros. */
    uint8_t *frames[];  /* counted boxes, or NULL for zeros */
};

/* RAM is as in `base`, but for the frames in `written`. */
struct ram_log {
    struct ram_image *base;
    GArray *written; /* of size_t */
    size_t extent;   /* No frame from here on has ever been written. */
    bool is_written[];
};

static struct ram_image *image_new(size_t frame_count)
{
    struct ram_image *image = g_rc_box_alloc0(sizeof(*image) + frame_count * sizeof(uint8_t *));

    image->frame_count = frame_count;
    return image;
}

static uint8_t *frame_in(const struct ram_image *image, size_t frame)
{
    return frame < image->frame_count ? image->frames[frame] : NULL;
}

static void release_frames(void *data)
{
    struct ram_image *image = data;

    for (size_t i = 0; i < image->frame_count; i++) {
        g_clear_pointer(&image->frames[i], g_rc_box_release);
    }
}

void ram_image_free(struct ram_image *image)
{
    g_rc_box_release_full(image, release_frames);
}

void ram_start_log(struct ram *ram)
{
    const size_t frame_count = ram->size / PAGE_SIZE;

    ram->log = g_malloc0(sizeof(*ram->log) + frame_count * sizeof(bool));
    ram->log->base = image_new(0);
    ram->log->written = g_array_new(FALSE, FALSE, sizeof(size_t));
}

void ram_end_log(struct ram *ram)
{
    ram_image_free(ram->log->base);
    g_array_unref(ram->log->written);
    g_clear_pointer(&ram->log, g_free);
}

static void note_frame(struct ram_log *log, size_t frame)
{
    if (!log->is_written[frame]) {
        log->is_written[frame] = true;
        g_array_append_val(log->written, frame);
        log->extent = MAX(log->extent, frame + 1);
    }
}

void ram_note_write(const struct ram *ram, uint64_t address, size_t size)
{
    const uint64_t end = MIN(address + size, ram->size);

    for (uint64_t frame = address / PAGE_SIZE; ram->log && frame * PAGE_SIZE < end; frame++) {
        note_frame(ram->log, frame);
    }
}

void ram_write(const struct ram *ram, uint64_t address, const void *bytes, size_t size)
{
    if (range_fits(address, size, ram->size)) {
        ram_note_write(ram, address, size);
        memcpy(ram->bytes + address, bytes, size);
    }
}

/* RAM now equals `image`. */
static void rebase(struct ram_log *log, struct ram_image *image)
{
    struct ram_image *old = log->base;

    for (size_t i = 0; i < log->written->len; i++) {
        log->is_written[g_array_index(log->written, size_t, i)] = false;
    }
    g_array_set_size(log->written, 0);
    log->base = g_rc_box_acquire(image);
    ram_image_free(old);
}

struct ram_image *ram_save(const struct ram *ram)
{
    struct ram_log *log = ram->log;
    struct ram_image *image = image_new(log->extent);

    for (size_t i = 0; i < image->frame_count; i++) {
        if (log->is_written[i]) {
            image->frames[i] = g_rc_box_dup(PAGE_SIZE, ram->bytes + i * PAGE_SIZE);
        } else if (frame_in(log->base, i)) {
            image->frames[i] = g_rc_box_acquire(log->base->frames[i]);
        }
    }
    rebase(log, image);
    return image;
}

void ram_restore(const struct ram *ram, struct ram_image *image,
                 void (*on_frame)(void *context, size_t frame), void *context)
{
    static const uint8_t zeros[PAGE_SIZE];
    struct ram_log *log = ram->log;

    for (size_t i = 0; image != log->base && i < MAX(image->frame_count, log->extent); i++) {
        if (frame_in(image, i) != frame_in(log->base, i)) {
            note_frame(log, i);
        }
    }
    for (size_t i = 0; i < log->written->len; i++) {
        const size_t frame = g_array_index(log->written, size_t, i);

        memcpy(ram->bytes + frame * PAGE_SIZE, frame_in(image, frame) ?: zeros, PAGE_SIZE);
        on_frame(context, frame);
    }
    rebase(log, image);
}
