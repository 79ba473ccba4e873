#include "sim/trace/reader.h"

#include <zstd.h>

#include "cores/log/record.h"
#include "sim/base/file.h"
#include "sim/base/text.h"

struct trace_reader {
    struct trace_facts facts;
    FILE *file;
    uint64_t offset; /* of the next chunk */
    GStringChunk *strings;
    GByteArray *frame;
    GByteArray *content;
    size_t position; /* of the next record in `content` */
    struct log_event event;
};

static bool check_header(FILE *file, const char *path, GError **error)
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
    return true;
}

struct trace_reader *trace_reader_open(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");

    if (!file) {
        refuse_errno(error, path, "cannot open");
        return NULL;
    }
    if (!check_header(file, path, error)) {
        return NULL;
    }
    struct trace_reader *reader = g_new0(struct trace_reader, 1);
    reader->file = g_steal_pointer(&file);
    reader->offset = sizeof(struct trace_header);
    reader->facts.probes = g_array_new(FALSE, FALSE, sizeof(struct trace_probe));
    reader->strings = g_string_chunk_new(4096);
    reader->frame = g_byte_array_new();
    reader->content = g_byte_array_new();
    return reader;
}

void trace_reader_close(struct trace_reader *reader)
{
    fclose(reader->file);
    g_array_unref(reader->facts.probes);
    g_string_chunk_free(reader->strings);
    g_byte_array_unref(reader->frame);
    g_byte_array_unref(reader->content);
    g_free(reader);
}

const struct trace_facts *trace_reader_facts(const struct trace_reader *reader)
{
    return &reader->facts;
}

static const char *keep_text(const struct trace_reader *reader, const char *text)
{
    g_autofree char *printable = text_printable(text);
    return g_string_chunk_insert_const(reader->strings, printable);
}

static bool take_probe(struct trace_reader *reader, json_t *object)
{
    struct trace_probe probe = {0};
    const char *rva;
    const char *offset = NULL;
    int has_entry;
    int has_return;
    int unknown = -1;

    if (json_unpack(object, "{ss ss ss ss sb sb s?s s?i}", "provider", &probe.provider, "module",
                    &probe.module, "function", &probe.function, "rva", &rva, "entry", &has_entry,
                    "return", &has_return, "offset", &offset, "unknown_args", &unknown) != 0) {
        return false;
    }
    probe.provider = keep_text(reader, probe.provider);
    probe.module = keep_text(reader, probe.module);
    probe.function = keep_text(reader, probe.function);
    probe.rva = (uint32_t)g_ascii_strtoull(rva, NULL, 16);
    probe.has_entry = has_entry;
    probe.has_return = has_return && !offset;
    probe.has_arguments = unknown >= 0;
    probe.unknown_arguments = (uint32_t)MAX(unknown, 0);
    probe.is_place = offset != NULL;
    probe.offset = offset ? (uint32_t)g_ascii_strtoull(offset, NULL, 16) : 0;
    g_array_append_val(reader->facts.probes, probe);
    return true;
}

static bool take_probes(struct trace_reader *reader, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!take_probe(reader, json_array_get(list, i))) {
            return false;
        }
    }
    return json_is_array(list);
}

static bool take_end(struct trace_reader *reader, json_t *end)
{
    const char *outcome;
    const char *cause = NULL;
    json_int_t dropped;

    if (json_unpack(end, "{ss s?s s{sI}}", "outcome", &outcome, "cause", &cause, "events",
                    "dropped", &dropped) != 0) {
        return false;
    }
    reader->facts.outcome = keep_text(reader, outcome);
    reader->facts.cause = cause ? keep_text(reader, cause) : NULL;
    reader->facts.dropped = (uint64_t)dropped;
    return true;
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

static bool has_type(const struct trace_chunk_header *header, const char *type)
{
    return memcmp(header->type, type, sizeof(header->type)) == 0;
}

/* Chunks of other types hold nothing that a view needs, or come from a later ntsim. */
static enum trace_ending take_chunk(struct trace_reader *reader,
                                    const struct trace_chunk_header *header)
{
    const GByteArray *content = reader->content;

    if (has_type(header, TRACE_CHUNK_EVENTS)) {
        reader->position = 0;
        reader->event = (struct log_event){0};
        return TRACE_NOT_AT_END;
    }
    reader->position = content->len;
    if (!has_type(header, TRACE_CHUNK_PROBES) && !has_type(header, TRACE_CHUNK_END)) {
        return TRACE_NOT_AT_END;
    }
    g_autoptr(json_t) value = json_loadb((const char *)content->data, content->len, 0, NULL);
    if (has_type(header, TRACE_CHUNK_PROBES)) {
        return take_probes(reader, value) ? TRACE_NOT_AT_END : TRACE_DAMAGED;
    }
    return take_end(reader, value) ? TRACE_COMPLETE : TRACE_DAMAGED;
}

static enum trace_ending read_chunk(struct trace_reader *reader)
{
    struct trace_chunk_header header;

    reader->facts.ending_offset = reader->offset;
    if (fread(&header, sizeof(header), 1, reader->file) != 1) {
        return TRACE_TRUNCATED;
    }
    if (header.size == 0 || header.size > TRACE_MAX_CHUNK) {
        return TRACE_DAMAGED;
    }
    g_byte_array_set_size(reader->frame, header.size);
    if (fread(reader->frame->data, header.size, 1, reader->file) != 1) {
        return TRACE_TRUNCATED;
    }
    reader->offset += sizeof(header) + header.size;
    return decompress(reader) ? take_chunk(reader, &header) : TRACE_DAMAGED;
}

const struct log_event *trace_reader_next(struct trace_reader *reader)
{
    struct trace_facts *facts = &reader->facts;
    const GByteArray *content = reader->content;

    while (facts->ending == TRACE_NOT_AT_END && reader->position == content->len) {
        facts->ending = read_chunk(reader);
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
