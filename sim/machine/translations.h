/*
 * Keeping the emulator's translations true to the frames that they were made from.
 *
 * A frame that has been written, or restored from a snapshot, is in doubt. Before it runs again it
 * is compared with a copy, and only the code that differs is translated anew. So a driver that
 * loads once more into the same frames runs at full speed from its first instruction.
 */
#pragma once

#include "sim/machine/emulator.h"

struct translations {
    struct emulator *emulator;
    const struct ram *ram;
    struct translated_frame *frames;
    GHashTable *copies; /* It owns theirs, so that clearing need not touch every frame. */
};

void translations_init(struct translations *translations, struct emulator *emulator,
                       const struct ram *ram);
void translations_clear(struct translations *translations);

void translations_doubt(const struct translations *translations, size_t frame);

/* True if the frame may run as it is. Then the TLB has no entry that allows a write to it. */
bool translations_hold(const struct translations *translations, size_t frame);

/* Between runs: makes that so. */
void translations_check(const struct translations *translations, size_t frame);

/* Between runs: for a frame that is written and run at once. The emulator sees to it, slowly. */
void translations_hand_over(const struct translations *translations, size_t frame);
