#include "sim/fuzz/readers/plain_trace.h"

#include <string.h>
#include <zstd.h>

#include "cores/log/trace_format.h"

static const uint8_t mark[] = {'\n', '=', '=', '='};

bool plain_trace_starts(const uint8_t *bytes, size_t size)
{
    return size > sizeof(mark) && memcmp(bytes + 1, mark, sizeof(mark)) == 0;
}

static void pack_chunk(const uint8_t *chunk, size_t size, GByteArray *out)
{
    static ZSTD_CCtx *context;
    struct trace_chunk_header header;

    if (size < sizeof(header.type)) {
        return;
    }
    if (!context) {
        context = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_minCLevel());
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    }
    const size_t room = ZSTD_compressBound(size);
    g_autofree uint8_t *frame = g_malloc(room);

    memcpy(header.type, chunk, sizeof(header.type));
    header.size = (uint32_t)ZSTD_compress2(context, frame, room, chunk + sizeof(header.type),
                                           size - sizeof(header.type));
    g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(out, frame, header.size);
}

void plain_trace_pack(const uint8_t *plain, size_t size, GByteArray *out)
{
    const struct trace_header header = {TRACE_MAGIC, size != 0 ? plain[0] : TRACE_VERSION};
    const uint8_t *end = plain + size;

    g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
    for (const uint8_t *next = memmem(plain, size, mark, sizeof(mark)); next;) {
        const uint8_t *chunk = next + sizeof(mark);

        next = memmem(chunk, (size_t)(end - chunk), mark, sizeof(mark));
        pack_chunk(chunk, (size_t)((next ?: end) - chunk), out);
    }
}

static bool unpack_chunk(const struct trace_chunk_header *header, GByteArray *out)
{
    const unsigned long long size = ZSTD_getFrameContentSize(header + 1, header->size);

    if (size > TRACE_MAX_CHUNK) {
        return false;
    }
    g_byte_array_append(out, mark, sizeof(mark));
    g_byte_array_append(out, (const uint8_t *)header->type, sizeof(header->type));
    g_byte_array_set_size(out, out->len + (unsigned)size);
    return ZSTD_decompress(out->data + out->len - size, size, header + 1, header->size) == size;
}

bool plain_trace_unpack(const uint8_t *trace, size_t size, GByteArray *out)
{
    const struct trace_header *header = (const void *)trace;

    if (size < sizeof(*header) || memcmp(header->magic, TRACE_MAGIC, sizeof(header->magic)) != 0) {
        return false;
    }
    g_byte_array_append(out, &(uint8_t){(uint8_t)header->version}, 1);
    for (size_t offset = sizeof(*header); offset < size;) {
        const struct trace_chunk_header *chunk = (const void *)(trace + offset);

        offset += sizeof(*chunk);
        if (offset > size || !range_fits(offset, chunk->size, size) || !unpack_chunk(chunk, out)) {
            return false;
        }
        offset += chunk->size;
    }
    return true;
}
