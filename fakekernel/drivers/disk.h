/* ATA disks, and the volume on each. */
#pragma once

#include "cores/base/ata.h"
#include "fakekernel/drivers/function.h"

/* Formats for DiskLink. */
#define DISK_NUMBER_LINK L"\\GLOBAL??\\PhysicalDrive%lu"
#define DISK_LETTER_LINK L"\\GLOBAL??\\%wc:"

typedef struct _DISK {
    IO_FUNCTION Function;
    ULONG Position; /* among the machine's four */
    WCHAR Letter;
    ULONG SectorCount;
    HANDLE Folder; /* \Device\HarddiskN */
    PDEVICE_OBJECT Volume;
} DISK;

/* Drive C counts as disk 0, and as volume 1. */
static inline ULONG DiskNumberOf(const DISK *Disk)
{
    return Disk->Position + 1;
}

/* ata.c, for one thread at a time. They poll, since the machine has no line for an interrupt. */
ULONG AtaCountSectors(ULONG Position); /* 0 if there is no disk */
NTSTATUS AtaTransfer(ULONG Position, enum ata_command Command, ULONG First, ULONG Count,
                     PVOID Buffer);

/* disk.c */
/* Whether a read or a write is of whole sectors among so many. */
BOOLEAN DiskIsInRange(const IO_STACK_LOCATION *Request, ULONG SectorCount);
NTSTATUS DiskControl(const DISK *Disk, PIRP Irp, ULONG Partition, ULONG SectorCount);
/* Makes a link in \GLOBAL??, or with no target deletes it. */
NTSTATUS DiskLink(PCWSTR Format, ULONG Value, PUNICODE_STRING Target);

/* partition.c. The volume is the first partition of `Sector`, or else the whole disk. */
NTSTATUS PartitionCreate(PDEVICE_OBJECT Disk, const UCHAR Sector[ATA_SECTOR_SIZE]);
VOID PartitionDelete(PDEVICE_OBJECT Volume);
