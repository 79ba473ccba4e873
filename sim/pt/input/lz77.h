/* "Plain LZ77" of [MS-XCA], in which an ETL file's buffers may be compressed. */
#pragma once

#include "cores/base/bytes.h"

/* True if the input gives exactly `size` bytes, or that many before it ends. */
bool lz77_expand(const uint8_t *input, size_t input_size, uint8_t *output, size_t size);
