#include "sim/pt/tests/samples.h"

#include <string.h>

enum {
    PAGE = 4096
};

/* Returns where they are, until the next change. */
static uint8_t *add_zeros(GByteArray *array, size_t size)
{
    g_byte_array_set_size(array, array->len + (guint)size);
    return memset(array->data + array->len - size, 0, size);
}

static void add32(GByteArray *array, uint64_t value)
{
    store32(add_zeros(array, sizeof(uint32_t)), (uint32_t)value);
}

static void add64(GByteArray *array, uint64_t value)
{
    store64(add_zeros(array, sizeof(value)), value);
}

static void store_utf16(uint8_t *to, const char *text)
{
    for (size_t i = 0; text[i]; i++) {
        to[2 * i] = (uint8_t)text[i];
    }
}

/* ---- ETL ---- */

/* With a system header of 64 bits. Returns its payload. */
static uint8_t *add_record(GByteArray *records, uint16_t hook, uint64_t time, size_t size)
{
    uint8_t *record = add_zeros(records, align_up(0x20 + size, 8));

    store32(record, 0xc0020002);
    store16(record + 4, (uint16_t)(0x20 + size));
    store16(record + 6, hook);
    store64(record + 0x10, time);
    return record + 0x20;
}

void sample_add_image(GByteArray *records, struct sample_image image)
{
    uint8_t *payload =
        add_record(records, image.hook, image.time, 0x38 + 2 * strlen(image.path) + 2);

    store64(payload, image.base);
    store64(payload + 8, image.size);
    store32(payload + 0x10, image.pid);
    store32(payload + 0x18, image.timestamp);
    store_utf16(payload + 0x38, image.path);
}

void sample_add_pt(GByteArray *records, struct sample_pt event, const uint8_t *bytes, size_t size)
{
    uint8_t *payload = add_record(records, 0x1f20, event.time, 0x20 + size);

    store64(payload, event.time);
    store32(payload + 8, event.pid);
    store32(payload + 0xc, event.tid);
    store64(payload + 0x10, 1);
    store32(payload + 0x18, (uint32_t)size);
    store32(payload + 0x1c, event.position);
    memcpy(payload + 0x20, bytes, size);
}

/* Plain LZ77, with only short matches of the byte before. */
static void compress(GByteArray *file, const GByteArray *records)
{
    size_t flags = 0;

    for (size_t done = 0, items = 0; done < records->len; items++) {
        const uint8_t *bytes = records->data + done;

        if (items % 32 == 0) {
            flags = file->len;
            add32(file, 0);
        }
        if (done != 0 && records->len - done >= 4 && load32(bytes - 1) == load32(bytes)) {
            store32(file->data + flags, load32(file->data + flags) | 1U << (31 - items % 32));
            store16(add_zeros(file, 2), 4 - 3);
            done += 4;
        } else {
            *add_zeros(file, 1) = bytes[0];
            done++;
        }
    }
}

void sample_add_buffer(GByteArray *file, GByteArray *records, uint8_t cpu, bool is_compressed)
{
    const size_t start = file->len;
    uint8_t *header = add_zeros(file, 0x48);

    header[0x28] = cpu;
    store32(header + 0x30, 0x48 + records->len);
    store16(header + 0x34, is_compressed ? 0x40 : 0);
    if (is_compressed) {
        compress(file, records);
    } else {
        g_byte_array_append(file, records->data, records->len);
        memset(add_zeros(file, 64), 0xff, 64);
    }
    store32(file->data + start, (uint32_t)(file->len - start));
    g_byte_array_set_size(records, 0);
}

GByteArray *sample_etl(void)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    GByteArray *file = g_byte_array_new();

    store32(add_record(records, 0, 0, 0x40) + 0x2c, 8);
    sample_add_buffer(file, records, 0, false);
    return file;
}

/* ---- Dumps ---- */

GByteArray *sample_full_dump(const uint8_t page[4096])
{
    GByteArray *file = g_byte_array_new();
    uint8_t *header = add_zeros(file, 0x2000);

    store64(header, load64("PAGEDU64"));
    store64(header + 0x10, PAGE);
    store32(header + 0x88, 1);
    store64(header + 0x98, 1);
    store64(header + 0xa0, 5);
    store32(header + 0xf98, 1);
    for (uint64_t level = 1; level <= 4; level++) {
        store64(add_zeros(file, PAGE) + (level == 4 ? 8 : 0), (level + 1) * PAGE | 1);
    }
    return g_byte_array_append(file, page, PAGE);
}

GByteArray *sample_convert_dump(const uint8_t *full, size_t size, enum sample_dump_type type)
{
    static const uint8_t blank[PAGE];
    const uint64_t first = load64(full + 0x98);
    const uint64_t end = first + (size - 0x2000) / PAGE;
    GByteArray *file = g_byte_array_append(g_byte_array_new(), full, 0x2000);
    g_autoptr(GByteArray) pages = g_byte_array_new();

    store32(file->data + 0xf98, type);
    add_zeros(file, type == SAMPLE_BITMAP_DUMP ? 0x38 + end / 8 + 1 : 0x30);
    for (uint64_t page = first; page < end; page++) {
        const uint8_t *bytes = full + 0x2000 + (page - first) * PAGE;

        if (memcmp(bytes, blank, PAGE) == 0) {
            continue;
        }
        g_byte_array_append(pages, bytes, PAGE);
        if (type == SAMPLE_BITMAP_DUMP) {
            file->data[0x2038 + page / 8] |= 1 << page % 8;
        } else {
            add64(file, page);
            add64(file, 1);
        }
    }
    add_zeros(file, align_up(file->len, PAGE) - file->len);
    if (type == SAMPLE_BITMAP_DUMP) {
        store64(file->data + 0x2000, load64("FDMPDUMP"));
        store64(file->data + 0x2020, file->len);
        store64(file->data + 0x2028, pages->len / PAGE);
        store64(file->data + 0x2030, end);
    } else {
        store32(file->data + 0x2000, 0x40);
        store64(file->data + 0x2004, load64("RDMPDUMP"));
        store64(file->data + 0x2018, file->len);
    }
    return g_byte_array_append(file, pages->data, pages->len);
}

GByteArray *sample_minidump(const uint8_t *bytes, size_t size)
{
    /* The header, three streams, and then what they lead to. */
    static const uint32_t head[] = {0x504d444d, 0xa793, 3, 16, 4, 112, 52, 5, 20, 164, 9, 32, 184};
    GByteArray *file = g_byte_array_append(g_byte_array_new(), (const void *)head, sizeof(head));

    add32(file, 1);
    add64(file, 0x400000);
    add32(file, PAGE);
    store32(add_zeros(file, 96) + 8, 216);

    add32(file, 1);
    add64(file, 0x1000);
    add32(file, 1);
    add32(file, 230);

    add64(file, 1);
    add64(file, 231);
    add64(file, 0x1001);
    add64(file, size - 1);

    add32(file, 10);
    store_utf16(add_zeros(file, 10), "a.exe");
    return g_byte_array_append(file, bytes, (guint)size);
}
