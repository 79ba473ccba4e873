#include "sim/pt/code/dump.h"

#include "sim/inspect/dump_format.h"
#include "sim/pt/code/minidump.h"

static struct pt_extent *extent_at(const struct pt_dump *dump, size_t index)
{
    return &g_array_index(dump->extents, struct pt_extent, index);
}

const void *pt_dump_at(const struct pt_dump *dump, uint64_t offset, uint64_t count, size_t size)
{
    return count <= SIZE_MAX / size ? g_bytes_get_region(dump->file, size, offset, count) : NULL;
}

void pt_dump_add(struct pt_dump *dump, struct pt_extent extent)
{
    struct pt_extent *last =
        dump->extents->len != 0 ? extent_at(dump, dump->extents->len - 1) : NULL;

    if (last && last->address + last->size == extent.address &&
        last->offset + last->size == extent.offset) {
        last->size += extent.size;
    } else if (extent.size != 0) {
        g_array_append_val(dump->extents, extent);
    }
}

static int compare_extents(const void *left, const void *right)
{
    const uint64_t first = ((const struct pt_extent *)left)->address;
    const uint64_t second = ((const struct pt_extent *)right)->address;

    return (first > second) - (first < second);
}

/* Cuts the extents to the file, and so that none overlaps another. Returns false if it is short. */
static bool tidy(struct pt_dump *dump)
{
    const size_t file_size = g_bytes_get_size(dump->file);
    bool is_whole = true;
    uint64_t covered = 0;
    guint kept = 0;

    g_array_sort(dump->extents, compare_extents);
    for (size_t i = 0; i < dump->extents->len; i++) {
        const struct pt_extent extent = *extent_at(dump, i);
        const uint64_t stored = MIN(extent.size, file_size - MIN(extent.offset, file_size));
        const uint64_t size = MIN(stored, UINT64_MAX - extent.address);
        const uint64_t overlap = covered - MIN(covered, extent.address);

        is_whole &= stored == extent.size;
        if (overlap < size) {
            *extent_at(dump, kept++) = (struct pt_extent){extent.address + overlap, size - overlap,
                                                          extent.offset + overlap};
            covered = extent.address + size;
        }
    }
    g_array_set_size(dump->extents, kept);
    return is_whole;
}

struct pt_dump *pt_dump_open(const char *path, GBytes *file, struct pt_mappings *mappings,
                             GError **error)
{
    struct pt_dump *dump = g_new0(struct pt_dump, 1);
    const char *fault = "it is neither a kernel dump nor a minidump";

    dump->file = g_bytes_ref(file);
    dump->extents = g_array_new(FALSE, FALSE, sizeof(struct pt_extent));

    const void *signature = pt_dump_at(dump, 0, 1, sizeof(uint32_t));

    if (signature && load32(signature) == load32(DUMP_SIGNATURE)) {
        fault = pt_dump_read_kernel(dump);
    } else if (signature && load32(signature) == load32(MINIDUMP_MAGIC)) {
        fault = pt_dump_read_mini(dump, mappings);
    }
    if (fault) {
        set_error(error, "%s: %s", path, fault);
        g_clear_pointer(&dump, pt_dump_free);
    } else if (!tidy(dump)) {
        warn("%s: it is truncated; the memory that it still has is used", path);
    }
    return dump;
}

void pt_dump_free(struct pt_dump *dump)
{
    g_array_unref(dump->extents);
    g_bytes_unref(dump->file);
    g_free(dump);
}

static int compare_with_extent(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct pt_extent *extent = element;

    return address < extent->address ? -1 : address - extent->address >= extent->size;
}

static size_t read_extent(const struct pt_dump *dump, uint64_t address, void *bytes, size_t size)
{
    const struct pt_extent *extent =
        dump->extents->len != 0 ? bsearch(&address, dump->extents->data, dump->extents->len,
                                          sizeof(*extent), compare_with_extent)
                                : NULL;

    if (!extent) {
        return 0;
    }
    size = MIN(size, extent->size - (address - extent->address));
    memcpy(bytes, pt_dump_at(dump, extent->offset + (address - extent->address), size, 1), size);
    return size;
}

static bool read_physical(void *context, uint64_t address, void *buffer, size_t size)
{
    return read_extent(context, address, buffer, size) == size;
}

size_t pt_dump_read(const struct pt_dump *dump, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct physical_memory memory = {read_physical, (void *)dump};

    return dump->paging.cr0 & CR0_PG ? memory_read(&memory, &dump->paging, address, bytes, size)
                                     : read_extent(dump, address, bytes, size);
}
