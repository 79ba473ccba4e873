/* Unloading a driver. While its devices are in use, they refuse new opens and the unload waits. */
#include "fakekernel/io/pnp.h"

/* Needs the device lock. IoUnloaded means that nothing is in the way. */
static IO_UNLOAD_RESULT IopFindObstacle(const IOP_DRIVER *Driver)
{
    const DRIVER_OBJECT *Object = &Driver->Object;

    for (const DEVICE_OBJECT *Device = Object->DeviceObject; Device; Device = Device->NextDevice) {
        if (Device->AttachedDevice && Device->AttachedDevice->DriverObject != Object) {
            return IoUnloadAwaitsDetach;
        }
    }
    return Driver->OpenFiles != 0 || Driver->PnpDevices != 0 ? IoUnloadAwaitsFiles : IoUnloaded;
}

static VOID IopCommitToUnload(IOP_DRIVER *Driver)
{
    Driver->Stage = IopDriverUnloading;
    RemoveEntryList(&Driver->Link);
}

/* A DPC or a thread that has just signalled its end may still be in the driver's last lines. */
static VOID IopGrantGrace(BOOLEAN ForPlan)
{
    if (ForPlan) {
        KeWaitForQuiet(TIME_UNITS_PER_TICK);
    } else {
        KeDelayExecutionThread(KernelMode, FALSE,
                               &(LARGE_INTEGER){.QuadPart = -TIME_UNITS_PER_TICK});
    }
}

static IO_UNLOAD_RESULT IopCallUnload(IOP_DRIVER *Driver, BOOLEAN ForPlan)
{
    const PDRIVER_UNLOAD Unload = Driver->Object.DriverUnload;

    Driver->Object.Flags |= DRVO_UNLOAD_INVOKED;
    Unload(&Driver->Object);
    IopCheckThreadAfter(Driver, (PVOID)Unload);
    ObRemoveName(Driver);

    if (!KeShouldUnloadInHaste()) {
        IopGrantGrace(ForPlan);
    }
    return ObDereferenceObject(Driver) == 0 ? IoUnloaded : IoUnloadStillReferenced;
}

static VOID NTAPI IopUnloadLater(PVOID Context)
{
    IOP_DRIVER *Driver = Context;
    const KIRQL Irql = KiLock(&IopDeviceLock);
    PKEVENT Unloaded = Driver->Unloaded;

    KiUnlock(&IopDeviceLock, Irql);
    IopCallUnload(Driver, FALSE);
    if (Unloaded) {
        KeSetEvent(Unloaded, IO_NO_INCREMENT, FALSE);
    }
}

BOOLEAN IopResumeUnload(IOP_DRIVER *Driver)
{
    if (Driver->Stage != IopDriverAwaitsUnload || IopFindObstacle(Driver) != IoUnloaded) {
        return FALSE;
    }
    IopCommitToUnload(Driver);
    ExInitializeWorkItem(&Driver->Unloading, IopUnloadLater, Driver);
    ExQueueWorkItem(&Driver->Unloading, DelayedWorkQueue);
    return TRUE;
}

static IO_UNLOAD_RESULT IopRequestUnload(IOP_DRIVER *Driver)
{
    if (!Driver->Object.DriverUnload) {
        return IoUnloadNoRoutine;
    }
    if (Driver->Extension.AddDevice && PnpRemoveDevicesOf(Driver) == IoUnloadVetoed) {
        return IoUnloadVetoed;
    }
    const KIRQL Irql = KiLock(&IopDeviceLock);
    IO_UNLOAD_RESULT Result = IoUnloadNotLoaded;

    if (Driver->Stage != IopDriverUnloading && !IsListEmpty(&Driver->Link)) {
        Driver->Stage = IopDriverAwaitsUnload;
        Result = IopFindObstacle(Driver);
    }
    if (Result == IoUnloaded) {
        IopCommitToUnload(Driver);
    }
    KiUnlock(&IopDeviceLock, Irql);
    return Result;
}

IO_UNLOAD_RESULT IopUnloadDriver(IOP_DRIVER *Driver, BOOLEAN ForPlan)
{
    const IO_UNLOAD_RESULT Result = IopRequestUnload(Driver);

    ObDereferenceObject(Driver); /* It still has the reference that it was made with. */
    return Result == IoUnloaded ? IopCallUnload(Driver, ForPlan) : Result;
}

IO_UNLOAD_RESULT IoUnloadDriver(ULONG File)
{
    IOP_DRIVER *Driver = IopFindDriver(File);

    return Driver ? IopUnloadDriver(Driver, TRUE) : IoUnloadNotLoaded;
}
