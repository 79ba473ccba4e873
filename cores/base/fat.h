/* FAT on disk, after Microsoft's "FAT32 File System Specification". */
#pragma once

#include "cores/base/bytes.h"

enum {
    FAT_SECTOR_SIZE = 512,
    FAT_BOOT_SIGNATURE = 0xaa55,
    FAT_FIRST_CLUSTER = 2,
    FAT_FEWEST_CLUSTERS_16 = 4085,
    FAT_FEWEST_CLUSTERS_32 = 65525,
    FAT_FIRST_YEAR = 1980,
    FAT_FIXED_MEDIUM = 0xf8,
    FAT_HAS_SERIAL_NUMBER = 0x29,
    FAT_SHORT_NAME_SIZE = 11,
    FAT_MOST_ENTRIES = 65536, /* in a folder */
};

struct fat_identity {
    uint8_t drive;
    uint8_t state;
    uint8_t signature;
    uint32_t serial_number;
    char label[FAT_SHORT_NAME_SIZE];
    char type[8];
} WIRE_FORMAT;

struct fat_boot_sector {
    uint8_t jump[3];
    char maker[8];
    uint16_t sector_size;
    uint8_t cluster_sectors;
    uint16_t reserved_sectors;
    uint8_t table_count;
    uint16_t root_entries;
    uint16_t sectors_16;
    uint8_t medium;
    uint16_t table_sectors_16;
    uint16_t track_sectors;
    uint16_t heads;
    uint32_t hidden_sectors;
    uint32_t sectors_32;
    union {
        struct fat_identity identity;
        struct {
            uint32_t table_sectors;
            uint16_t flags;
            uint16_t version;
            uint32_t root_cluster;
            uint16_t hints_sector;
            uint8_t unused[14];
            struct fat_identity identity;
        } WIRE_FORMAT fat32;
        uint8_t code[474];
    };
    uint16_t signature;
} WIRE_FORMAT;
_Static_assert(sizeof(struct fat_boot_sector) == FAT_SECTOR_SIZE, "boot sector");

/* FAT32's FSInfo sector. */
struct fat_hints {
    uint8_t unused[488];
    uint32_t free_clusters;
    uint8_t also_unused[20];
} WIRE_FORMAT;

enum {
    FAT_NO_MORE_ENTRIES = 0x00, /* These three are the first byte of a name. */
    FAT_ESCAPED_DELETED = 0x05,
    FAT_DELETED = 0xe5,
    FAT_LABEL = 0x08, /* These two are attributes. */
    FAT_LONG_NAME = 0x0f,
    FAT_LOWER_CASE_BASE = 0x08,
    FAT_LOWER_CASE_EXTENSION = 0x10,
    FAT_LAST_PART = 0x40,
    FAT_PART_LENGTH = 13,
};

struct fat_entry {
    uint8_t name[FAT_SHORT_NAME_SIZE];
    uint8_t attributes;
    uint8_t cases;
    uint8_t created_hundredths;
    uint32_t created; /* the date above the time */
    uint16_t accessed;
    uint16_t cluster_high;
    uint32_t written;
    uint16_t cluster_low;
    uint32_t size;
} WIRE_FORMAT;

/* The parts of a long name come before its entry, the last one first. */
struct fat_name_part {
    uint8_t number; /* from 1 */
    uint8_t start[10];
    uint8_t attributes;
    uint8_t type;
    uint8_t checksum; /* of the short name */
    uint8_t middle[12];
    uint16_t cluster;
    uint8_t end[4];
} WIRE_FORMAT;
_Static_assert(sizeof(struct fat_entry) == 32 && sizeof(struct fat_name_part) == 32, "entry");

static inline bool fat_is_boot_sector(const struct fat_boot_sector *boot)
{
    return (boot->jump[0] == 0xeb || boot->jump[0] == 0xe9) &&
           boot->sector_size == FAT_SECTOR_SIZE && __builtin_popcount(boot->cluster_sectors) == 1 &&
           boot->reserved_sectors != 0 && boot->table_count != 0 &&
           boot->signature == FAT_BOOT_SIGNATURE;
}
