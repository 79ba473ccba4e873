/* Seeded numbers for generators: splitmix64, and draws that favour the edges of a range. */
#pragma once

#include "cores/base/bytes.h"

struct random {
    uint64_t state;
};

/* A bijection in which each bit of the result depends on every bit of `value`. */
static inline uint64_t random_mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* The stream for one index of one seed. It does not depend on any other index's. */
static inline struct random random_for(uint64_t seed, uint64_t index)
{
    return (struct random){random_mix(random_mix(seed) + index)};
}

static inline uint64_t random_next(struct random *random)
{
    return random_mix(random->state += 0x9e3779b97f4a7c15);
}

/* From 0 to `count` - 1. */
static inline unsigned random_below(struct random *random, size_t count)
{
    return (unsigned)((random_next(random) >> 32) * count >> 32);
}

static inline bool random_one_in(struct random *random, unsigned count)
{
    return random_below(random, count) == 0;
}

#define RANDOM_PICK(random, array) ((array)[random_below(random, COUNT_OF(array))])

static inline void random_fill(struct random *random, uint8_t *bytes, size_t size)
{
    uint64_t word = 0;

    for (size_t i = 0; i < size; i++) {
        word = i % sizeof(word) ? word >> 8 : random_next(random);
        bytes[i] = (uint8_t)word;
    }
}

/*
 * A value that is often at an edge when it is read as 1, 2, 4 or 8 bytes: near zero, the sign bit
 * or another power of two, or small enough for a shift count. The bytes above may be noise.
 */
static inline uint64_t random_edge(struct random *random)
{
    const uint64_t noise = random_next(random);
    const uint64_t choice = random_next(random);
    const unsigned bits = 8U << (choice & 3);
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    const uint64_t near = (choice >> 2 & 1) - (choice >> 3 & 1);
    const uint64_t values[8] = {
        near,
        near,
        (1ULL << (bits - 1)) + near,
        (1ULL << (choice >> 4 & (bits - 1))) + near,
        (choice >> 10 & 0xff) % 66,
        (uint64_t)((int64_t)noise >> (choice >> 4 & 63)),
        noise,
        noise,
    };
    const uint64_t value = values[choice >> 18 & 7];
    const uint64_t above[4] = {0, value, UINT64_MAX, noise};

    return (value & mask) | (above[choice >> 21 & 3] & ~mask);
}
