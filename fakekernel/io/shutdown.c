/* Telling devices that the system is shutting down. The last to ask is the first to hear. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/request.h"

static LIST_ENTRY IopShutdownRounds[] = {
    {&IopShutdownRounds[IopFirstRound], &IopShutdownRounds[IopFirstRound]},
    {&IopShutdownRounds[IopLastChanceRound], &IopShutdownRounds[IopLastChanceRound]},
};

static NTSTATUS IopJoinRound(PDEVICE_OBJECT Device, IOP_SHUTDOWN_ROUND Round)
{
    PLIST_ENTRY Link = &IopStateOf(Device)->ShutdownLinks[Round];
    const KIRQL Irql = KiLock(&IopDeviceLock);

    RemoveEntryList(Link);
    InsertHeadList(&IopShutdownRounds[Round], Link);
    Device->Flags |= DO_SHUTDOWN_REGISTERED;
    KiUnlock(&IopDeviceLock, Irql);
    return STATUS_SUCCESS;
}

static VOID IopLeaveRound(PLIST_ENTRY Link)
{
    RemoveEntryList(Link);
    InitializeListHead(Link);
}

NTSTATUS NTAPI IoRegisterShutdownNotification(PDEVICE_OBJECT Device)
{
    return IopJoinRound(Device, IopFirstRound);
}

NTSTATUS NTAPI IoRegisterLastChanceShutdownNotification(PDEVICE_OBJECT Device)
{
    return IopJoinRound(Device, IopLastChanceRound);
}

VOID NTAPI IoUnregisterShutdownNotification(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    for (IOP_SHUTDOWN_ROUND Round = IopFirstRound; Round < IopShutdownRoundCount; Round++) {
        IopLeaveRound(&IopStateOf(Device)->ShutdownLinks[Round]);
    }
    Device->Flags &= ~(ULONG)DO_SHUTDOWN_REGISTERED;
    KiUnlock(&IopDeviceLock, Irql);
}

static PDEVICE_OBJECT IopTakeFromRound(IOP_SHUTDOWN_ROUND Round)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    PLIST_ENTRY Link = IopShutdownRounds[Round].Flink;
    PDEVICE_OBJECT Device = NULL;

    if (!IsListEmpty(&IopShutdownRounds[Round])) {
        IopLeaveRound(Link);
        Device =
            CONTAINING_RECORD((Link - Round), IOP_DEVICE_STATE, ShutdownLinks)->Public.DeviceObject;
        ObReferenceObject(Device);
    }
    KiUnlock(&IopDeviceLock, Irql);
    return Device;
}

VOID IoShutdownSystem(VOID)
{
    for (IOP_SHUTDOWN_ROUND Round = IopFirstRound; Round < IopShutdownRoundCount; Round++) {
        PDEVICE_OBJECT Device;

        while ((Device = IopTakeFromRound(Round)) != NULL) {
            IopSendToStack(Device, &(IO_STACK_LOCATION){.MajorFunction = IRP_MJ_SHUTDOWN}, NULL);
            ObDereferenceObject(Device);
        }
    }
}
