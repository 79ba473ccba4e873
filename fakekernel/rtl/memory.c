/*
 * The four functions that a compiler may call by itself. The boot loader is built with this file
 * too, so it uses no NT header.
 */
#include "cores/base/bytes.h"

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);

/*
 * Unrolled loops, since an emulator runs each round of a `rep` instruction as a block of its own.
 */
enum {
    WORD_SIZE = sizeof(uint64_t),
    STRIDE = 8 * WORD_SIZE,
};

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    size_t done = 0;

    if ((uintptr_t)to - (uintptr_t)from < size) {
        while (size-- > 0) {
            target[size] = source[size];
        }
        return to;
    }
    for (; size - done >= STRIDE; done += STRIDE) {
#pragma unroll
        for (size_t offset = 0; offset < STRIDE; offset += WORD_SIZE) {
            store64(target + done + offset, load64(source + done + offset));
        }
    }
    for (; done < size; done++) {
        target[done] = source[done];
    }
    return to;
}

/* On Windows, drivers get away with overlapping ranges here too. */
void *memcpy(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}

void *memset(void *to, int value, size_t size)
{
    const uint64_t word = (uint8_t)value * 0x0101010101010101ULL;
    uint8_t *target = to;
    size_t done = 0;

    for (; size - done >= STRIDE; done += STRIDE) {
#pragma unroll
        for (size_t offset = 0; offset < STRIDE; offset += WORD_SIZE) {
            store64(target + done + offset, word);
        }
    }
    for (; done < size; done++) {
        target[done] = (uint8_t)value;
    }
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    const uint8_t *first = left;
    const uint8_t *second = right;

    for (size_t i = 0; i < size; i++) {
        if (first[i] != second[i]) {
            return first[i] - second[i];
        }
    }
    return 0;
}
