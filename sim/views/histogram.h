/* How long calls took, in buckets that are powers of two of nanoseconds. */
#pragma once

#include <stdint.h>
#include <stdio.h>

enum {
    HISTOGRAM_BUCKETS = 64
};

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS]; /* The first also holds 0. */
};

void histogram_add(struct histogram *histogram, uint64_t nanoseconds);

/* A line for each bucket that is in use, and one for each gap between them. */
void histogram_print(const struct histogram *histogram, FILE *out);
