#include "cores/log/file.h"

#include "cores/base/json.h"

#define ZSTD_MAGIC 0xfd2fb528

enum {
    ZSTD_ONE_SEGMENT_OF_32_BIT_SIZE = 0xa0,
    ZSTD_LAST_RAW_BLOCK = 1,
    ZSTD_BLOCK_SIZE_SHIFT = 3,
    ROOM_FOR_A_PROBE = 32 << 10,
};

static uint64_t scale(uint64_t ticks, uint64_t factor)
{
    const uint64_t low = ticks % (1 << LOG_CLOCK_FRACTION_BITS);

    return (ticks >> LOG_CLOCK_FRACTION_BITS) * factor + (low * factor >> LOG_CLOCK_FRACTION_BITS);
}

struct log_clock log_clock_between(struct log_moment first, struct log_moment second)
{
    const uint64_t factor = ((second.nanoseconds - first.nanoseconds) << LOG_CLOCK_FRACTION_BITS) /
                            (second.ticks - first.ticks ?: 1);

    return (struct log_clock){factor, first.nanoseconds - scale(first.ticks, factor)};
}

static void write(struct log_file *file, const void *bytes, size_t size)
{
    file->has_failed = file->has_failed || !file->write(file->context, bytes, size);
}

static void put(void *context, char character)
{
    struct log_file *file = context;

    if (file->size < sizeof(file->chunk.content)) {
        file->chunk.content[file->size++] = (uint8_t)character;
    }
}

static bool is_in_chunk(const struct log_file *file, const char *type)
{
    return file->size != 0 && load32(file->chunk.header.type) == load32(type);
}

bool log_file_flush(struct log_file *file)
{
    if (is_in_chunk(file, TRACE_CHUNK_PROBES)) {
        put(file, ']');
    }
    const uint32_t block = file->size << ZSTD_BLOCK_SIZE_SHIFT | ZSTD_LAST_RAW_BLOCK;
    const uint32_t size = sizeof(file->chunk) - sizeof(file->chunk.content) + file->size;

    if (file->size != 0) {
        file->chunk.header.size = size - sizeof(file->chunk.header);
        file->chunk.magic = ZSTD_MAGIC;
        file->chunk.descriptor = ZSTD_ONE_SEGMENT_OF_32_BIT_SIZE;
        file->chunk.content_size = file->size;
        __builtin_memcpy(file->chunk.block_header, &block, sizeof(file->chunk.block_header));
        write(file, &file->chunk, size);
    }
    *(file->has_failed ? &file->lost : &file->written) += file->event_count;
    file->previous = (struct log_event){0};
    file->event_count = 0;
    file->size = 0;
    return !file->has_failed;
}

static struct json_out begin_chunk(struct log_file *file, const char *type)
{
    log_file_flush(file);
    store32(file->chunk.header.type, load32(type));
    return (struct json_out){put, file};
}

static void make_room(struct log_file *file, const char *type, size_t size)
{
    if (!is_in_chunk(file, type) || size > sizeof(file->chunk.content) - file->size) {
        begin_chunk(file, type);
    }
}

void log_file_begin(struct log_file *file, const char *machine, unsigned cpu_count)
{
    const struct trace_header header = {TRACE_MAGIC, TRACE_VERSION};
    const struct json_out out = begin_chunk(file, TRACE_CHUNK_INFO);

    write(file, &header, sizeof(header));
    json_put_text(out, "{\"arch\": ", sizeof(void *) == sizeof(uint64_t) ? "x64" : "x86");
    json_put_text(out, ", \"machine\": ", machine);
    json_put_number(out, ", \"cpus\": ", cpu_count);
    json_put(out, "}");
}

void log_file_add_probe(struct log_file *file, const struct trace_probe *probe)
{
    const struct json_out out = {put, file};

    make_room(file, TRACE_CHUNK_PROBES, ROOM_FOR_A_PROBE);
    json_put_text(out, file->size == 0 ? "[{\"provider\": " : ", {\"provider\": ", probe->provider);
    json_put_text(out, ", \"module\": ", probe->module);
    json_put_text(out, ", \"function\": ", probe->function);
    json_put_hex(out, ", \"rva\": ", probe->rva);
    json_put_flag(out, ", \"entry\": ", probe->has_entry);
    json_put_flag(out, ", \"return\": ", probe->has_return);
    json_put_flag(out, ", \"status\": ", probe->returns_status);
    json_put_flag(out, ", \"unknown_value\": ", probe->lacks_value);
    if (probe->kind) {
        json_put_text(out, ", \"kind\": ", probe->kind);
    }
    if (probe->has_arguments) {
        json_put_number(out, ", \"unknown_args\": ", probe->unknown_arguments);
    }
    json_put(out, ", \"params\": [");
    for (size_t i = 0; i < probe->parameter_count; i++) {
        json_put_text(out, i == 0 ? "{\"name\": " : ", {\"name\": ", probe->parameters[i].name);
        json_put_text(out, ", \"type\": ", probe->parameters[i].type);
        json_put(out, "}");
    }
    json_put(out, "]}");
}

void log_file_add_process(struct log_file *file, uint32_t pid, const uint16_t *name, size_t length)
{
    const struct json_out out = begin_chunk(file, TRACE_CHUNK_PROCESS);

    json_put_number(out, "{\"pid\": ", pid);
    json_put_utf16(out, ", \"name\": ", name, length);
    json_put(out, "}");
}

void log_file_add_event(struct log_file *file, const struct log_event *event)
{
    struct log_event timed = *event;
    const uint64_t time = scale(event->time, file->clock.scale) + file->clock.offset;

    if (time > file->latest_time && time <= INT64_MAX) {
        file->latest_time = time;
    }
    timed.time = file->latest_time;
    make_room(file, TRACE_CHUNK_EVENTS, LOG_MAX_RECORD_SIZE);
    file->size +=
        (uint32_t)log_record_encode(&file->previous, &timed, file->chunk.content + file->size);
    file->event_count++;
}

bool log_file_end(struct log_file *file, uint64_t dropped)
{
    const struct json_out out = begin_chunk(file, TRACE_CHUNK_END);

    json_put_number(out, "{\"outcome\": \"ok\", \"events\": {\"written\": ", file->written);
    json_put_number(out, ", \"dropped\": ", dropped + file->lost);
    json_put(out, "}}");
    return log_file_flush(file);
}
