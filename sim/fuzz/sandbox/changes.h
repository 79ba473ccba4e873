/* Finds what a run changed in a page. The child and the other sides of a comparison all use it. */
#pragma once

#include "sim/base/random.h"
#include "sim/fuzz/sandbox/run.h"

enum {
    CHANGES_BLOCK_SIZE = 256
};

/* Most blocks are unchanged, and this is where a run's time goes. Sanitizers would multiply it. */
__attribute__((no_sanitize("address", "undefined"))) static inline bool
changes_in_block(const uint8_t *block, const uint8_t *original)
{
    typedef uint64_t lanes __attribute__((vector_size(16), may_alias));
    lanes difference = {0};

#pragma clang loop unroll(full)
    for (size_t i = 0; i < CHANGES_BLOCK_SIZE / sizeof(lanes); i++) {
        difference |= ((const lanes *)block)[i] ^ ((const lanes *)original)[i];
    }
    return (difference[0] | difference[1]) != 0;
}

/* Notes and undoes the changes from `start` up to `end`. Both pages are aligned to 16 bytes. */
static inline void changes_take(uint8_t *page, const uint8_t *original, size_t start, size_t end,
                                struct sandbox_changes *changes)
{
    *changes = (struct sandbox_changes){0};
    for (size_t block = start - start % CHANGES_BLOCK_SIZE; block < end;
         block += CHANGES_BLOCK_SIZE) {
        if (!changes_in_block(page + block, original + block)) {
            continue;
        }
        for (size_t at = block; at < block + CHANGES_BLOCK_SIZE; at += sizeof(uint64_t)) {
            const uint64_t value = load64(page + at);

            if (value == load64(original + at)) {
                continue;
            }
            if (changes->count < SANDBOX_LISTED_CHANGES) {
                changes->listed[changes->count].offset = at;
                changes->listed[changes->count].value = value;
            }
            changes->count++;
            changes->digest = random_mix(random_mix(changes->digest + at) + value);
            store64(page + at, load64(original + at));
        }
    }
}
