#include "cores/ntfs/snapshot.h"

/* ---- Paths ---- */

static const struct ntfs_file_name *name_of(const struct ntfs_attribute *attribute)
{
    const struct ntfs_file_name *name = ntfs_value_of(attribute, sizeof(*name));

    return name ? ntfs_value_of(attribute, sizeof(*name) + 2UL * name->length) : NULL;
}

struct climb {
    struct ntfs_snapshot *snapshot;
    uint64_t parent; /* 0 until a name is found */
};

static enum ntfs_status prepend_name(void *context, const struct ntfs_attribute *attribute)
{
    struct climb *climb = context;
    struct ntfs_snapshot *snapshot = climb->snapshot;
    const struct ntfs_file_name *name = name_of(attribute);

    if (!name || name->namespace == NTFS_DOS_NAMESPACE || climb->parent != 0) {
        return NTFS_OK;
    }
    if (snapshot->path_start <= name->length) {
        return NTFS_NO_PATH;
    }
    snapshot->path_start -= name->length;
    __builtin_memcpy(&snapshot->path[snapshot->path_start], name->text, 2UL * name->length);
    snapshot->path[--snapshot->path_start] = '\\';
    climb->parent = name->parent;
    return NTFS_OK;
}

/* Brent's method notices a loop. */
static enum ntfs_status find_path(struct ntfs_snapshot *snapshot, uint64_t reference)
{
    struct ntfs_file *folder = &snapshot->folder;
    uint64_t landmark = UINT64_MAX;

    snapshot->path_start = NTFS_MAX_PATH;
    for (unsigned steps = 0; ntfs_number_of(reference) != NTFS_ROOT_RECORD; steps++) {
        struct climb climb = {snapshot, 0};

        if (reference == landmark) {
            return NTFS_FOLDER_LOOP;
        }
        landmark = (steps & (steps - 1)) == 0 ? reference : landmark;
        if (ntfs_file_open(folder, &snapshot->volume, ntfs_number_of(reference)) != NTFS_OK ||
            !ntfs_file_exists(folder) || folder->record.sequence != ntfs_sequence_of(reference) ||
            ntfs_file_visit(folder, NTFS_FILE_NAME, prepend_name, &climb) != NTFS_OK ||
            climb.parent == 0) {
            return NTFS_NO_PATH;
        }
        reference = climb.parent;
    }
    return NTFS_OK;
}

/* ---- One file's line ---- */

struct line {
    struct ntfs_snapshot *snapshot;
    struct json_out out;
    const char *separator; /* for the next item of the list at hand */
    bool has_information;
    bool has_stream;
    uint64_t next_cluster; /* of that stream */
    enum ntfs_status path_status;
};

static enum ntfs_status put_information(void *context, const struct ntfs_attribute *attribute)
{
    struct line *line = context;
    const struct ntfs_standard_information *value = ntfs_value_of(attribute, sizeof(*value));

    if (value && !line->has_information) {
        json_put_hex(line->out, ", \"attributes\": ", value->attributes);
        line->has_information = true;
    }
    return NTFS_OK;
}

static void put_path(struct line *line, const struct ntfs_file_name *name)
{
    struct ntfs_snapshot *snapshot = line->snapshot;
    const size_t length = snapshot->file.number == NTFS_ROOT_RECORD ? 0 : name->length;

    if (snapshot->latest_folder != name->parent) {
        snapshot->latest_folder = name->parent;
        snapshot->path_status = find_path(snapshot, name->parent);
    }
    if (snapshot->path_status != NTFS_OK) {
        line->path_status = snapshot->path_status;
        return;
    }
    snapshot->path[NTFS_MAX_PATH] = '\\';
    __builtin_memcpy(&snapshot->path[NTFS_MAX_PATH + 1], name->text, 2 * length);
    json_put_utf16(line->out, ", \"path\": ", &snapshot->path[snapshot->path_start],
                   NTFS_MAX_PATH - snapshot->path_start + 1 + length);
}

static enum ntfs_status put_name(void *context, const struct ntfs_attribute *attribute)
{
    struct line *line = context;
    const struct ntfs_file_name *name = name_of(attribute);

    if (!name) {
        return NTFS_BAD_ATTRIBUTE;
    }
    if (name->namespace != NTFS_DOS_NAMESPACE) {
        json_put(line->out, line->separator);
        json_put_number(line->out, "{\"parent\": ", ntfs_number_of(name->parent));
        json_put_utf16(line->out, ", \"name\": ", name->text, name->length);
        put_path(line, name);
        json_put(line->out, "}");
        line->separator = ", ";
    }
    return NTFS_OK;
}

