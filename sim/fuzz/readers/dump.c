/* A kernel dump or a minidump, as a source of code. */
#include "sim/pt/code/dump.h"
#include "sim/fuzz/readers/target.h"

enum {
    MOST_CHECKED = 64 /* extents */
};

static void check(const struct pt_dump *dump)
{
    uint8_t page[PAGE_SIZE];
    uint64_t end = 0;

    pt_dump_read(dump, 0x1000, page, sizeof(page));
    pt_dump_read(dump, 0xfffff80000000ff0, page, 16);
    for (size_t i = 0; i < MIN(dump->extents->len, MOST_CHECKED); i++) {
        const struct pt_extent *extent = &g_array_index(dump->extents, struct pt_extent, i);

        assert(extent->address >= end && extent->size != 0);
        assert(range_fits(extent->offset, extent->size, g_bytes_get_size(dump->file)));
        end = extent->address + extent->size;
        assert(pt_dump_read(dump, end - 1, page, 1) == 1 || dump->paging.cr0 != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) file = g_bytes_new_static(data, size);
    struct pt_mappings mappings;

    pt_mappings_init(&mappings);

    struct pt_dump *dump = pt_dump_open("input", file, &mappings, NULL);

    if (dump) {
        check(dump);
        pt_dump_free(dump);
    }
    pt_mappings_clear(&mappings);
    return 0;
}
