#include "sim/pt/code/minidump.h"

#include "sim/base/text.h"
#include "sim/pt/code/dump.h"

enum {
    MAX_PATH_SIZE = 0x10000, /* bytes, as in Windows */
    MAX_MODULES = 0x10000,
};

/* Some writers pad the count to eight bytes. */
static const void *list_of(const struct pt_dump *dump, const struct minidump_stream *stream,
                           size_t item_size, uint32_t *count)
{
    const void *head = pt_dump_at(dump, stream->offset, 1, sizeof(*count));

    *count = head ? load32(head) : 0;

    const size_t head_size =
        stream->size == sizeof(uint64_t) + *count * item_size ? sizeof(uint64_t) : sizeof(uint32_t);

    return head ? pt_dump_at(dump, stream->offset + head_size, *count, item_size) : NULL;
}

static bool add_modules(const struct pt_dump *dump, const struct minidump_stream *stream,
                        struct pt_mappings *mappings)
{
    uint32_t count;
    const struct minidump_module *modules = list_of(dump, stream, sizeof(*modules), &count);

    for (uint32_t i = 0; modules && i < MIN(count, MAX_MODULES); i++) {
        const uint8_t *head = pt_dump_at(dump, modules[i].path, 1, sizeof(uint32_t));
        const uint32_t size = head ? load32(head) : 0;

        if (!head || size > MAX_PATH_SIZE ||
            !pt_dump_at(dump, modules[i].path + sizeof(size), size, 1)) {
            return false;
        }
        g_autofree char *path = text_from_utf16(head + sizeof(size), size);

        pt_mappings_add(mappings, path, modules[i].base, modules[i].size)->timestamp =
            modules[i].timestamp;
    }
    return modules && count <= MAX_MODULES;
}

static bool add_ranges(struct pt_dump *dump, const struct minidump_stream *stream)
{
    uint32_t count;
    const struct minidump_range *ranges = list_of(dump, stream, sizeof(*ranges), &count);

    for (uint32_t i = 0; ranges && i < count; i++) {
        pt_dump_add(dump, (struct pt_extent){ranges[i].address, ranges[i].size, ranges[i].offset});
    }
    return ranges != NULL;
}

static bool add_wide_ranges(struct pt_dump *dump, const struct minidump_stream *stream)
{
    const struct minidump_wide_list *list = pt_dump_at(dump, stream->offset, 1, sizeof(*list));
    const struct minidump_wide_range *ranges =
        list ? pt_dump_at(dump, stream->offset + sizeof(*list), list->count, sizeof(*ranges))
             : NULL;

    for (uint64_t i = 0, offset = list ? list->offset : 0; ranges && i < list->count; i++) {
        pt_dump_add(dump, (struct pt_extent){ranges[i].address, ranges[i].size, offset});
        offset += ranges[i].size;
    }
    return ranges != NULL;
}

/* The first of its type, or NULL. */
static const struct minidump_stream *find(const struct minidump_stream *streams, uint32_t count,
                                          enum minidump_stream_type type)
{
    for (uint32_t i = 0; i < count; i++) {
        if (streams[i].type == type) {
            return &streams[i];
        }
    }
    return NULL;
}

const char *pt_dump_read_mini(struct pt_dump *dump, struct pt_mappings *mappings)
{
    const struct minidump_header *header = pt_dump_at(dump, 0, 1, sizeof(*header));
    const struct minidump_stream *streams =
        header ? pt_dump_at(dump, header->streams, header->stream_count, sizeof(*streams)) : NULL;

    if (!streams) {
        return "its list of streams is cut short or damaged";
    }
    const struct minidump_stream *modules = find(streams, header->stream_count, MINIDUMP_MODULES);
    const struct minidump_stream *ranges = find(streams, header->stream_count, MINIDUMP_RANGES);
    const struct minidump_stream *wide = find(streams, header->stream_count, MINIDUMP_WIDE_RANGES);

    if (modules && !add_modules(dump, modules, mappings)) {
        return "its list of modules is cut short or damaged";
    }
    return (!ranges || add_ranges(dump, ranges)) && (!wide || add_wide_ranges(dump, wide))
               ? NULL
               : "its list of memory is cut short or damaged";
}
