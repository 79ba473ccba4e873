/* SipHash-2-4, the keyed hash of Aumasson and Bernstein. */
#pragma once

#include "cores/base/bytes.h"

enum {
    SIPHASH_KEY_SIZE = 16
};

static inline void siphash_rounds(uint64_t v[4], unsigned count)
{
    for (; count > 0; count--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = __builtin_rotateleft64(v[1], 13) ^ v[0];
        v[3] = __builtin_rotateleft64(v[3], 16) ^ v[2];
        v[0] = __builtin_rotateleft64(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = __builtin_rotateleft64(v[1], 17) ^ v[2];
        v[3] = __builtin_rotateleft64(v[3], 21) ^ v[0];
        v[2] = __builtin_rotateleft64(v[2], 32);
    }
}

static inline uint64_t siphash(const uint8_t key[SIPHASH_KEY_SIZE], const uint8_t *bytes,
                               size_t size)
{
    const uint64_t low = load64(key);
    const uint64_t high = load64(key + sizeof(low));
    uint64_t v[4] = {low ^ 0x736f6d6570736575, high ^ 0x646f72616e646f6d, low ^ 0x6c7967656e657261,
                     high ^ 0x7465646279746573};
    uint64_t last = (uint64_t)size << 56;

    for (size_t i = 0; i < size % sizeof(last); i++) {
        last |= (uint64_t)bytes[size - size % sizeof(last) + i] << 8 * i;
    }
    for (size_t done = 0; done <= size; done += sizeof(last)) {
        const uint64_t word = size - done >= sizeof(last) ? load64(bytes + done) : last;

        v[3] ^= word;
        siphash_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= UINT8_MAX;
    siphash_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
