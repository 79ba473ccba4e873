#include "cores/ntfs/volume.h"

#define ANY_ID UINT32_MAX

/* ---- One record's attributes ---- */

/* Its header and its size lie within the record. */
static bool is_sound(const struct ntfs_attribute *attribute)
{
    const struct ntfs_resident *resident = (const void *)attribute;
    const struct ntfs_nonresident *piece = (const void *)attribute;
    const uint32_t size = attribute->size;

    return (attribute->name_length == 0 ||
            range_fits(attribute->name_offset, 2ULL * attribute->name_length, size)) &&
           (attribute->is_nonresident
                ? size >= sizeof(*piece) && piece->runs_offset <= size &&
                      (piece->data_size | piece->allocated_size) <= INT64_MAX
                : size >= sizeof(*resident) &&
                      range_fits(resident->value_offset, resident->value_size, size));
}

/* To look for one id, and not find it, is a fault of the list that named it. */
static enum ntfs_status visit_record(const uint8_t *bytes, uint32_t type, uint32_t id,
                                     ntfs_attribute_visitor *visit, void *context)
{
    const struct ntfs_record *record = (const void *)bytes;

    for (size_t offset = record->attributes_offset;;) {
        if (range_fits(offset, sizeof(uint32_t), record->used_size) &&
            load32(bytes + offset) == NTFS_END_OF_ATTRIBUTES) {
            return id == ANY_ID ? NTFS_OK : NTFS_BAD_LIST;
        }
        if (!range_fits(offset, sizeof(struct ntfs_attribute), record->used_size)) {
            return NTFS_BAD_ATTRIBUTE;
        }
        const struct ntfs_attribute *attribute = (const void *)(bytes + offset);

        if (!range_fits(offset, attribute->size, record->used_size) || !is_sound(attribute)) {
            return NTFS_BAD_ATTRIBUTE;
        }
        if (attribute->type == type && (id == ANY_ID || id == attribute->id)) {
            const enum ntfs_status status = visit(context, attribute);

            if (status != NTFS_OK || id != ANY_ID) {
                return status;
            }
        }
        offset += attribute->size;
    }
}

const void *ntfs_value_of(const struct ntfs_attribute *attribute, size_t size)
{
    const struct ntfs_resident *resident = (const void *)attribute;

    return !attribute->is_nonresident && resident->value_size >= size
               ? (const uint8_t *)attribute + resident->value_offset
               : NULL;
}

/* ---- Extents ---- */

static uint64_t load_signed(const uint8_t *bytes, size_t size)
{
    uint64_t number = size != 0 && bytes[size - 1] > INT8_MAX ? UINT64_MAX : 0;

    while (size-- > 0) {
        number = number << 8 | bytes[size];
    }
    return number;
}

/* A run is a byte with two sizes, a count of clusters, and their distance from the run before. */
enum ntfs_status ntfs_extents_visit(const struct ntfs_volume *volume,
                                    const struct ntfs_nonresident *piece,
                                    ntfs_extent_visitor *visit, void *context)
{
    const uint8_t *bytes = (const uint8_t *)piece;
    struct ntfs_extent extent = {.first = piece->first_cluster};
    enum ntfs_status status = NTFS_OK;
    uint64_t place = 0;

    for (size_t offset = piece->runs_offset;
         status == NTFS_OK && offset < piece->head.size && bytes[offset] != 0;) {
        const size_t count_size = bytes[offset] % 16;
        const size_t distance_size = bytes[offset++] / 16;

        if (count_size > sizeof(place) || distance_size > sizeof(place) ||
            !range_fits(offset, count_size + distance_size, piece->head.size)) {
            return NTFS_BAD_RUNS;
        }
        extent.count = load_signed(bytes + offset, count_size);
        place += load_signed(bytes + offset + count_size, distance_size);
        extent.place = distance_size != 0 ? place : NTFS_HOLE;
        if (extent.count == 0 || !range_fits(extent.first, extent.count, INT64_MAX) ||
            (distance_size != 0 && !range_fits(place, extent.count, volume->cluster_count))) {
            return NTFS_BAD_RUNS;
        }
        status = visit(context, &extent);
        extent.first += extent.count;
        offset += count_size + distance_size;
    }
    return status != NTFS_OK || extent.first == piece->last_cluster + 1 ? status : NTFS_BAD_RUNS;
}

