#include "sim/pt/input/etl.h"

#include <inttypes.h>

#include "sim/base/error.h"
#include "sim/pt/input/lz77.h"

enum {
    MAX_BUFFER_SIZE = 16 << 20, /* as in Windows */
    BUFFER_IS_COMPRESSED = 0x40,
    BUFFER_HAS_WIDE_CPU = 0x20, /* Without it, the second byte is an alignment. */
    RECORD_ALIGNMENT = 8,
    HAS_HEADER_TYPE = 0xc0,
    HOOK_LOG_HEADER = 0,

    /* In a kernel record's version: 64-bit values that lie before the payload. */
    COUNTERS_SHIFT = 8,
    COUNTERS_MASK = 7,
    PEBS_SHIFT = 15,
};

struct buffer_header {
    uint32_t size; /* in the file */
    uint8_t unused_1[0x24];
    uint16_t cpu;
    uint8_t unused_2[6];
    uint32_t filled; /* with this header, once it is expanded */
    uint16_t flags;
    uint8_t unused_3[0x12];
} WIRE_FORMAT;
_Static_assert(sizeof(struct buffer_header) == 0x48, "WMI_BUFFER_HEADER");

struct record_start {
    uint16_t size_or_version; /* The kernel's have the second. */
    uint8_t type;
    uint8_t flags;
    uint16_t size;
    uint16_t hook;
} WIRE_FORMAT;

/* The kernel's types of header, for each size of pointer. */
enum {
    HEADER_SYSTEM_32 = 0x01,
    HEADER_SYSTEM_64 = 0x02,
    HEADER_COMPACT_32 = 0x03,
    HEADER_COMPACT_64 = 0x04,
    HEADER_PERFINFO_32 = 0x10,
    HEADER_PERFINFO_64 = 0x11,
};

static const struct kernel_header {
    uint8_t size;
    uint8_t time; /* its offset */
    uint8_t pointer_size;
} kernel_headers[UINT8_MAX + 1] = {
    [HEADER_SYSTEM_32] = {0x20, 0x10, 4},   [HEADER_SYSTEM_64] = {0x20, 0x10, 8},
    [HEADER_COMPACT_32] = {0x18, 0x10, 4},  [HEADER_COMPACT_64] = {0x18, 0x10, 8},
    [HEADER_PERFINFO_32] = {0x10, 0x08, 4}, [HEADER_PERFINFO_64] = {0x10, 0x08, 8},
};

bool etl_is_file(const uint8_t *bytes, size_t size)
{
    const struct buffer_header *buffer = (const void *)bytes;
    const struct record_start *first = (const void *)(buffer + 1);

    return size >= sizeof(*buffer) + sizeof(*first) && buffer->size > sizeof(*buffer) &&
           buffer->size <= MAX_BUFFER_SIZE &&
           (first->type == HEADER_SYSTEM_32 || first->type == HEADER_SYSTEM_64) &&
           first->flags == HAS_HEADER_TYPE && first->hook == HOOK_LOG_HEADER;
}

/* Returns the record's size, or 0 if it does not fit. */
static size_t read_record(const uint8_t *bytes, size_t room, struct etl_record *record)
{
    const struct record_start *start = (const void *)bytes;
    const struct kernel_header *header = &kernel_headers[start->type];
    const bool is_kernels =
        header->size != 0 && (start->flags & HAS_HEADER_TYPE) == HAS_HEADER_TYPE;
    const size_t size = is_kernels ? start->size : start->size_or_version;
    const size_t extras = (start->size_or_version >> COUNTERS_SHIFT & COUNTERS_MASK) +
                          (start->size_or_version >> PEBS_SHIFT);
    const size_t before = is_kernels ? header->size + extras * sizeof(uint64_t) : sizeof(*start);

    if (size < before || size > room) {
        return 0;
    }
    record->payload = is_kernels ? bytes + before : bytes;
    record->size = is_kernels ? size - before : size;
    if (is_kernels) {
        record->hook = start->hook;
        record->pointer_size = header->pointer_size;
        record->time = load64(bytes + header->time);
    }
    return size;
}

struct walk {
    etl_visitor *visit;
    void *context;
    bool has_ended;
    uint64_t offset;
    GByteArray *expanded;
};

static bool visit_records(struct walk *walk, unsigned cpu, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; range_fits(done, sizeof(struct record_start), size) && !walk->has_ended &&
                          load32(bytes + done) != UINT32_MAX;) {
        struct etl_record record = {.file_offset = walk->offset, .cpu = cpu};
        const size_t length = read_record(bytes + done, size - done, &record);

        if (length == 0) {
            return false;
        }
        walk->has_ended = !walk->visit(walk->context, &record);
        done += align_up(length, RECORD_ALIGNMENT);
    }
    return true;
}

/* The file has `stored` bytes behind the header. */
static bool visit_buffer(struct walk *walk, const struct buffer_header *header, size_t stored)
{
    const uint8_t *content = (const uint8_t *)(header + 1);
    const unsigned cpu = header->flags & BUFFER_HAS_WIDE_CPU ? header->cpu : (uint8_t)header->cpu;

    if (header->filled < sizeof(*header) || header->filled > MAX_BUFFER_SIZE) {
        return false;
    }
    const size_t size = header->filled - sizeof(*header);

    if (!(header->flags & BUFFER_IS_COMPRESSED)) {
        return visit_records(walk, cpu, content, MIN(size, stored)) && size <= stored;
    }
    g_byte_array_set_size(walk->expanded, (guint)size);
    return lz77_expand(content, stored, walk->expanded->data, size) &&
           visit_records(walk, cpu, walk->expanded->data, size);
}

void etl_visit(const char *path, GBytes *file, etl_visitor *visit, void *context)
{
    g_autoptr(GByteArray) expanded = g_byte_array_new();
    struct walk walk = {.visit = visit, .context = context, .expanded = expanded};
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size);

    while (walk.offset < size && !walk.has_ended) {
        const struct buffer_header *header = (const void *)(bytes + walk.offset);
        const size_t left = size - walk.offset;
        const bool has_size = left >= sizeof(*header) && header->size >= sizeof(*header);

        if (left >= sizeof(*header) && header->size == 0) {
            return; /* The rest was set aside, and not used. */
        }
        const bool is_sound =
            has_size && visit_buffer(&walk, header, MIN(header->size, left) - sizeof(*header));

        if (!is_sound && path) {
            warn("%s: the buffer at byte %" PRIu64 " is %s; the rest of %s is left out", path,
                 walk.offset,
                 left < sizeof(*header) || header->size > left ? "cut short" : "damaged",
                 has_size && header->size < left ? "it" : "the file");
        }
        walk.offset += has_size ? header->size : left;
    }
}
