/*
 * A trace without compression, checksums or sizes, which a mutation would nearly always break: one
 * byte for the version, and for each chunk a mark, its type and its content.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool plain_trace_starts(const uint8_t *bytes, size_t size);

/* These append to `out`. */
void plain_trace_pack(const uint8_t *plain, size_t size, GByteArray *out);

/* Returns false unless `trace` is whole and sound. */
bool plain_trace_unpack(const uint8_t *trace, size_t size, GByteArray *out);