static enum ntfs_status put_extent(void *context, const struct ntfs_extent *extent)
{
    struct line *line = context;

    line->next_cluster = extent->first + extent->count;
    if (extent->place != NTFS_HOLE) {
        json_put(line->out, line->separator);
        json_put_number(line->out, "[", extent->first);
        json_put_number(line->out, ", ", extent->place);
        json_put_number(line->out, ", ", extent->count);
        json_put(line->out, "]");
        line->separator = ", ";
    }
    return NTFS_OK;
}

static enum ntfs_status put_stream(void *context, const struct ntfs_attribute *attribute)
{
    struct line *line = context;
    const struct ntfs_nonresident *piece = (const void *)attribute;
    const bool is_resident = !attribute->is_nonresident;

    if (is_resident || piece->first_cluster == 0) {
        json_put(line->out, line->has_stream ? "]}, " : "");
        json_put_utf16(line->out, "{\"name\": ",
                       (const uint8_t *)attribute +
                           (attribute->name_length ? attribute->name_offset : 0),
                       attribute->name_length);
        json_put_number(line->out, ", \"size\": ",
                        is_resident ? ((const struct ntfs_resident *)attribute)->value_size
                                    : piece->data_size);
        json_put_number(line->out, ", \"allocated\": ", is_resident ? 0 : piece->allocated_size);
        json_put_flag(line->out, ", \"resident\": ", is_resident);
        json_put(line->out, ", \"extents\": [");
        line->has_stream = true;
        line->next_cluster = 0;
        line->separator = "";
    } else if (piece->first_cluster != line->next_cluster) {
        return NTFS_BAD_RUNS;
    }
    return is_resident ? NTFS_OK
                       : ntfs_extents_visit(&line->snapshot->volume, piece, put_extent, line);
}

static enum ntfs_status put_list(struct line *line, const char *start,
                                 enum ntfs_attribute_type type, ntfs_attribute_visitor *put)
{
    json_put(line->out, start);
    line->separator = "";
    line->has_stream = false;
    line->next_cluster = 0;

    const enum ntfs_status status = ntfs_file_visit(&line->snapshot->file, type, put, line);

    json_put(line->out, line->has_stream ? "]}]" : "]");
    return status;
}

static enum ntfs_status put_line(struct line *line)
{
    struct ntfs_file *file = &line->snapshot->file;

    json_put_number(line->out, "{\"record\": ", file->number);
    json_put_number(line->out, ", \"sequence\": ", file->record.sequence);
    json_put_flag(line->out, ", \"directory\": ", file->record.flags & NTFS_IS_DIRECTORY);

    const enum ntfs_status status =
        ntfs_file_visit(file, NTFS_STANDARD_INFORMATION, put_information, line)
            ?: put_list(line, ", \"names\": [", NTFS_FILE_NAME, put_name)
            ?: put_list(line, ", \"streams\": [", NTFS_DATA, put_stream)
            ?: put_list(line, ", \"indexes\": [", NTFS_INDEX_ALLOCATION, put_stream);

    json_put(line->out, "}\n");
    return status != NTFS_OK || line->has_information ? status : NTFS_BAD_ATTRIBUTE;
}

/* A first pass writes nothing, so that a damaged file leaves no half of a line. */
static enum ntfs_status put_file(struct ntfs_snapshot *snapshot)
{
    struct line line = {.snapshot = snapshot, .out = snapshot->out};

    return put_line(&(struct line){.snapshot = snapshot}) ?: put_line(&line) ?: line.path_status;
}

enum ntfs_status ntfs_snapshot_take(struct ntfs_snapshot *snapshot)
{
    struct ntfs_volume *volume = &snapshot->volume;
    enum ntfs_status status = ntfs_volume_open(volume, &snapshot->file);

    if (status != NTFS_OK) {
        return status;
    }
    snapshot->path_status = NTFS_NO_PATH; /* for a parent of 0 */
    for (uint64_t number = 0; number < volume->record_count; number++) {
        if (ntfs_record_read(volume, number, snapshot->file.bytes) == NTFS_UNREADABLE) {
            return NTFS_UNREADABLE;
        }
        status = ntfs_file_open(&snapshot->file, volume, number);
        if (status == NTFS_OK && ntfs_file_exists(&snapshot->file)) {
            status = put_file(snapshot);
        }
        if (status != NTFS_OK) {
            snapshot->on_damage(snapshot->out.context, number, status);
        }
    }
    return NTFS_OK;
}
