#include "cores/pdb/msf.h"

#define NIL_STREAM_SIZE 0xffffffffU

enum {
    MIN_BLOCK_SIZE = 512,
    MAX_STREAMS = 0x10000,
};

struct msf_header {
    char magic[32];
    uint32_t block_size;
    uint32_t free_block_map;
    uint32_t block_count;
    uint32_t directory_size;
    uint32_t reserved;
    uint32_t directory_map_block;
} WIRE_FORMAT;
_Static_assert(sizeof(struct msf_header) == 56, "MSF superblock");

static const char msf_magic[32] = "Microsoft C/C++ MSF 7.00\r\n\032DS";

static bool file_word(const struct msf_file *file, uint64_t offset, uint32_t *word)
{
    if (!range_fits(offset, sizeof(*word), file->size)) {
        return false;
    }
    *word = load32(file->data + offset);
    return true;
}

/* The directory is a count, each stream's size, and then each stream's blocks: all 32-bit words. */
static bool directory_word(const struct msf_file *file, uint64_t offset, uint32_t *word)
{
    uint32_t block;

    return range_fits(offset, sizeof(*word), file->directory_size) &&
           file_word(file, file->directory_blocks + 4ULL * ((uint32_t)offset / file->block_size),
                     &block) &&
           file_word(file, (uint64_t)block * file->block_size + (uint32_t)offset % file->block_size,
                     word);
}

bool msf_open(struct msf_file *file, const void *data, size_t size)
{
    const struct msf_header *header = data;

    if (size < sizeof(*header) ||
        __builtin_memcmp(header->magic, msf_magic, sizeof(msf_magic)) != 0 ||
        header->block_size < MIN_BLOCK_SIZE ||
        (header->block_size & (header->block_size - 1)) != 0) {
        return false;
    }
    *file = (struct msf_file){
        .data = data,
        .size = size,
        .block_size = header->block_size,
        .directory_size = header->directory_size,
        .directory_blocks = (uint64_t)header->directory_map_block * header->block_size,
    };
    return directory_word(file, 0, &file->stream_count) && file->stream_count <= MAX_STREAMS;
}

bool msf_stream_open(const struct msf_file *file, uint32_t index, struct msf_stream *stream)
{
    *stream = (struct msf_stream){.file = file, .blocks = 4 + 4ULL * file->stream_count};

    for (uint32_t i = 0; i < file->stream_count; i++) {
        uint32_t size;

        if (!directory_word(file, 4 + 4ULL * i, &size)) {
            return false;
        }
        if (size == NIL_STREAM_SIZE) {
            size = 0;
        }
        if (i == index) {
            stream->size = size;
            return size <= file->size;
        }
        stream->blocks += 4ULL * (size / file->block_size + (size % file->block_size != 0));
    }
    return false;
}

bool msf_stream_read(const struct msf_stream *stream, uint64_t offset, void *buffer, size_t size)
{
    const struct msf_file *file = stream->file;

    if (!range_fits(offset, size, stream->size)) {
        return false;
    }
    for (size_t done = 0; done < size;) {
        const uint32_t position = (uint32_t)(offset + done);
        const uint32_t within = position % file->block_size;
        const size_t room = file->block_size - within;
        const size_t piece = size - done < room ? size - done : room;
        uint32_t block;

        if (!directory_word(file, stream->blocks + 4ULL * (position / file->block_size), &block)) {
            return false;
        }
        const uint64_t source = (uint64_t)block * file->block_size + within;
        if (!range_fits(source, piece, file->size)) {
            return false;
        }
        __builtin_memcpy((uint8_t *)buffer + done, file->data + source, piece);
        done += piece;
    }
    return true;
}
