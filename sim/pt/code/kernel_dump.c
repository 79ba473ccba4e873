/* Which pages of physical memory a kernel dump has. It lists them in one of three ways. */
#include "sim/inspect/dump_format.h"
#include "sim/pt/code/dump.h"

#define DAMAGED "its list of pages is damaged"

enum {
    TYPE_SMALL = 4,
    TYPE_FULL_BITMAP = 5,
    TYPE_KERNEL_BITMAP = 6, /* live dumps too */
    TYPE_KERNEL_RANGES = 8,
    TYPE_ACTIVE_RANGES = 9,
    TYPE_FULL_RANGES = 10,
};

/* These two follow the header. A bit for each page follows this one. */
struct bitmap_header {
    char signature[4];
    char valid[4];
    uint8_t unused[24];
    uint64_t first_page; /* in the file */
    uint64_t present_count;
    uint64_t page_count;
} WIRE_FORMAT;

/* Runs of 64-bit numbers follow. */
struct ranges_header {
    uint32_t marker;
    char signature[4];
    char valid[4];
    uint8_t unused_1[12];
    uint64_t first_page;
    uint8_t unused_2[16];
} WIRE_FORMAT;

/* Each is a first page and a count, in words of `width` bytes. */
struct runs {
    uint64_t offset;
    uint64_t count;
    size_t width;
    uint64_t first_page;
};

static const char *add_runs(struct pt_dump *dump, struct runs runs)
{
    const uint8_t *words = pt_dump_at(dump, runs.offset, runs.count, 2 * runs.width);

    for (uint64_t i = 0, offset = runs.first_page; words && i < runs.count; i++) {
        uint64_t first = 0;
        uint64_t count = 0;

        memcpy(&first, words + 2 * i * runs.width, runs.width);
        memcpy(&count, words + (2 * i + 1) * runs.width, runs.width);
        if (count == 0) {
            break;
        }
        pt_dump_add(dump, (struct pt_extent){first * PAGE_SIZE, count * PAGE_SIZE, offset});
        offset += count * PAGE_SIZE;
    }
    return words ? NULL : DAMAGED;
}

static const char *add_bitmap(struct pt_dump *dump, size_t start)
{
    const struct bitmap_header *header = pt_dump_at(dump, start, 1, sizeof(*header));
    const uint8_t *bits =
        header ? pt_dump_at(dump, start + sizeof(*header),
                            header->page_count / CHAR_BIT + (header->page_count % CHAR_BIT != 0), 1)
               : NULL;

    if (!bits || load32(header->valid) != load32(DUMP_VALID_32)) {
        return DAMAGED;
    }
    for (uint64_t page = 0, offset = header->first_page; page < header->page_count; page++) {
        if (bits[page / CHAR_BIT] >> page % CHAR_BIT & 1) {
            pt_dump_add(dump, (struct pt_extent){page * PAGE_SIZE, PAGE_SIZE, offset});
            offset += PAGE_SIZE;
            if (offset > g_bytes_get_size(dump->file)) {
                break;
            }
        }
    }
    return NULL;
}

static const char *add_ranges(struct pt_dump *dump, size_t start)
{
    const struct ranges_header *header = pt_dump_at(dump, start, 1, sizeof(*header));
    const size_t offset = start + sizeof(*header);

    if (!header || load32(header->valid) != load32(DUMP_VALID_32) || header->first_page < offset) {
        return DAMAGED;
    }
    return add_runs(dump, (struct runs){offset, (header->first_page - offset) / sizeof(uint64_t[2]),
                                        sizeof(uint64_t), header->first_page});
}

/* The header ends where the full dump's first page begins. */
static const char *add_pages(struct pt_dump *dump, uint32_t type, struct runs full)
{
    switch (type) {
    case DUMP_TYPE_FULL:
        return add_runs(dump, full);
    case TYPE_FULL_BITMAP:
    case TYPE_KERNEL_BITMAP:
        return add_bitmap(dump, full.first_page);
    case TYPE_KERNEL_RANGES:
    case TYPE_ACTIVE_RANGES:
    case TYPE_FULL_RANGES:
        return add_ranges(dump, full.first_page);
    case TYPE_SMALL:
        return "it is a small memory dump, which has no code; take a kernel, full or live dump";
    default:
        return "it is a type of kernel dump that ntsim does not know";
    }
}

const char *pt_dump_read_kernel(struct pt_dump *dump)
{
    const struct dump_header_32 *narrow = pt_dump_at(dump, 0, 1, sizeof(*narrow));
    const struct dump_header_64 *wide = pt_dump_at(dump, 0, 1, sizeof(*wide));

    if (wide && load32(wide->valid) == load32(DUMP_VALID_64)) {
        dump->paging = (struct cpu_registers){
            .cr0 = CR0_PG, .cr3 = wide->root_table, .efer = EFER_LMA | EFER_NXE};
        return add_pages(dump, wide->type,
                         (struct runs){offsetof(struct dump_header_64, run_first_page),
                                       wide->run_count, sizeof(uint64_t), sizeof(*wide)});
    }
    if (narrow && load32(narrow->valid) == load32(DUMP_VALID_32)) {
        dump->paging = (struct cpu_registers){.cr0 = CR0_PG,
                                              .cr3 = narrow->root_table,
                                              .cr4 = narrow->has_pae == 1 ? CR4_PAE : CR4_PSE,
                                              .efer = EFER_NXE};
        return add_pages(dump, narrow->type,
                         (struct runs){offsetof(struct dump_header_32, run_first_page),
                                       narrow->run_count, sizeof(uint32_t), sizeof(*narrow)});
    }
    return "its header is cut short or damaged";
}
