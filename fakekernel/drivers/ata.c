#include "fakekernel/drivers/disk.h"

static USHORT AtaPort(ULONG Position, ULONG Register)
{
    return (USHORT)((Position < 2 ? ATA_FIRST_PORTS : ATA_SECOND_PORTS) + Register);
}

/* Where nothing is connected, the status is all zeros or all ones. */
static BOOLEAN AtaAwait(ULONG Position, UCHAR Wanted)
{
    UCHAR Status;

    while ((Status = __inbyte(AtaPort(Position, ATA_STATUS))) != UCHAR_MAX && (Status & ATA_BUSY)) {
        KiPause();
    }
    return (Status & (Wanted | ATA_FAILED)) == Wanted;
}

static NTSTATUS AtaPerform(ULONG Position, enum ata_command Command, ULONG First, ULONG Count,
                           PULONG Words)
{
    const USHORT Data = AtaPort(Position, ATA_DATA);

    __outbyte(
        AtaPort(Position, ATA_SELECT),
        (UCHAR)(ATA_SELECT_BY_ADDRESS | (Position % 2 ? ATA_SELECT_SECOND : 0) | First >> 24));
    __outbyte(AtaPort(Position, ATA_CONTROL), ATA_CONTROL_NO_INTERRUPTS);
    __outbyte(AtaPort(Position, ATA_COUNT), (UCHAR)Count);
    for (ULONG Byte = 0; Byte < 3; Byte++) {
        __outbyte(AtaPort(Position, ATA_ADDRESS + Byte), (UCHAR)(First >> 8 * Byte));
    }
    __outbyte(AtaPort(Position, ATA_COMMAND), (UCHAR)Command);
    for (ULONG Sector = 0; Sector < Count; Sector++) {
        if (!AtaAwait(Position, ATA_WANTS_DATA)) {
            return STATUS_IO_DEVICE_ERROR;
        }
        for (ULONG Word = 0; Word < ATA_SECTOR_SIZE / sizeof(*Words); Word++, Words++) {
            if (Command == ATA_WRITE) {
                __outdword(Data, *Words);
            } else {
                *Words = __indword(Data);
            }
        }
    }
    return AtaAwait(Position, ATA_READY) ? STATUS_SUCCESS : STATUS_IO_DEVICE_ERROR;
}

NTSTATUS AtaTransfer(ULONG Position, enum ata_command Command, ULONG First, ULONG Count,
                     PVOID Buffer)
{
    NTSTATUS Status;
    ULONG Done = 0;

    do {
        const ULONG Part = min(Count - Done, ATA_MAX_TRANSFER);

        Status = AtaPerform(Position, Command, First + Done, Part,
                            (PULONG)((PUCHAR)Buffer + (SIZE_T)Done * ATA_SECTOR_SIZE));
        Done += Part;
    } while (NT_SUCCESS(Status) && Done < Count);
    return Status;
}

ULONG AtaCountSectors(ULONG Position)
{
    UCHAR Identity[ATA_SECTOR_SIZE];

    return NT_SUCCESS(AtaTransfer(Position, ATA_IDENTIFY, 0, 1, Identity))
               ? load32(Identity + ATA_IDENTITY_SECTORS)
               : 0;
}
