/* Device stacks. An attachment holds a reference to the lower device. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/verifier.h"

PDEVICE_OBJECT NTAPI IoGetAttachedDevice(PDEVICE_OBJECT Device)
{
    while (Device->AttachedDevice) {
        Device = Device->AttachedDevice;
    }
    return Device;
}

static PDEVICE_OBJECT IopReferenceAndUnlock(PDEVICE_OBJECT Device, KIRQL Irql)
{
    if (Device) {
        ObReferenceObject(Device);
    }
    KiUnlock(&IopDeviceLock, Irql);
    return Device;
}

PDEVICE_OBJECT NTAPI IoGetAttachedDeviceReference(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    return IopReferenceAndUnlock(IoGetAttachedDevice(Device), Irql);
}

PDEVICE_OBJECT NTAPI IoGetLowerDeviceObject(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    return IopReferenceAndUnlock(IopIsGoingAway(Device) ? NULL : IopStateOf(Device)->AttachedTo,
                                 Irql);
}

PDEVICE_OBJECT NTAPI IoGetDeviceAttachmentBaseRef(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    return IopReferenceAndUnlock(IopBaseOf(Device), Irql);
}

/* `*Lower` is set before any request can reach the new device. */
NTSTATUS NTAPI IoAttachDeviceToDeviceStackSafe(PDEVICE_OBJECT Source, PDEVICE_OBJECT Target,
                                               PDEVICE_OBJECT *Lower)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    PDEVICE_OBJECT Top = IoGetAttachedDevice(Target);

    if (IopIsGoingAway(Top)) {
        Top = NULL;
    }
    *Lower = Top;
    if (Top) {
        Source->StackSize = (CCHAR)(Top->StackSize + 1);
        Source->AlignmentRequirement = Top->AlignmentRequirement;
        Source->SectorSize = Top->SectorSize;
        IopStateOf(Source)->AttachedTo = Top;
        atomic_thread_fence(memory_order_release);
        Top->AttachedDevice = Source;
    }
    return IopReferenceAndUnlock(Top, Irql) ? STATUS_SUCCESS : STATUS_NO_SUCH_DEVICE;
}

PDEVICE_OBJECT NTAPI IoAttachDeviceToDeviceStack(PDEVICE_OBJECT Source, PDEVICE_OBJECT Target)
{
    PDEVICE_OBJECT Lower;

    IoAttachDeviceToDeviceStackSafe(Source, Target, &Lower);
    return Lower;
}

VOID NTAPI IoDetachDevice(PDEVICE_OBJECT Lower)
{
    if (!IopHasType(Lower, IO_TYPE_DEVICE) || !Lower->AttachedDevice) {
        IOP_VIOLATION(IopDetachedTwice, CALLER, 0, Lower);
    }
    const KIRQL Irql = KiLock(&IopDeviceLock);

    IopStateOf(Lower->AttachedDevice)->AttachedTo = NULL;
    Lower->AttachedDevice = NULL;
    IopResumeUnload(IopDriverOf(Lower));
    KiUnlock(&IopDeviceLock, Irql);
    ObDereferenceObject(Lower);
}
