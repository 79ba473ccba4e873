#include "sim/trace/reader.h"

#include <zstd.h>

#include "cores/log/record.h"
#include "sim/base/file.h"

struct trace_reader {
    struct trace_facts facts;
    FILE *file;
    uint64_t offset; /* of the next chunk */
    GByteArray *frame;
    GByteArray *content;
    size_t position; /* of the next record in `content` */
    struct log_event event;
};

static bool check_header(FILE *file, const char *path, uint32_t *version, GError **error)
{
    struct trace_header header;
    const size_t size = fread(&header, 1, sizeof(header), file);

    if (ferror(file)) {
        return refuse_errno(error, path, "cannot read");
    }
    if (size != sizeof(header) || memcmp(header.magic, TRACE_MAGIC, sizeof(header.magic)) != 0) {
        return refuse(error, "%s: %s; `ntsim run -o FILE` writes a trace", path,
                      size == 0 ? "it is empty" : "it is not an ntsim trace");
    }
    if (header.version < TRACE_FIRST_VERSION || header.version > TRACE_VERSION) {
        return refuse(error, "%s: it has trace format %u, and this ntsim reads formats %u to %u",
                      path, header.version, TRACE_FIRST_VERSION, TRACE_VERSION);
    }
    *version = header.version;
    return true;
}

struct trace_reader *trace_reader_open(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    uint32_t version = 0;

    if (!file) {
        refuse_errno(error, path, "cannot open");
        return NULL;
    }
    if (!check_header(file, path, &version, error)) {
        return NULL;
    }
    struct trace_reader *reader = g_new0(struct trace_reader, 1);
    reader->file = g_steal_pointer(&file);
    reader->offset = sizeof(struct trace_header);
    trace_facts_init(&reader->facts, version);
    reader->frame = g_byte_array_new();
    reader->content = g_byte_array_new();
    return reader;
}

void trace_reader_close(struct trace_reader *reader)
{
    fclose(reader->file);
    trace_facts_clear(&reader->facts);
    g_byte_array_unref(reader->frame);
    g_byte_array_unref(reader->content);
    g_free(reader);
}

const struct trace_facts *trace_reader_facts(const struct trace_reader *reader)
{
    return &reader->facts;
}

static bool decompress(const struct trace_reader *reader)
{
    const GByteArray *frame = reader->frame;
    const unsigned long long size = ZSTD_getFrameContentSize(frame->data, frame->len);

    if (size > TRACE_MAX_CHUNK) { /* The error values are large too. */
        return false;
    }
    g_byte_array_set_size(reader->content, (unsigned)size);
    return ZSTD_decompress(reader->content->data, size, frame->data, frame->len) == size;
}

/* Fills `content`. */
static enum trace_ending load_chunk(struct trace_reader *reader, struct trace_chunk_header *header)
{
    if (fread(header, sizeof(*header), 1, reader->file) != 1) {
        return TRACE_TRUNCATED;
    }
    if (header->size == 0 || header->size > TRACE_MAX_CHUNK) {
        return TRACE_DAMAGED;
    }
    g_byte_array_set_size(reader->frame, header->size);
    if (fread(reader->frame->data, header->size, 1, reader->file) != 1) {
        return TRACE_TRUNCATED;
    }
    return decompress(reader) ? TRACE_NOT_AT_END : TRACE_DAMAGED;
}

static enum trace_ending read_chunk(struct trace_reader *reader, struct trace_chunk_header *header)
{
    const GByteArray *content = reader->content;
    const enum trace_ending ending = load_chunk(reader, header);

    reader->facts.ending_offset = reader->offset;
    if (ending != TRACE_NOT_AT_END) {
        return ending;
    }
    reader->offset += sizeof(*header) + header->size;
    if (memcmp(header->type, TRACE_CHUNK_EVENTS, sizeof(header->type)) == 0) {
        reader->position = 0;
        reader->event = (struct log_event){0};
        return TRACE_NOT_AT_END;
    }
    reader->position = content->len;
    return trace_facts_take(&reader->facts, header, content->data, content->len);
}

static void describe_chunk(const struct trace_reader *reader,
                           const struct trace_chunk_header *header, uint64_t offset,
                           struct trace_chunk *chunk)
{
    *chunk = (struct trace_chunk){
        .offset = offset, .content = reader->content->data, .size = reader->content->len};
    memcpy(chunk->type, header->type, sizeof(chunk->type));
}

bool trace_reader_next_chunk(struct trace_reader *reader, struct trace_chunk *chunk)
{
    struct trace_chunk_header header = {0};

    reader->facts.ending = read_chunk(reader, &header);
    describe_chunk(reader, &header, reader->facts.ending_offset, chunk);
    return reader->facts.ending == TRACE_NOT_AT_END;
}

bool trace_reader_chunk_at(struct trace_reader *reader, uint64_t offset, struct trace_chunk *chunk)
{
    struct trace_chunk_header header = {0};
    const bool is_sound = fseeko(reader->file, (off_t)offset, SEEK_SET) == 0 &&
                          load_chunk(reader, &header) == TRACE_NOT_AT_END;

    describe_chunk(reader, &header, offset, chunk);
    return is_sound;
}

const struct log_event *trace_reader_next(struct trace_reader *reader)
{
    struct trace_facts *facts = &reader->facts;
    const GByteArray *content = reader->content;

    while (facts->ending == TRACE_NOT_AT_END && reader->position == content->len) {
        facts->ending = read_chunk(reader, &(struct trace_chunk_header){0});
    }
    if (facts->ending != TRACE_NOT_AT_END) {
        return NULL;
    }
    const size_t size = log_record_decode(&reader->event, content->data + reader->position,
                                          content->len - reader->position);
    if (size == 0 || reader->event.probe >= facts->probes->len) {
        facts->ending = TRACE_DAMAGED;
        return NULL;
    }
    reader->position += size;
    return &reader->event;
}
