/* An NTFS volume's records and their attributes. The bytes may be hostile. */
#pragma once

#include "cores/ntfs/format.h"

enum {
    NTFS_MAX_RECORD_SIZE = 4096,
    NTFS_MAX_LIST_SIZE = 256 << 10, /* as in Windows */
    NTFS_MAX_MFT_EXTENTS = 16384,
    NTFS_BLOCK_SIZE = 32 << 10,
    NTFS_CACHED_BLOCKS = 64,
};

enum ntfs_status {
    NTFS_OK,
    NTFS_NOT_NTFS,
    NTFS_BAD_GEOMETRY,
    NTFS_UNREADABLE,
    NTFS_BAD_MFT,
    NTFS_BAD_RECORD,
    NTFS_TORN_RECORD,
    NTFS_BAD_ATTRIBUTE,
    NTFS_BAD_RUNS,
    NTFS_BAD_LIST,
    NTFS_FOLDER_LOOP,
    NTFS_NO_PATH,
};

#define NTFS_HOLE UINT64_MAX

/* In clusters. */
struct ntfs_extent {
    uint64_t first; /* in the attribute */
    uint64_t place; /* on the volume, or NTFS_HOLE */
    uint64_t count;
};

/* Reads a block at a multiple of NTFS_BLOCK_SIZE. Returns how many of its bytes there are. */
typedef size_t ntfs_reader(void *context, uint64_t offset, uint8_t *block);

/* Some 2.5 MiB. It starts as zeros, but for the first two. */
struct ntfs_volume {
    ntfs_reader *read;
    void *context;

    uint32_t cluster_size;
    uint32_t record_size;
    uint64_t cluster_count;
    uint64_t record_count;
    size_t mft_extent_count;
    struct ntfs_extent mft[NTFS_MAX_MFT_EXTENTS];

    struct ntfs_block {
        uint64_t offset;
        size_t size;
        uint8_t bytes[NTFS_BLOCK_SIZE];
    } cache[NTFS_CACHED_BLOCKS];
};

/* A file's first record, and room for the rest of what describes it. */
struct ntfs_file {
    struct ntfs_volume *volume;
    uint64_t number;
    union {
        struct ntfs_record record;
        uint8_t bytes[NTFS_MAX_RECORD_SIZE];
    };
    uint8_t extension[NTFS_MAX_RECORD_SIZE];
    size_t list_size; /* 0 if all attributes are in the first record */
    uint8_t list[NTFS_MAX_LIST_SIZE];
};

/* Any status but NTFS_OK ends the visit, and is its result. */
typedef enum ntfs_status ntfs_attribute_visitor(void *context, const struct ntfs_attribute *);
typedef enum ntfs_status ntfs_extent_visitor(void *context, const struct ntfs_extent *);

/* ---- volume.c ---- */

/* A clause for messages. */
const char *ntfs_status_text(enum ntfs_status status);

/* `scratch` is of no use afterwards. */
enum ntfs_status ntfs_volume_open(struct ntfs_volume *volume, struct ntfs_file *scratch);

/* Fails with NTFS_UNREADABLE. */
enum ntfs_status ntfs_volume_read(struct ntfs_volume *volume, uint64_t offset, void *to,
                                  size_t size);

/* Reads `record_size` bytes, and applies their fix-ups. One that is not in use has no flags. */
enum ntfs_status ntfs_record_read(struct ntfs_volume *volume, uint64_t number, uint8_t *bytes);

/* ---- file.c ---- */

/* If the record is free, or is part of another file, ntfs_file_exists is then false. */
enum ntfs_status ntfs_file_open(struct ntfs_file *file, struct ntfs_volume *volume,
                                uint64_t number);

static inline bool ntfs_file_exists(const struct ntfs_file *file)
{
    return (file->record.flags & NTFS_IN_USE) && file->record.base == 0;
}

/* Visits the attributes of a type, in whichever record they are. Each has been checked to fit. */
enum ntfs_status ntfs_file_visit(struct ntfs_file *file, uint32_t type,
                                 ntfs_attribute_visitor *visit, void *context);

/* The value of an attribute that is resident and has at least `size` bytes, or NULL. */
const void *ntfs_value_of(const struct ntfs_attribute *attribute, size_t size);

/* Visits one piece's extents. Each lies within the volume. */
enum ntfs_status ntfs_extents_visit(const struct ntfs_volume *volume,
                                    const struct ntfs_nonresident *piece,
                                    ntfs_extent_visitor *visit, void *context);
