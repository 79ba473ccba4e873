#include "sim/trace/writer.h"

#include <zstd.h>

#include "cores/log/record.h"
#include "sim/base/file.h"

enum {
    EVENT_CHUNK_SIZE = 128 << 10,
    COMPRESSION_LEVEL = 1,
};

struct trace_writer {
    char *path;
    FILE *file;
    int first_errno;
    ZSTD_CCtx *compressor;
    struct log_event previous;
    size_t used;
    uint8_t records[EVENT_CHUNK_SIZE];
};

void trace_writer_add_chunk(struct trace_writer *writer, const char *type, const void *content,
                            size_t size)
{
    const size_t room = ZSTD_compressBound(size);
    g_autofree uint8_t *frame = g_malloc(room);
    struct trace_chunk_header header;

    if (writer->first_errno != 0) {
        return;
    }
    const size_t frame_size = ZSTD_compress2(writer->compressor, frame, room, content, size);
    g_assert(!ZSTD_isError(frame_size));
    memcpy(header.type, type, sizeof(header.type));
    header.size = (uint32_t)frame_size;
    if (fwrite(&header, sizeof(header), 1, writer->file) != 1 ||
        fwrite(frame, frame_size, 1, writer->file) != 1 || fflush(writer->file) != 0) {
        writer->first_errno = errno;
    }
}

static void write_json(struct trace_writer *writer, const char *type, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    trace_writer_add_chunk(writer, type, text, strlen(text));
}

static void flush_events(struct trace_writer *writer)
{
    if (writer->used != 0) {
        trace_writer_add_chunk(writer, TRACE_CHUNK_EVENTS, writer->records, writer->used);
        writer->used = 0;
        writer->previous = (struct log_event){0};
    }
}

struct trace_writer *trace_writer_create(const char *path, const json_t *info, GError **error)
{
    const struct trace_header header = {TRACE_MAGIC, TRACE_VERSION};
    FILE *file = file_create(path, error);

    if (!file) {
        return NULL;
    }
    struct trace_writer *writer = g_new0(struct trace_writer, 1);
    writer->path = g_strdup(path);
    writer->file = file;
    writer->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);

    fwrite(&header, sizeof(header), 1, file); /* Buffered: the chunk's flush checks it. */
    write_json(writer, TRACE_CHUNK_INFO, info);
    if (writer->first_errno != 0) {
        trace_writer_finish(writer, NULL, error);
        return NULL;
    }
    return writer;
}

static json_t *describe_parameters(const struct trace_probe *probe)
{
    json_t *list = json_array();

    for (size_t i = 0; i < probe->parameter_count; i++) {
        json_array_append_new(list, json_pack("{ss ss}", "name", probe->parameters[i].name, "type",
                                              probe->parameters[i].type));
    }
    return list;
}

static json_t *describe_probe(const struct trace_probe *probe)
{
    return json_pack("{ss ss ss so sb sb so* so* so* so* so* ss*}", "provider", probe->provider,
                     "module", probe->module, "function", probe->function, "rva",
                     json_hex(probe->rva), "entry", probe->has_entry, "return", probe->has_return,
                     "offset", probe->is_place ? json_hex(probe->offset) : NULL, "unknown_args",
                     probe->has_arguments ? json_integer(probe->unknown_arguments) : NULL, "params",
                     probe->parameter_count ? describe_parameters(probe) : NULL, "status",
                     probe->returns_status ? json_true() : NULL, "unknown_value",
                     probe->lacks_value ? json_true() : NULL, "kind", probe->kind);
}

void trace_writer_add_probes(struct trace_writer *writer, const struct trace_probe *probes,
                             size_t count)
{
    enum {
        PROBES_PER_CHUNK = 1024 /* Even with the longest names, they fit. */
    };

    for (size_t first = 0; first < count; first += PROBES_PER_CHUNK) {
        g_autoptr(json_t) list = json_array();

        for (size_t i = first; i < MIN(count, first + PROBES_PER_CHUNK); i++) {
            json_array_append_new(list, describe_probe(&probes[i]));
        }
        write_json(writer, TRACE_CHUNK_PROBES, list);
    }
}

static json_t *describe_pdb(const struct trace_module *module)
{
    g_autofree char *guid = g_base64_encode(module->guid, sizeof(module->guid));
    json_t *sections = json_array();

    for (size_t i = 0; i < module->section_count; i++) {
        json_array_append_new(sections, json_integer(module->sections[i]));
    }
    return json_pack("{ss ss sI so}", "file", module->pdb, "guid", guid, "age",
                     (json_int_t)module->age, "sections", sections);
}

void trace_writer_add_module(struct trace_writer *writer, const struct trace_module *module)
{
    g_autoptr(json_t) description =
        json_pack("{ss ss so sI so so*}", "name", module->name, "file", module->file, "base",
                  json_hex(module->base), "size", (json_int_t)module->size, "timestamp",
                  json_hex(module->timestamp), "pdb", module->pdb ? describe_pdb(module) : NULL);

    write_json(writer, TRACE_CHUNK_MODULE, description);
}

void trace_writer_add_process(struct trace_writer *writer, uint32_t pid, const char *name)
{
    g_autoptr(json_t) description = json_pack("{sI ss}", "pid", (json_int_t)pid, "name", name);

    flush_events(writer); /* They may be those of an earlier process with this id. */
    write_json(writer, TRACE_CHUNK_PROCESS, description);
}

void trace_writer_add_event(struct trace_writer *writer, const struct log_event *event)
{
    if (sizeof(writer->records) - writer->used < LOG_MAX_RECORD_SIZE) {
        flush_events(writer);
    }
    writer->used += log_record_encode(&writer->previous, event, writer->records + writer->used);
}

bool trace_writer_check(const struct trace_writer *writer, GError **error)
{
    errno = writer->first_errno;
    return errno == 0 || refuse_errno(error, writer->path, "cannot write");
}

bool trace_writer_finish(struct trace_writer *writer, const json_t *end, GError **error)
{
    flush_events(writer);
    if (end) {
        write_json(writer, TRACE_CHUNK_END, end);
    }
    if (fclose(writer->file) != 0 && writer->first_errno == 0) {
        writer->first_errno = errno;
    }
    const bool written = trace_writer_check(writer, error);

    ZSTD_freeCCtx(writer->compressor);
    g_free(writer->path);
    g_free(writer);
    return written;
}
