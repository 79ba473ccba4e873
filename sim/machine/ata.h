/* The two ATA channels and their disks. A command takes no time, and raises no interrupt. */
#pragma once

#include "sim/machine/machine.h"

struct ata_channel {
    uint8_t registers[ATA_STATUS + 1];
    uint8_t command; /* that is transferring */
    uint32_t sector;
    uint32_t sectors_left;
    uint32_t offset;
    uint8_t buffer[ATA_SECTOR_SIZE];
};

struct ata {
    const struct machine_disk *disks;
    struct ata_channel channels[2];
    GHashTable *written; /* GBytes by disk and sector. The files stay as they are. */
};

void ata_init(struct ata *ata, const struct machine_disk *disks);
void ata_clear(struct ata *ata);

/* For a snapshot. Clear the copy when done. */
struct ata ata_copy(const struct ata *ata);

/* These two return false if the port is none of theirs. */
bool ata_read(struct ata *ata, uint16_t port, unsigned size, uint32_t *value);
bool ata_write(struct ata *ata, uint16_t port, unsigned size, uint32_t value);

/* Puts what has been written into the files of the disks that are to be written. */
bool ata_write_back(const struct ata *ata, GError **error);
