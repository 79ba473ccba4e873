/* What the cores' tests share. They are freestanding, so that they also run inside the kernel. */
#pragma once

#include "cores/base/bytes.h"

#ifdef _WIN32
#include "fixtures/cmocka/cmocka.h"
#else
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#endif

/* xorshift64, for tests that are random and the same every time. */
static inline uint64_t test_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

/* A string literal as a pointer and a size. */
#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1
