/* The registers of a PC's two ATA channels, for transfers by the CPU with 28-bit addresses. */
#pragma once

enum {
    ATA_DISK_COUNT = 4, /* The second of a channel's two is chosen by ATA_SELECT_SECOND. */
    ATA_SECTOR_SIZE = 512,
    ATA_MAX_SECTORS = (1 << 28) - 1,
    ATA_MAX_TRANSFER = 256, /* sectors, which a count of 0 stands for */
    ATA_FIRST_PORTS = 0x1f0,
    ATA_SECOND_PORTS = 0x170,
    ATA_IDENTITY_SECTORS = 120, /* the offset of their count in what ATA_IDENTIFY gives */
};

/* From a channel's first port. */
enum ata_register {
    ATA_DATA,
    ATA_ERROR,
    ATA_COUNT,
    ATA_ADDRESS,    /* three of them, lowest first */
    ATA_SELECT = 6, /* with the address's top four bits */
    ATA_COMMAND,
    ATA_STATUS = ATA_COMMAND,
    ATA_CONTROL = 0x206,
};

enum {
    ATA_SELECT_SECOND = 0x10,
    ATA_SELECT_BY_ADDRESS = 0xe0,
    ATA_CONTROL_NO_INTERRUPTS = 0x02,
    ATA_ERROR_ABORTED = 0x04,
};

enum ata_status {
    ATA_FAILED = 0x01,
    ATA_WANTS_DATA = 0x08,
    ATA_READY = 0x40,
    ATA_BUSY = 0x80,
};

enum ata_command {
    ATA_READ = 0x20,
    ATA_WRITE = 0x30,
    ATA_FLUSH = 0xe7,
    ATA_IDENTIFY = 0xec,
};
