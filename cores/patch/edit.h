/* Changing code that may be running. */
#pragma once

#include "cores/base/bytes.h"

enum {
    PATCH_MAX_EDIT = 16,
    PATCH_MAX_ATOMIC_EDIT = 8,
};

struct patch_edit {
    volatile uint8_t *code; /* a writable view */
    uint8_t size;
    uint8_t before[PATCH_MAX_EDIT];
    uint8_t after[PATCH_MAX_EDIT];
};

/*
 * Makes all of the edits, in order, if each finds its `before` in place. If not, it makes none and
 * returns false. If one changes another's bytes, it takes back what it has made, and returns false
 * too. Every CPU must serialize afterwards.
 *
 * An edit of up to PATCH_MAX_ATOMIC_EDIT bytes is one locked write, so not even an NMI sees half
 * of it. That write may cover the rest of the aligned 8-byte words that the edit touches, which
 * keep their values. Nothing else is called, since memcpy may be the very code that changes.
 */
bool patch_edit_all(const struct patch_edit *edits, size_t count);

/* The edit that replaces the `size` bytes which are at `code` now. */
struct patch_edit patch_edit_at(const uint8_t *code, const uint8_t *after, uint8_t size);

/* The edit that undoes `edit`. */
static inline struct patch_edit patch_edit_reversed(const struct patch_edit *edit)
{
    struct patch_edit reversed = {.code = edit->code, .size = edit->size};

    __builtin_memcpy(reversed.before, edit->after, sizeof(reversed.before));
    __builtin_memcpy(reversed.after, edit->before, sizeof(reversed.after));
    return reversed;
}
