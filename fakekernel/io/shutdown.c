/* Telling devices that the system is shutting down. The last to ask is the first to hear. */
#include "fakekernel/io/device.h"
#include "fakekernel/io/request.h"

static LIST_ENTRY IopShutdownRounds[] = {
    {&IopShutdownRounds[0], &IopShutdownRounds[0]},
    {&IopShutdownRounds[1], &IopShutdownRounds[1]},
};

static NTSTATUS IopJoinRound(PDEVICE_OBJECT Device, SIZE_T Round)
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
    return IopJoinRound(Device, 0);
}

NTSTATUS NTAPI IoRegisterLastChanceShutdownNotification(PDEVICE_OBJECT Device)
{
    return IopJoinRound(Device, 1);
}

VOID NTAPI IoUnregisterShutdownNotification(PDEVICE_OBJECT Device)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);

    for (SIZE_T Round = 0; Round < COUNT_OF(IopShutdownRounds); Round++) {
        IopLeaveRound(&IopStateOf(Device)->ShutdownLinks[Round]);
    }
    Device->Flags &= ~(ULONG)DO_SHUTDOWN_REGISTERED;
    KiUnlock(&IopDeviceLock, Irql);
}

static PDEVICE_OBJECT IopTakeFromRound(SIZE_T Round)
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
    for (SIZE_T Round = 0; Round < COUNT_OF(IopShutdownRounds); Round++) {
        PDEVICE_OBJECT Device;

        while ((Device = IopTakeFromRound(Round)) != NULL) {
            IopSendToStack(Device, &(IO_STACK_LOCATION){.MajorFunction = IRP_MJ_SHUTDOWN}, NULL);
            ObDereferenceObject(Device);
        }
    }
}
