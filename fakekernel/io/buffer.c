/* A request's buffers: buffered, direct and neither I/O. */
#include "fakekernel/io/request.h"

static MAY_FAULT VOID IopMoveBytes(PVOID To, const VOID *From, SIZE_T Size)
{
    RtlCopyMemory(To, From, Size);
}

NTSTATUS IopCopy(PVOID To, const VOID *From, SIZE_T Size)
{
    __try {
        IopMoveBytes(To, From, Size);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

NTSTATUS IopAttachSystemBuffer(PIRP Irp, const VOID *Input, ULONG InputSize, PVOID Output,
                               ULONG OutputSize)
{
    const ULONG Size = max(InputSize, OutputSize);

    if (Size == 0) {
        return STATUS_SUCCESS;
    }
    Irp->AssociatedIrp.SystemBuffer = ExAllocatePoolWithTag(NonPagedPoolNx, Size, POOL_TAG("IoSB"));
    if (!Irp->AssociatedIrp.SystemBuffer) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    Irp->Flags |= IRP_BUFFERED_IO | IRP_DEALLOCATE_BUFFER;
    if (Output && OutputSize != 0) {
        Irp->Flags |= IRP_INPUT_OPERATION;
        Irp->UserBuffer = Output;
        IopRequestOf(Irp)->OutputSize = OutputSize;
    }
    return Input ? IopCopy(Irp->AssociatedIrp.SystemBuffer, Input, InputSize) : STATUS_SUCCESS;
}

static NTSTATUS IopLockBuffer(PVOID Buffer, ULONG Length, KPROCESSOR_MODE Mode,
                              LOCK_OPERATION Operation, PMDL *Result)
{
    if (Length == 0) {
        return STATUS_SUCCESS;
    }
    PMDL Mdl = IoAllocateMdl(Buffer, Length, FALSE, FALSE, NULL);
    if (!Mdl) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    __try {
        MmProbeAndLockPages(Mdl, Mode, Operation);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        IoFreeMdl(Mdl);
        return (NTSTATUS)GetExceptionCode();
    }
    *Result = Mdl;
    return STATUS_SUCCESS;
}

NTSTATUS IoMapBuffer(PVOID Buffer, ULONG Length, KPROCESSOR_MODE Mode, LOCK_OPERATION Operation,
                     PMDL *Mdl, PVOID *Mapped)
{
    NTSTATUS Status = STATUS_SUCCESS;

    *Mapped = Buffer;
    if (!*Mdl && (Mode != KernelMode || !IopIsSystemAddress(Buffer))) {
        Status = IopLockBuffer(Buffer, Length, Mode, Operation, Mdl);
    }
    if (!*Mdl) {
        return Status;
    }
    *Mapped = MmGetSystemAddressForMdlSafe(*Mdl, NormalPagePriority);
    return *Mapped ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES;
}

NTSTATUS IopAttachBuffer(PIRP Irp, const DEVICE_OBJECT *Device, PVOID Buffer, ULONG Length,
                         LOCK_OPERATION Operation)
{
    Irp->UserBuffer = Buffer;
    if (Device->Flags & DO_BUFFERED_IO) {
        if (!Buffer && Length != 0) {
            return STATUS_ACCESS_VIOLATION;
        }
        return Operation == IoReadAccess ? IopAttachSystemBuffer(Irp, Buffer, Length, NULL, 0)
                                         : IopAttachSystemBuffer(Irp, NULL, 0, Buffer, Length);
    }
    return Device->Flags & DO_DIRECT_IO
               ? IopLockBuffer(Buffer, Length, Irp->RequestorMode, Operation, &Irp->MdlAddress)
               : STATUS_SUCCESS;
}

NTSTATUS IopAttachTransfer(PIRP Irp, const DEVICE_OBJECT *Device, PVOID Buffer, ULONG Length,
                           LONG64 Offset)
{
    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);

    /* The parameters of a read and of a write have one layout. */
    Location->Parameters.Read.Length = Length;
    Location->Parameters.Read.ByteOffset.QuadPart = Offset;
    return IopAttachBuffer(Irp, Device, Buffer, Length,
                           Location->MajorFunction == IRP_MJ_READ ? IoWriteAccess : IoReadAccess);
}

NTSTATUS IopAttachControl(PIRP Irp, const IOP_CONTROL *Control)
{
    const ULONG Method = METHOD_FROM_CTL_CODE(Control->Code);
    PIO_STACK_LOCATION Location = IoGetNextIrpStackLocation(Irp);

    /* A file system's control request has the same layout. */
    Location->Parameters.DeviceIoControl.IoControlCode = Control->Code;
    Location->Parameters.DeviceIoControl.InputBufferLength = Control->InputSize;
    Location->Parameters.DeviceIoControl.OutputBufferLength = Control->OutputSize;
    Irp->UserBuffer = Control->Output;

    if (Method == METHOD_NEITHER) {
        Location->Parameters.DeviceIoControl.Type3InputBuffer = Control->Input;
        return STATUS_SUCCESS;
    }
    const NTSTATUS Status =
        IopAttachSystemBuffer(Irp, Control->Input, Control->InputSize, Control->Output,
                              Method == METHOD_BUFFERED ? Control->OutputSize : 0);
    if (!NT_SUCCESS(Status) || Method == METHOD_BUFFERED ||
        (!Control->Output && Irp->RequestorMode == KernelMode)) {
        return Status;
    }
    return IopLockBuffer(Control->Output, Control->OutputSize, Irp->RequestorMode,
                         Method == METHOD_IN_DIRECT ? IoReadAccess : IoWriteAccess,
                         &Irp->MdlAddress);
}

VOID IoFreeMdlChain(PMDL Mdl)
{
    while (Mdl) {
        PMDL Next = Mdl->Next;

        if (Mdl->MdlFlags & MDL_PAGES_LOCKED) {
            MmUnlockPages(Mdl);
        }
        IoFreeMdl(Mdl);
        Mdl = Next;
    }
}

VOID IopFreeBuffers(PIRP Irp)
{
    IOP_REQUEST *Request = IopRequestOf(Irp);

    if (Request) {
        RtlFreeUnicodeString(&Request->Pattern);
    }
    if ((Irp->Flags & IRP_BUFFERED_IO) && (Irp->Flags & IRP_DEALLOCATE_BUFFER)) {
        ExFreePool(Irp->AssociatedIrp.SystemBuffer);
    }
    IoFreeMdlChain(Irp->MdlAddress);
}
