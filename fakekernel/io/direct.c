/* Requests that the kernel makes of a file object, with no handle. They need no APC. */
#include "fakekernel/io/file.h"
#include "fakekernel/io/system.h"

/* The caller's own buffer serves as the system buffer. */
static NTSTATUS IopExchange(PFILE_OBJECT File, UCHAR Major, ULONG Class, ULONG Length, PVOID Buffer,
                            PULONG Returned)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    PIRP Irp = IopAllocateFileRequest(File, Device, Major, KernelMode);
    ULONG_PTR Information;

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Irp->Flags = IRP_SYNCHRONOUS_API | IRP_BUFFERED_IO;
    Irp->AssociatedIrp.SystemBuffer = Buffer;
    IopSetClass(IoGetNextIrpStackLocation(Irp), Class, Length);

    const NTSTATUS Status = IopSendRequest(Device, Irp, &Information);
    *Returned = (ULONG)Information;
    return Status;
}

NTSTATUS NTAPI IoQueryFileInformation(PFILE_OBJECT File, FILE_INFORMATION_CLASS Class, ULONG Length,
                                      PVOID Buffer, PULONG Returned)
{
    return IopExchange(File, IRP_MJ_QUERY_INFORMATION, Class, Length, Buffer, Returned);
}

NTSTATUS NTAPI IoQueryVolumeInformation(PFILE_OBJECT File, FS_INFORMATION_CLASS Class, ULONG Length,
                                        PVOID Buffer, PULONG Returned)
{
    return IopExchange(File, IRP_MJ_QUERY_VOLUME_INFORMATION, Class, Length, Buffer, Returned);
}

NTSTATUS IoQueryFileSize(PFILE_OBJECT File, PULONG64 Size)
{
    FILE_STANDARD_INFORMATION Standard = {0};
    ULONG Returned;
    const NTSTATUS Status = IoQueryFileInformation(File, FileStandardInformation, sizeof(Standard),
                                                   &Standard, &Returned);

    *Size = Standard.EndOfFile.QuadPart;
    return NT_SUCCESS(Status) && Standard.Directory ? STATUS_FILE_IS_A_DIRECTORY : Status;
}

NTSTATUS IoSetFileSize(PFILE_OBJECT File, ULONG64 Size)
{
    ULONG Returned;

    return IopExchange(File, IRP_MJ_SET_INFORMATION, FileEndOfFileInformation, sizeof(Size), &Size,
                       &Returned);
}

static NTSTATUS IopPage(PFILE_OBJECT File, UCHAR Major, ULONG64 Offset, PVOID Buffer, ULONG Length,
                        PULONG_PTR Moved)
{
    PDEVICE_OBJECT Device = IoGetRelatedDeviceObject(File);
    PIRP Irp = IopAllocateFileRequest(File, Device, Major, KernelMode);

    if (!Irp) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    NTSTATUS Status = IopAttachTransfer(Irp, Device, Buffer, Length, (LONG64)Offset);
    /* Filters count on an MDL with paging I/O, whatever the device asks for. */
    if (NT_SUCCESS(Status) && !Irp->MdlAddress) {
        if (IoAllocateMdl(Buffer, Length, FALSE, FALSE, Irp)) {
            MmBuildMdlForNonPagedPool(Irp->MdlAddress);
        } else {
            Status = STATUS_INSUFFICIENT_RESOURCES;
        }
    }
    if (!NT_SUCCESS(Status)) {
        IopAbandonRequest(Irp);
        return Status;
    }
    /* IRP_SYNCHRONOUS_PAGING_IO shares its bit with IRP_INPUT_OPERATION. */
    Irp->Flags |= (Irp->Flags & IRP_BUFFERED_IO ? 0 : IRP_SYNCHRONOUS_PAGING_IO) | IRP_PAGING_IO |
                  IRP_NOCACHE;
    return IopSendRequest(Device, Irp, Moved);
}

NTSTATUS IoReadFileRange(PFILE_OBJECT File, ULONG64 Offset, PVOID Buffer, ULONG Length)
{
    ULONG_PTR Moved = 0;
    const NTSTATUS Status = IopPage(File, IRP_MJ_READ, Offset, Buffer, Length, &Moved);

    if (!NT_SUCCESS(Status) && Status != STATUS_END_OF_FILE) {
        return Status;
    }
    if (Moved < Length) {
        RtlZeroMemory((PUCHAR)Buffer + Moved, Length - Moved);
    }
    return STATUS_SUCCESS;
}

NTSTATUS IoWriteFileRange(PFILE_OBJECT File, ULONG64 Offset, const VOID *Buffer, ULONG Length)
{
    return IopPage(File, IRP_MJ_WRITE, Offset, (PVOID)Buffer, Length, NULL);
}
