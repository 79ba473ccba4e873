#include "cores/ntfs/volume.h"

enum {
    SMALLEST_SECTOR = 256,
    LARGEST_SECTOR = 4096,
    LARGEST_CLUSTER_BITS = 21,
};

const char *ntfs_status_text(enum ntfs_status status)
{
    static const char *const texts[] = {
        [NTFS_OK] = "it is sound",
        [NTFS_NOT_NTFS] = "it does not start with an NTFS boot sector",
        [NTFS_BAD_GEOMETRY] = "its boot sector has impossible sizes",
        [NTFS_UNREADABLE] = "the volume is cut short, or cannot be read",
        [NTFS_BAD_MFT] = "the MFT's own record does not say where the MFT lies",
        [NTFS_BAD_RECORD] = "the record's header is damaged",
        [NTFS_TORN_RECORD] = "the record was only partly written: a fix-up does not match",
        [NTFS_BAD_ATTRIBUTE] = "an attribute is missing, or does not fit",
        [NTFS_BAD_RUNS] = "an attribute's extents are damaged",
        [NTFS_BAD_LIST] = "the attribute list does not agree with the records",
        [NTFS_FOLDER_LOOP] = "its folders hold one another in a loop",
        [NTFS_NO_PATH] = "no path leads to it from the root",
    };

    return texts[status];
}

enum ntfs_status ntfs_volume_read(struct ntfs_volume *volume, uint64_t offset, void *to,
                                  size_t size)
{
    for (size_t done = 0, part; done < size; done += part, offset += part) {
        struct ntfs_block *block = &volume->cache[offset / NTFS_BLOCK_SIZE % NTFS_CACHED_BLOCKS];
        const size_t skipped = offset % NTFS_BLOCK_SIZE;

        if (block->size == 0 || block->offset != offset - skipped) {
            block->offset = offset - skipped;
            block->size = volume->read(volume->context, block->offset, block->bytes);
        }
        if (block->size <= skipped) {
            return NTFS_UNREADABLE;
        }
        part = size - done < block->size - skipped ? size - done : block->size - skipped;
        __builtin_memcpy((uint8_t *)to + done, block->bytes + skipped, part);
    }
    return NTFS_OK;
}

/* ---- Records ---- */

/* The MFT's extents follow one another. */
static const struct ntfs_extent *find_in_mft(const struct ntfs_volume *volume, uint64_t cluster)
{
    for (size_t low = 0, end = volume->mft_extent_count; low < end;) {
        const size_t middle = (low + end) / 2;
        const struct ntfs_extent *extent = &volume->mft[middle];

        if (cluster < extent->first) {
            end = middle;
        } else if (cluster - extent->first >= extent->count) {
            low = middle + 1;
        } else {
            return extent;
        }
    }
    return NULL;
}

/* The end of each stride holds a number that a write changes. What belongs there is in a table. */
static enum ntfs_status apply_fixups(uint8_t *bytes, size_t size)
{
    const struct ntfs_record *record = (const void *)bytes;
    const size_t count = size / NTFS_FIXUP_STRIDE;

    if (record->fixup_count != count + 1 ||
        !range_fits(record->fixups_offset, 2 * (count + 1), NTFS_FIXUP_STRIDE - 2)) {
        return NTFS_BAD_RECORD;
    }
    const uint8_t *table = bytes + record->fixups_offset;

    for (size_t i = 1; i <= count; i++) {
        uint8_t *end = bytes + i * NTFS_FIXUP_STRIDE - 2;

        if (load16(end) != load16(table)) {
            return NTFS_TORN_RECORD;
        }
        store16(end, load16(table + 2 * i));
    }
    return record->used_size <= size ? NTFS_OK : NTFS_BAD_RECORD;
}

enum ntfs_status ntfs_record_read(struct ntfs_volume *volume, uint64_t number, uint8_t *bytes)
{
    const size_t size = volume->record_size;
    const size_t part = size < volume->cluster_size ? size : volume->cluster_size;
    struct ntfs_record *record = (void *)bytes;

    for (size_t done = 0; done < size; done += part) {
        const uint64_t offset = number * size + done;
        const struct ntfs_extent *extent = find_in_mft(volume, offset / volume->cluster_size);

        if (!extent) {
            return NTFS_BAD_MFT;
        }
        if (ntfs_volume_read(volume,
                             offset + (extent->place - extent->first) * volume->cluster_size,
                             bytes + done, part) != NTFS_OK) {
            return NTFS_UNREADABLE;
        }
    }
    if (record->magic == 0 ||
        (record->magic == NTFS_RECORD_MAGIC && !(record->flags & NTFS_IN_USE))) {
        record->flags = 0;
        return NTFS_OK;
    }
    return record->magic == NTFS_RECORD_MAGIC ? apply_fixups(bytes, size) : NTFS_BAD_RECORD;
}

