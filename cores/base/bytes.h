/* Unaligned little-endian access and range checks, for code that has no C library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Marks a struct that overlays bytes of a file or a message, at any alignment. */
#define WIRE_FORMAT __attribute__((packed, may_alias))

/* True if [offset, offset + size) lies within [0, limit). Cannot overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* True if a NUL ends `text` within `size` bytes. */
static inline bool text_is_terminated(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\0') {
            return true;
        }
    }
    return false;
}

#define BYTES_DEFINE_ACCESSORS(bits)                                                               \
    static inline uint##bits##_t load##bits(const void *from)                                      \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        __builtin_memcpy(&value, from, sizeof(value));                                             \
        return value;                                                                              \
    }                                                                                              \
    static inline void store##bits(void *to, uint##bits##_t value)                                 \
    {                                                                                              \
        __builtin_memcpy(to, &value, sizeof(value));                                               \
    }

BYTES_DEFINE_ACCESSORS(16)
BYTES_DEFINE_ACCESSORS(32)
BYTES_DEFINE_ACCESSORS(64)
