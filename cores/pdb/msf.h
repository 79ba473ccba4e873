/* The multi-stream file that holds a PDB, after LLVM's "The PDB File Format". */
#pragma once

#include "cores/base/bytes.h"

struct msf_file {
    const uint8_t *data;
    size_t size;
    uint32_t block_size;
    uint32_t directory_size;
    uint64_t directory_blocks; /* file offset of the list of the directory's blocks */
    uint32_t stream_count;
};

struct msf_stream {
    const struct msf_file *file;
    uint32_t size;
    uint64_t blocks; /* offset in the directory of the list of the stream's blocks */
};

/* Returns false unless `data` starts with a sound MSF 7.00 header. */
bool msf_open(struct msf_file *file, const void *data, size_t size);

/* Returns false if there is no such stream. */
bool msf_stream_open(const struct msf_file *file, uint32_t index, struct msf_stream *stream);

/* Returns false unless the stream and the file hold all of the range. */
bool msf_stream_read(const struct msf_stream *stream, uint64_t offset, void *buffer, size_t size);