/* ---- Opening ---- */

static bool is_power_of_2(uint64_t number, uint64_t lowest, uint64_t highest)
{
    return number >= lowest && number <= highest && (number & (number - 1)) == 0;
}

static uint64_t from_exponent(unsigned exponent)
{
    return exponent <= LARGEST_CLUSTER_BITS ? 1ULL << exponent : 0;
}

static bool take_geometry(struct ntfs_volume *volume, const struct ntfs_boot_sector *boot)
{
    const uint64_t sectors = boot->cluster_sectors > 0x80
                                 ? from_exponent(0x100U - boot->cluster_sectors)
                                 : boot->cluster_sectors;
    const uint64_t cluster_size = sectors * boot->sector_size;
    const uint64_t record_size = boot->record_clusters < 0
                                     ? from_exponent((unsigned)-boot->record_clusters)
                                     : (unsigned)boot->record_clusters * cluster_size;

    if (!is_power_of_2(boot->sector_size, SMALLEST_SECTOR, LARGEST_SECTOR) ||
        !is_power_of_2(cluster_size, SMALLEST_SECTOR, 1 << LARGEST_CLUSTER_BITS) ||
        !is_power_of_2(record_size, NTFS_FIXUP_STRIDE, NTFS_MAX_RECORD_SIZE) ||
        boot->sector_count > INT64_MAX / LARGEST_SECTOR) {
        return false;
    }
    volume->cluster_size = (uint32_t)cluster_size;
    volume->record_size = (uint32_t)record_size;
    volume->cluster_count = boot->sector_count / sectors;
    return boot->mft_cluster < volume->cluster_count;
}

static uint64_t mft_end(const struct ntfs_volume *volume)
{
    const size_t count = volume->mft_extent_count;

    return count == 0 ? 0 : volume->mft[count - 1].first + volume->mft[count - 1].count;
}

static enum ntfs_status add_mft_extent(void *context, const struct ntfs_extent *extent)
{
    struct ntfs_volume *volume = context;

    if (extent->place == NTFS_HOLE || extent->first != mft_end(volume) ||
        !range_fits(extent->first, extent->count, volume->cluster_count) ||
        volume->mft_extent_count == NTFS_MAX_MFT_EXTENTS) {
        return NTFS_BAD_MFT;
    }
    volume->mft[volume->mft_extent_count++] = *extent;
    return NTFS_OK;
}

/* Each piece tells where the record with the next one is. */
static enum ntfs_status add_mft_piece(void *context, const struct ntfs_attribute *attribute)
{
    struct ntfs_volume *volume = context;
    const struct ntfs_nonresident *piece = (const void *)attribute;

    if (attribute->name_length != 0 || !attribute->is_nonresident) {
        return NTFS_OK;
    }
    if (piece->first_cluster == 0) {
        volume->mft_extent_count = 0;
        volume->record_count = piece->initialized_size / volume->record_size;
    }
    return ntfs_extents_visit(volume, piece, add_mft_extent, volume);
}

enum ntfs_status ntfs_volume_open(struct ntfs_volume *volume, struct ntfs_file *scratch)
{
    struct ntfs_boot_sector boot;

    if (ntfs_volume_read(volume, 0, &boot, sizeof(boot)) != NTFS_OK ||
        load64(boot.name) != load64("NTFS    ")) {
        return NTFS_NOT_NTFS;
    }
    if (!take_geometry(volume, &boot)) {
        return NTFS_BAD_GEOMETRY;
    }
    /* That is enough to read the record that has the real extents. */
    volume->mft[0] =
        (struct ntfs_extent){0, boot.mft_cluster, NTFS_MAX_RECORD_SIZE / SMALLEST_SECTOR};
    volume->mft_extent_count = 1;

    enum ntfs_status status = ntfs_file_open(scratch, volume, NTFS_MFT_RECORD);

    if (status == NTFS_OK && ntfs_file_exists(scratch)) {
        status = ntfs_file_visit(scratch, NTFS_DATA, add_mft_piece, volume);
    }
    const bool is_whole =
        status == NTFS_OK && volume->record_count > NTFS_ROOT_RECORD &&
        volume->record_count <= mft_end(volume) * volume->cluster_size / volume->record_size;

    return is_whole || status == NTFS_UNREADABLE ? status : NTFS_BAD_MFT;
}