/* ---- The attribute list ---- */

static enum ntfs_status read_list_extent(void *context, const struct ntfs_extent *extent)
{
    struct ntfs_file *file = context;
    const uint64_t cluster_size = file->volume->cluster_size;

    if (extent->place == NTFS_HOLE) {
        return NTFS_BAD_LIST;
    }
    const uint64_t done = extent->first * cluster_size;
    const uint64_t size = extent->count * cluster_size;

    if (done >= file->list_size) {
        return NTFS_OK;
    }
    return ntfs_volume_read(
        file->volume, extent->place * cluster_size, file->list + done,
        (size_t)(size < file->list_size - done ? size : file->list_size - done));
}

static enum ntfs_status read_list(void *context, const struct ntfs_attribute *attribute)
{
    struct ntfs_file *file = context;
    const struct ntfs_nonresident *piece = (const void *)attribute;

    if (!attribute->is_nonresident) {
        file->list_size = ((const struct ntfs_resident *)attribute)->value_size;
        __builtin_memcpy(file->list, ntfs_value_of(attribute, 0), file->list_size);
        return NTFS_OK;
    }
    if (piece->first_cluster != 0 || piece->data_size > NTFS_MAX_LIST_SIZE ||
        (piece->last_cluster + 1) * file->volume->cluster_size < piece->data_size) {
        return NTFS_BAD_LIST;
    }
    file->list_size = (size_t)piece->data_size;
    return ntfs_extents_visit(file->volume, piece, read_list_extent, file);
}

enum ntfs_status ntfs_file_open(struct ntfs_file *file, struct ntfs_volume *volume, uint64_t number)
{
    const enum ntfs_status status = ntfs_record_read(volume, number, file->bytes);

    file->volume = volume;
    file->number = number;
    file->list_size = 0;
    return status == NTFS_OK && ntfs_file_exists(file)
               ? visit_record(file->bytes, NTFS_ATTRIBUTE_LIST, ANY_ID, read_list, file)
               : status;
}

/* An extension names its file's first record, and its own list is never read. So nothing loops. */
static enum ntfs_status visit_entry(struct ntfs_file *file, const struct ntfs_list_entry *entry,
                                    ntfs_attribute_visitor *visit, void *context)
{
    const struct ntfs_record *extension = (const void *)file->extension;
    const uint64_t number = ntfs_number_of(entry->record);

    if (number == file->number) {
        return visit_record(file->bytes, entry->type, entry->id, visit, context);
    }
    if (ntfs_record_read(file->volume, number, file->extension) != NTFS_OK ||
        !(extension->flags & NTFS_IN_USE) || ntfs_number_of(extension->base) != file->number) {
        return NTFS_BAD_LIST;
    }
    return visit_record(file->extension, entry->type, entry->id, visit, context);
}

enum ntfs_status ntfs_file_visit(struct ntfs_file *file, uint32_t type,
                                 ntfs_attribute_visitor *visit, void *context)
{
    enum ntfs_status status = NTFS_OK;

    if (file->list_size == 0) {
        return visit_record(file->bytes, type, ANY_ID, visit, context);
    }
    for (size_t offset = 0; status == NTFS_OK && offset < file->list_size;) {
        const struct ntfs_list_entry *entry = (const void *)(file->list + offset);

        if (!range_fits(offset, sizeof(*entry), file->list_size) || entry->size < sizeof(*entry)) {
            return NTFS_BAD_LIST;
        }
        if (entry->type == type) {
            status = visit_entry(file, entry, visit, context);
        }
        offset += entry->size;
    }
    return status;
}
