/* Allocating and freeing IRPs. */
#include "fakekernel/io/request.h"
#include "fakekernel/io/route.h"
#include "fakekernel/io/verifier.h"
#include "fakekernel/mm/verifier.h"

enum {
    IrpIsRequest = 0x80 /* in AllocationFlags */
};

/* Drivers that have no location of their own do touch the one past the last. Windows has room. */
static SIZE_T IopSpaceForIrp(CCHAR StackSize)
{
    return IoSizeOfIrp(StackSize + 1);
}

VOID NTAPI IoInitializeIrp(PIRP Irp, USHORT Size, CCHAR StackSize)
{
    RtlZeroMemory(Irp, Size);
    Irp->Type = IO_TYPE_IRP;
    Irp->Size = Size;
    Irp->StackCount = StackSize;
    Irp->CurrentLocation = (CHAR)(StackSize + 1);
    Irp->Tail.Overlay.CurrentStackLocation = (PIO_STACK_LOCATION)(Irp + 1) + StackSize;
    InitializeListHead(&Irp->ThreadListEntry);
}

static PIRP IopPrepareIrp(PIRP Irp, CCHAR StackSize)
{
    if (Irp) {
        IoInitializeIrp(Irp, IoSizeOfIrp(StackSize), StackSize);
    }
    return Irp;
}

PIRP NTAPI IoAllocateIrp(CCHAR StackSize, BOOLEAN ChargeQuota)
{
    return IopPrepareIrp(MmAllocateForCaller(IopSpaceForIrp(StackSize), "Irp ", CALLER), StackSize);
}

PIRP NTAPI IoMakeAssociatedIrp(PIRP Master, CCHAR StackSize)
{
    PIRP Irp =
        IopPrepareIrp(MmAllocateForCaller(IopSpaceForIrp(StackSize), "Irp ", CALLER), StackSize);

    if (Irp) {
        Irp->Flags = IRP_ASSOCIATED_IRP;
        Irp->AssociatedIrp.MasterIrp = Master;
        Irp->Tail.Overlay.Thread = Master->Tail.Overlay.Thread;
    }
    return Irp;
}

static SIZE_T IopRequestOffset(CCHAR StackSize)
{
    return (SIZE_T)align_up(IopSpaceForIrp(StackSize), _Alignof(IOP_REQUEST));
}

IOP_REQUEST *IopRequestOf(const IRP *Irp)
{
    return Irp->AllocationFlags & IrpIsRequest
               ? (IOP_REQUEST *)((PUCHAR)Irp + IopRequestOffset(Irp->StackCount))
               : NULL;
}

PIRP IopAllocateRequest(const DEVICE_OBJECT *Device, UCHAR Major, KPROCESSOR_MODE Mode)
{
    const CCHAR StackSize = Device->StackSize;
    PIRP Irp = IopPrepareIrp(
        MmAllocateZeroed(IopRequestOffset(StackSize) + sizeof(IOP_REQUEST), "Irp "), StackSize);

    if (!Irp) {
        return NULL;
    }
    Irp->AllocationFlags = IrpIsRequest;
    Irp->RequestorMode = Mode;
    Irp->ApcEnvironment = KeIsAttachedProcess() ? InsertApcEnvironment : OriginalApcEnvironment;
    Irp->Tail.Overlay.Thread = PsGetCurrentThread();
    IoGetNextIrpStackLocation(Irp)->MajorFunction = Major;

    IOP_REQUEST *Request = IopRequestOf(Irp);
    Request->Irp = Irp;
    Request->Thread = KeGetCurrentThread();
    InitializeListHead(&Request->FileLink);
    return Irp;
}

VOID NTAPI IoReuseIrp(PIRP Irp, NTSTATUS Status)
{
    IoInitializeIrp(Irp, Irp->Size, Irp->StackCount);
    Irp->IoStatus.Status = Status;
}

VOID NTAPI IoFreeIrp(PIRP Irp)
{
    if (!IopHasType(Irp, IO_TYPE_IRP)) {
        IOP_VIOLATION(IopFreedNonIrp, Irp, 0, 0);
    }
    if (!IsListEmpty(&Irp->ThreadListEntry)) {
        IOP_VIOLATION(IopFreedThreadedIrp, Irp, 0, 0);
    }
    if (IopIsWithDriver(Irp)) {
        IOP_VIOLATION(IopFreedIrpInUse, CALLER, Irp, 0);
    }
    Irp->Type = 0;
    ExFreePool(Irp);
}
