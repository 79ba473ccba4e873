#include "sim/pt/input/lz77.h"

#include <string.h>

enum {
    FLAG_BITS = 32,
    SHORTEST_MATCH = 3,
    TOKEN_LENGTH_BITS = 3, /* The rest of a token is its distance, less one. */
    NIBBLE_BITS = 4,
    /* Each of these fills its field, and says that the length goes on in the next. */
    MOST_IN_TOKEN = 7,
    MOST_IN_NIBBLE = 15,
    MOST_IN_BYTE = 255,
};

struct source {
    const uint8_t *bytes;
    size_t left;
    bool has_failed;
    bool has_nibble; /* Two lengths share a byte. */
    uint8_t nibble;
};

static uint32_t take(struct source *source, size_t size)
{
    uint32_t value = 0;

    source->has_failed |= size > source->left;
    if (!source->has_failed) {
        memcpy(&value, source->bytes, size);
        source->bytes += size;
        source->left -= size;
    }
    return value;
}

/* Returns the length of a match, less SHORTEST_MATCH. */
static uint64_t take_length(struct source *source, unsigned in_token)
{
    if (in_token < MOST_IN_TOKEN) {
        return in_token;
    }
    const uint32_t pair = source->has_nibble ? source->nibble : take(source, 1);

    source->has_nibble = !source->has_nibble;
    source->nibble = (uint8_t)(pair >> NIBBLE_BITS);
    if ((pair & MOST_IN_NIBBLE) < MOST_IN_NIBBLE) {
        return MOST_IN_TOKEN + (pair & MOST_IN_NIBBLE);
    }
    const uint32_t byte = take(source, 1);

    if (byte < MOST_IN_BYTE) {
        return MOST_IN_TOKEN + MOST_IN_NIBBLE + byte;
    }
    return take(source, sizeof(uint16_t)) ?: take(source, sizeof(uint32_t));
}

bool lz77_expand(const uint8_t *input, size_t input_size, uint8_t *output, size_t size)
{
    struct source source = {.bytes = input, .left = input_size};
    uint32_t flags = 0;

    for (size_t done = 0, items = 0; done < size && !source.has_failed; items++, flags <<= 1) {
        flags = items % FLAG_BITS == 0 ? take(&source, sizeof(flags)) : flags;
        if (flags >> (FLAG_BITS - 1) == 0) {
            output[done++] = (uint8_t)take(&source, 1);
            continue;
        }
        const uint32_t token = take(&source, sizeof(uint16_t));
        const size_t distance = (token >> TOKEN_LENGTH_BITS) + 1;
        const uint64_t length = take_length(&source, token & MOST_IN_TOKEN) + SHORTEST_MATCH;

        if (distance > done || length > size - done) {
            return false;
        }
        for (const size_t end = done + length; done < end; done++) {
            output[done] = output[done - distance];
        }
    }
    return !source.has_failed;
}
