/* Giving a driver's StartIo routine one IRP at a time, at DISPATCH_LEVEL. */
#include "fakekernel/io/device.h"

/* StartIoFlags */
enum {
    StartIoDeferred = 0x1,
    StartIoNotCancelable = 0x2,
    NextIsCancelable = 0x4,
};

/* StartIoCount */
enum {
    NextIsWanted = 0x1,
    OneStarter = 0x2, /* for each CPU that is starting an IRP */
};

VOID NTAPI IoSetStartIoAttributes(PDEVICE_OBJECT Device, BOOLEAN Deferred, BOOLEAN NotCancelable)
{
    IopStateOf(Device)->StartIoFlags =
        (Deferred ? StartIoDeferred : 0) | (NotCancelable ? StartIoNotCancelable : 0);
}

static VOID IopMakeCurrent(PDEVICE_OBJECT Device, PIRP Irp)
{
    Device->CurrentIrp = Irp;
    if (Irp && (IopStateOf(Device)->StartIoFlags & StartIoNotCancelable)) {
        (VOID) IoSetCancelRoutine(Irp, NULL);
    }
}

static VOID IopStartNext(PDEVICE_OBJECT Device, BOOLEAN Cancelable, ULONG Key)
{
    KIRQL Irql = DISPATCH_LEVEL;

    if (Cancelable) {
        IoAcquireCancelSpinLock(&Irql);
    }
    Device->CurrentIrp = NULL; /* before the queue lets another IRP in */

    PKDEVICE_QUEUE_ENTRY Entry = KeRemoveByKeyDeviceQueue(&Device->DeviceQueue, Key);
    PIRP Irp = Entry ? CONTAINING_RECORD(Entry, IRP, Tail.Overlay.DeviceQueueEntry) : NULL;
    if (Irp) {
        IopMakeCurrent(Device, Irp);
    }
    if (Cancelable) {
        IoReleaseCancelSpinLock(Irql);
    }
    if (Irp) {
        Device->DriverObject->DriverStartIo(Device, Irp);
    }
}

/*
 * With deferred StartIo, a wish to start the next IRP is only noted while the routine runs, and the
 * last starter to leave serves it. So the routine is never entered twice.
 */
static VOID IopLeaveStartIo(PDEVICE_OBJECT Device)
{
    IOP_DEVICE_STATE *State = IopStateOf(Device);

    for (;;) {
        LONG Count = State->StartIoCount;
        const BOOLEAN Serves = Count == (OneStarter | NextIsWanted);

        if (atomic_compare_exchange_strong(&State->StartIoCount, &Count,
                                           Count - (Serves ? NextIsWanted : OneStarter))) {
            if (!Serves) {
                return;
            }
            IopStartNext(Device, (State->StartIoFlags & NextIsCancelable) != 0, State->StartIoKey);
        }
    }
}

VOID NTAPI IoStartNextPacketByKey(PDEVICE_OBJECT Device, BOOLEAN Cancelable, ULONG Key)
{
    IOP_DEVICE_STATE *State = IopStateOf(Device);
    const KIRQL Irql = KiRaiseIrqlForDriver(DISPATCH_LEVEL);

    if (State->StartIoFlags & StartIoDeferred) {
        State->StartIoKey = (LONG)Key;
        State->StartIoFlags =
            (State->StartIoFlags & ~NextIsCancelable) | (Cancelable ? NextIsCancelable : 0);
        State->StartIoCount += OneStarter;
        State->StartIoCount |= NextIsWanted;
        IopLeaveStartIo(Device);
    } else {
        IopStartNext(Device, Cancelable, Key);
    }
    KiLowerIrqlForDriver(Irql);
}

VOID NTAPI IoStartNextPacket(PDEVICE_OBJECT Device, BOOLEAN Cancelable)
{
    KiRequireIrql(DISPATCH_LEVEL, DISPATCH_LEVEL, VerifierAcquireAtDpcLevelIrql,
                  &Device->DeviceQueue.Lock);
    IoStartNextPacketByKey(Device, Cancelable, 0);
}

VOID NTAPI IoStartPacket(PDEVICE_OBJECT Device, PIRP Irp, PULONG Key, PDRIVER_CANCEL Cancel)
{
    PKDEVICE_QUEUE_ENTRY Entry = &Irp->Tail.Overlay.DeviceQueueEntry;
    const KIRQL Irql = KiRaiseIrqlForDriver(DISPATCH_LEVEL);
    KIRQL CancelIrql = DISPATCH_LEVEL;

    if (Cancel) {
        IoAcquireCancelSpinLock(&CancelIrql);
        (VOID) IoSetCancelRoutine(Irp, Cancel);
    }
    const BOOLEAN Waits = Key ? KeInsertByKeyDeviceQueue(&Device->DeviceQueue, Entry, *Key)
                              : KeInsertDeviceQueue(&Device->DeviceQueue, Entry);
    if (!Waits) {
        IopMakeCurrent(Device, Irp);
    }
    if (Cancel && Waits && Irp->Cancel) {
        (VOID) IoSetCancelRoutine(Irp, NULL);
        Irp->CancelIrql = CancelIrql;
        Cancel(Device, Irp); /* releases the lock */
    } else if (Cancel) {
        IoReleaseCancelSpinLock(CancelIrql);
    }
    if (!Waits) {
        IopStateOf(Device)->StartIoCount += OneStarter;
        Device->DriverObject->DriverStartIo(Device, Irp);
        IopLeaveStartIo(Device);
    }
    KiLowerIrqlForDriver(Irql);
}
