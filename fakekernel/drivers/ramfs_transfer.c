/* Reading and writing files, by IRP and by fast I/O. */
#include "fakekernel/drivers/volume.h"
#include "fakekernel/mm/user.h"

typedef struct _RAMFS_TRANSFER {
    PFILE_OBJECT File;
    BOOLEAN Writes;
    BOOLEAN Paging;
    LONG64 Offset;
    PVOID Buffer;
    ULONG Length;
} RAMFS_TRANSFER;

static VOID RamFsStopAtEnd(RAMFS_TRANSFER *Transfer, const RAMFS_DATA *Data)
{
    const ULONG Left = Transfer->Offset < Data->Size ? Data->Size - (ULONG)Transfer->Offset : 0;

    Transfer->Length = min(Transfer->Length, Left);
}

static NTSTATUS RamFsRead(RAMFS_TRANSFER *Transfer, RAMFS_NODE *Node)
{
    RamFsStopAtEnd(Transfer, &Node->Data);
    if (Transfer->Length == 0) {
        return STATUS_END_OF_FILE;
    }
    return RamFsReadData(&Node->Data, (ULONG)Transfer->Offset, Transfer->Buffer, Transfer->Length);
}

static NTSTATUS RamFsWrite(RAMFS_TRANSFER *Transfer, RAMFS_NODE *Node)
{
    const RAMFS_OPEN *Open = Transfer->File->FsContext2;
    const ULONG64 End = (ULONG64)Transfer->Offset + Transfer->Length;

    if (Transfer->Paging) {
        RamFsStopAtEnd(Transfer, &Node->Data);
    } else if (End > Node->Data.Size) {
        const NTSTATUS Status = RamFsSetSize(&Node->Data, End);
        if (!NT_SUCCESS(Status)) {
            return Status;
        }
    }
    if (!Open->KeepsWriteTime) {
        RamFsNoteWrite(Node);
    }
    Node->Basic.FileAttributes |= FILE_ATTRIBUTE_ARCHIVE;
    RamFsNoteChange(Node);

    const BOOLEAN GoesThrough =
        Transfer->File->Flags & (FO_WRITE_THROUGH | FO_NO_INTERMEDIATE_BUFFERING);
    const NTSTATUS Status =
        RamFsWriteData(&Node->Data, (ULONG)Transfer->Offset, Transfer->Buffer, Transfer->Length);

    return NT_SUCCESS(Status) && GoesThrough ? RamFsWriteBack(Node) : Status;
}

/*
 * Views may be newer than the file, and must see a write. Their lock is taken before the volume's.
 */
static VOID RamFsReconcileViews(const RAMFS_TRANSFER *Transfer, const RAMFS_NODE *Node)
{
    if (!Transfer->Paging && Node->Sections.DataSectionObject) {
        RamFsUnlock(Node->Data.Volume);
        MmCopyMappedFile(&Node->Sections, Transfer->Offset, Transfer->Buffer, Transfer->Length,
                         Transfer->Writes ? MmWriteAccess : MmReadAccess);
        RamFsLock(Node->Data.Volume);
    }
}

static NTSTATUS RamFsMoveBytes(RAMFS_TRANSFER *Transfer, PULONG_PTR Moved)
{
    PFILE_OBJECT File = Transfer->File;
    RAMFS_NODE *Node = File->FsContext;
    NTSTATUS Status = STATUS_SUCCESS;

    if (RamFsIsFolder(Node)) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    if (!Transfer->Paging && (File->Flags & FO_CLEANUP_COMPLETE)) {
        return STATUS_FILE_CLOSED;
    }
    if (Transfer->Writes && Transfer->Offset == IoEndOfFileOffset) {
        Transfer->Offset = Node->Data.Size;
    }
    if (Transfer->Offset < 0) {
        return STATUS_INVALID_PARAMETER;
    }
    if (Transfer->Length != 0) {
        Status = Transfer->Writes ? RamFsWrite(Transfer, Node) : RamFsRead(Transfer, Node);
    }
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    RamFsReconcileViews(Transfer, Node);
    if (!Transfer->Paging && (File->Flags & FO_SYNCHRONOUS_IO)) {
        File->CurrentByteOffset.QuadPart = Transfer->Offset + Transfer->Length;
    }
    *Moved = Transfer->Length;
    return STATUS_SUCCESS;
}

NTSTATUS RamFsTransfer(const RAMFS_REQUEST *Request)
{
    const IO_STACK_LOCATION *Location = Request->Location;
    RAMFS_TRANSFER Transfer = {
        .File = Request->File,
        .Writes = Location->MajorFunction == IRP_MJ_WRITE,
        .Paging = (Request->Irp->Flags & IRP_PAGING_IO) != 0,
        .Offset = Location->Parameters.Read.ByteOffset.QuadPart,
        .Buffer = Request->Buffer,
        .Length = Location->Parameters.Read.Length,
    };

    if (Location->MinorFunction & IRP_MN_MDL) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    const NTSTATUS Status = RamFsMoveBytes(&Transfer, &Request->Irp->IoStatus.Information);

    /* As on Windows, the first cached request is an IRP, and those after it may be fast. */
    if (NT_SUCCESS(Status) && !(Request->Irp->Flags & IRP_NOCACHE)) {
        Request->File->PrivateCacheMap = Request->Open;
    }
    return Status;
}

/* What is not in the cache is left to an IRP. */
static BOOLEAN RamFsFastTransfer(BOOLEAN Writes, PFILE_OBJECT File, const LARGE_INTEGER *Offset,
                                 PVOID Buffer, ULONG Length, PIO_STATUS_BLOCK IoStatus)
{
    RAMFS_TRANSFER Transfer = {File, Writes, FALSE, Offset->QuadPart, NULL, Length};
    const RAMFS_DATA *Data = &((RAMFS_NODE *)File->FsContext)->Data;
    BOOLEAN IsDone = TRUE;
    PMDL Mdl = NULL;

    IoStatus->Information = 0;
    IoStatus->Status = IoMapBuffer(Buffer, Length, KernelMode,
                                   Writes ? IoReadAccess : IoWriteAccess, &Mdl, &Transfer.Buffer);
    if (NT_SUCCESS(IoStatus->Status)) {
        RamFsLock(Data->Volume);
        IsDone = RamFsIsCached(Data, Transfer.Offset, Length);
        if (IsDone) {
            IoStatus->Status = RamFsMoveBytes(&Transfer, &IoStatus->Information);
        }
        RamFsUnlock(Data->Volume);
    }
    IoFreeMdlChain(Mdl);
    return IsDone;
}

BOOLEAN NTAPI RamFsFastRead(PFILE_OBJECT File, PLARGE_INTEGER Offset, ULONG Length, BOOLEAN Wait,
                            ULONG Key, PVOID Buffer, PIO_STATUS_BLOCK IoStatus,
                            PDEVICE_OBJECT Device)
{
    return Wait && RamFsFastTransfer(FALSE, File, Offset, Buffer, Length, IoStatus);
}

BOOLEAN NTAPI RamFsFastWrite(PFILE_OBJECT File, PLARGE_INTEGER Offset, ULONG Length, BOOLEAN Wait,
                             ULONG Key, PVOID Buffer, PIO_STATUS_BLOCK IoStatus,
                             PDEVICE_OBJECT Device)
{
    return Wait && RamFsFastTransfer(TRUE, File, Offset, Buffer, Length, IoStatus);
}
