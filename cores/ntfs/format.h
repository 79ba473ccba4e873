/* NTFS on disk, as the Linux-NTFS project documents it. */
#pragma once

#include "cores/base/bytes.h"

enum {
    NTFS_MFT_RECORD = 0,
    NTFS_ROOT_RECORD = 5,
    NTFS_FIXUP_STRIDE = 512,        /* whatever the size of a sector */
    NTFS_RECORD_MAGIC = 0x454c4946, /* "FILE" */
    NTFS_DOS_NAMESPACE = 2,
};

struct ntfs_boot_sector {
    uint8_t jump[3];
    char name[8];
    uint16_t sector_size;
    uint8_t cluster_sectors; /* above 0x80, the negated exponent of 2 */
    uint8_t unused[26];
    uint64_t sector_count;
    uint64_t mft_cluster;
    uint64_t mirror_cluster;
    int8_t record_clusters; /* if negative, the negated exponent of its bytes */
} WIRE_FORMAT;
_Static_assert(offsetof(struct ntfs_boot_sector, record_clusters) == 0x40, "boot sector");

/* A reference has a record's number, and in the top 16 bits its sequence number. */
static inline uint64_t ntfs_number_of(uint64_t reference)
{
    return reference << 16 >> 16;
}

static inline uint16_t ntfs_sequence_of(uint64_t reference)
{
    return (uint16_t)(reference >> 48);
}

enum ntfs_record_flag {
    NTFS_IN_USE = 1,
    NTFS_IS_DIRECTORY = 2,
};

struct ntfs_record {
    uint32_t magic;
    uint16_t fixups_offset;
    uint16_t fixup_count;
    uint64_t log_sequence;
    uint16_t sequence;
    uint16_t link_count;
    uint16_t attributes_offset;
    uint16_t flags;
    uint32_t used_size;
    uint32_t size;
    uint64_t base; /* a reference, or 0 in a file's first record */
} WIRE_FORMAT;
_Static_assert(sizeof(struct ntfs_record) == 0x28, "record");

enum ntfs_attribute_type {
    NTFS_STANDARD_INFORMATION = 0x10,
    NTFS_ATTRIBUTE_LIST = 0x20,
    NTFS_FILE_NAME = 0x30,
    NTFS_DATA = 0x80,
    NTFS_INDEX_ALLOCATION = 0xa0,
};

#define NTFS_END_OF_ATTRIBUTES UINT32_MAX

struct ntfs_attribute {
    uint32_t type;
    uint32_t size;
    uint8_t is_nonresident;
    uint8_t name_length;
    uint16_t name_offset;
    uint16_t flags;
    uint16_t id;
} WIRE_FORMAT;

struct ntfs_resident {
    struct ntfs_attribute head;
    uint32_t value_size;
    uint16_t value_offset;
} WIRE_FORMAT;

/* A long one comes in pieces, of which only the first has the sizes. */
struct ntfs_nonresident {
    struct ntfs_attribute head;
    uint64_t first_cluster; /* in the attribute */
    uint64_t last_cluster;
    uint16_t runs_offset;
    uint8_t unused[6];
    uint64_t allocated_size;
    uint64_t data_size;
    uint64_t initialized_size;
} WIRE_FORMAT;
_Static_assert(sizeof(struct ntfs_nonresident) == 0x40, "attribute");

struct ntfs_list_entry {
    uint32_t type;
    uint16_t size;
    uint8_t name_length;
    uint8_t name_offset;
    uint64_t first_cluster;
    uint64_t record; /* a reference */
    uint16_t id;
} WIRE_FORMAT;

struct ntfs_standard_information {
    uint64_t created;
    uint64_t modified;
    uint64_t changed;
    uint64_t accessed;
    uint32_t attributes;
} WIRE_FORMAT;

struct ntfs_file_name {
    uint64_t parent; /* a reference */
    uint8_t stale_copies[0x38];
    uint8_t length;
    uint8_t namespace;
    uint8_t text[];
} WIRE_FORMAT;
_Static_assert(sizeof(struct ntfs_file_name) == 0x42, "file name");
