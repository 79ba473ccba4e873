#include "sim/scenario/disks.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cores/base/fat.h"

enum {
    ROOT_ENTRIES = 512,
    TABLE_COUNT = 2,
    MOST_CLUSTERS = 32768,
};

/* An empty FAT16 volume, with no partition table. The rest of the file reads as zeros. */
static bool format(int file, uint32_t sectors)
{
    static const uint8_t table_start[] = {FAT_FIXED_MEDIUM, 0xff, 0xff, 0xff};
    const uint32_t cluster_sectors = 1U << g_bit_storage((sectors - 1) / MOST_CLUSTERS) >> 1;
    const uint32_t table_size = (FAT_FIRST_CLUSTER + sectors / cluster_sectors) * sizeof(uint16_t);
    const struct fat_boot_sector boot = {
        .jump = {0xeb, 0x3c, 0x90},
        .maker = {'n', 't', 's', 'i', 'm', ' ', ' ', ' '},
        .sector_size = FAT_SECTOR_SIZE,
        .cluster_sectors = (uint8_t)cluster_sectors,
        .reserved_sectors = 1,
        .table_count = TABLE_COUNT,
        .root_entries = ROOT_ENTRIES,
        .medium = FAT_FIXED_MEDIUM,
        .table_sectors_16 = (uint16_t)(table_size / FAT_SECTOR_SIZE + 1),
        .sectors_32 = sectors,
        .signature = FAT_BOOT_SIGNATURE,
    };
    bool is_done = ftruncate(file, (off_t)sectors * FAT_SECTOR_SIZE) == 0 &&
                   write(file, &boot, sizeof(boot)) == sizeof(boot);

    for (off_t i = 0; is_done && i < TABLE_COUNT; i++) {
        is_done = pwrite(file, table_start, sizeof(table_start),
                         (1 + i * boot.table_sectors_16) * FAT_SECTOR_SIZE) == sizeof(table_start);
    }
    return is_done;
}

static bool open_one(const struct scenario_disk *wanted, struct machine_disk *disk, GError **error)
{
    const char *name = wanted->path ?: "the empty disk";
    const int file = wanted->path ? open(name, (wanted->is_written ? O_RDWR : O_RDONLY) | O_CLOEXEC)
                                  : memfd_create("ntsim-disk", MFD_CLOEXEC);

    if (file < 0) {
        return refuse_errno(error, name, "cannot open");
    }
    *disk = (struct machine_disk){.name = name, .file = file};
    if (wanted->path ? read(file, &(char){0}, 1) < 0 : !format(file, wanted->sector_count)) {
        return refuse_errno(error, name, wanted->path ? "cannot read" : "cannot make");
    }
    const off_t sectors = lseek(file, 0, SEEK_END) / ATA_SECTOR_SIZE;

    disk->sector_count = (uint32_t)sectors;
    return (sectors > 0 && sectors <= ATA_MAX_SECTORS) ||
           refuse(error, "%s: a disk has at least 512 bytes, and less than 128 GiB", name);
}

bool disks_open(const struct scenario *scenario, struct machine_disk disks[static ATA_DISK_COUNT],
                GError **error)
{
    for (size_t i = 0; i < scenario->disk_count; i++) {
        if (!open_one(&scenario->disks[i], &disks[i], error)) {
            return scenario_blame(scenario, scenario->disks[i].line, error);
        }
    }
    return true;
}

void disks_close(const struct machine_disk disks[static ATA_DISK_COUNT])
{
    for (size_t i = 0; i < ATA_DISK_COUNT && disks[i].name; i++) {
        close(disks[i].file);
    }
}
