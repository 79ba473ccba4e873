/* The Plug and Play manager's lock and worker, and what the run and drivers ask of it. */
#include "fakekernel/io/pnp.h"

#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/verifier.h"

STATIC_LIST(PnpNodes);
/* The lock. A mutex would hold back the APCs of the drivers that are called under it. */
static KEVENT PnpFree;
static WORK_QUEUE_ITEM PnpWork;
static _Atomic BOOLEAN PnpWorkQueued;
static STATIC_LIST(PnpReportingDrivers); /* under the device lock */

NTSTATUS PnpAddRootDevice(IOP_DRIVER *const *Drivers, ULONG Count, PCUNICODE_STRING HardwareId)
{
    const UNICODE_STRING Service = IoLastComponent(&Drivers[0]->Object.DriverName);
    PDEVICE_OBJECT Pdo;
    PNP_NODE *Node;
    NTSTATUS Status = RootBusCreateDevice(&Service, HardwareId, &Pdo);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    Status = PnpCreateNode(Pdo, NULL, &Node);
    if (!NT_SUCCESS(Status)) {
        RootBusDeleteDevice(Pdo);
        return Status;
    }
    return PnpAddAndStart(Node, Drivers, Count);
}

static BOOLEAN PnpAddReportedDevice(VOID)
{
    PLIST_ENTRY Link = ExInterlockedRemoveHeadList(&PnpReportingDrivers, &IopDeviceLock);

    if (Link) {
        IOP_DRIVER *Driver = CONTAINING_RECORD(Link, IOP_DRIVER, ReportLink);

        if (Driver->Stage == IopDriverRunning && Driver->Extension.AddDevice) {
            PnpAddRootDevice(&Driver, 1, NULL);
        }
        ObDereferenceObject(Driver);
    }
    return Link != NULL;
}

static NTSTATUS PnpRemoveInOrder(PNP_NODE *Node)
{
    const NTSTATUS Status = PnpQueryRemove(Node);

    if (NT_SUCCESS(Status)) {
        PnpRemove(Node);
    }
    return Status;
}

static VOID PnpGrantWishes(PNP_NODE *Node, ULONG Wishes)
{
    if ((Wishes & PnpWishState) && Node->Stage == PnpStarted) {
        PnpQueryState(Node);
    }
    if ((Wishes & PnpWishRelations) && Node->Stage == PnpStarted) {
        PnpEnumerate(Node);
    }
    if ((Wishes & PnpWishEject) && Node->Stage <= PnpStarted &&
        NT_SUCCESS(PnpRemoveInOrder(Node)) && Node->Capabilities.EjectSupported &&
        Node->Stage != PnpGone) {
        IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_EJECT), NULL);
    }
    if ((Wishes & PnpWishFilesClosed) && Node->AwaitsFiles) {
        if (!PnpIsInService(Node)) {
            PnpRemoveIfClosed(Node);
        } else if (!PnpHasOpenFiles(Node)) {
            Node->AwaitsFiles = FALSE;
            PnpRemoveInOrder(Node);
        }
    }
}

static BOOLEAN PnpServeOneNode(VOID)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        const ULONG Wishes = atomic_exchange(&Node->Wishes, 0);

        if (Wishes != 0) {
            ObReferenceObject(Node->Pdo);
            PnpGrantWishes(Node, Wishes);
            ObDereferenceObject(Node->Pdo);
            return TRUE;
        }
    }
    return FALSE;
}

static VOID PnpCatchUp(VOID)
{
    while (PnpAddReportedDevice() || PnpAnnounceInterface() || PnpServeOneNode()) {
    }
}

VOID PnpLock(VOID)
{
    KeWaitForSingleObject(&PnpFree, Executive, KernelMode, FALSE, NULL);
    PnpCatchUp();
}

VOID PnpUnlock(VOID)
{
    PnpCatchUp();
    KeSetEvent(&PnpFree, IO_NO_INCREMENT, FALSE);
}

/* One worker at most waits for the lock. */
static VOID NTAPI PnpWorker(PVOID Unused)
{
    PnpLock();
    PnpWorkQueued = FALSE;
    PnpUnlock();
}

VOID PnpWakeManager(VOID)
{
    if (!atomic_exchange(&PnpWorkQueued, TRUE)) {
        ExQueueWorkItem(&PnpWork, DelayedWorkQueue);
    }
}

VOID PnpWish(PNP_NODE *Node, PNP_WISH Wish)
{
    Node->Wishes |= Wish;
    PnpWakeManager();
}

VOID PnpInitialize(VOID)
{
    KeInitializeEvent(&PnpFree, SynchronizationEvent, TRUE);
    ExInitializeWorkItem(&PnpWork, PnpWorker, NULL);
    PnpInitializeInterfaces();
    PnpInitializeNotifications();
}

PNP_NODE *PnpNodeOf(PDEVICE_OBJECT Pdo)
{
    const BOOLEAN IsDevice = IopHasType(Pdo, IO_TYPE_DEVICE);

    if (!IsDevice || !IopStateOf(Pdo)->Node) {
        KeBugCheckEx(PnpFatalError, PnpInvalidPdo, (ULONG_PTR)Pdo,
                     IsDevice ? (ULONG_PTR)Pdo->DriverObject : 0, 0);
    }
    return IopStateOf(Pdo)->Node;
}

/* The other kinds of relation are asked for afresh whenever they matter. */
VOID NTAPI IoInvalidateDeviceRelations(PDEVICE_OBJECT Pdo, DEVICE_RELATION_TYPE Type)
{
    PNP_NODE *Node = PnpNodeOf(Pdo);

    if (Type == BusRelations) {
        PnpWish(Node, PnpWishRelations);
    }
}

VOID NTAPI IoInvalidateDeviceState(PDEVICE_OBJECT Pdo)
{
    PnpWish(PnpNodeOf(Pdo), PnpWishState);
}

VOID NTAPI IoRequestDeviceEject(PDEVICE_OBJECT Pdo)
{
    PnpWish(PnpNodeOf(Pdo), PnpWishEject);
}

VOID PnpReportRootDevice(IOP_DRIVER *Driver)
{
    ObReferenceObject(Driver);
    ExInterlockedInsertTailList(&PnpReportingDrivers, &Driver->ReportLink, &IopDeviceLock);
    PnpWakeManager();
}

/* The device comes once DriverEntry has succeeded. */
NTSTATUS NTAPI IoReportRootDevice(PDRIVER_OBJECT Object)
{
    IOP_DRIVER *Driver = (IOP_DRIVER *)Object;

    if (!atomic_exchange(&Driver->ReportsRootDevice, TRUE) && Driver->Stage != IopDriverStarting) {
        PnpReportRootDevice(Driver);
    }
    return STATUS_SUCCESS;
}

NTSTATUS IoAddRootDevice(const ULONG *Files, ULONG Count, PCUNICODE_STRING HardwareId)
{
    IOP_DRIVER *Drivers[PnpMostDrivers];
    NTSTATUS Status =
        Count == 0 || Count > PnpMostDrivers ? STATUS_INVALID_PARAMETER : STATUS_SUCCESS;
    ULONG Found = 0;

    for (; NT_SUCCESS(Status) && Found < Count; Found++) {
        Drivers[Found] = IopFindDriver(Files[Found]);
        if (!Drivers[Found] || !Drivers[Found]->Extension.AddDevice) {
            Status = STATUS_NOT_SUPPORTED;
        }
    }
    if (NT_SUCCESS(Status)) {
        PnpLock();
        if (HardwareId || Count > 1 || !Drivers[0]->ReportsRootDevice) {
            Status = PnpAddRootDevice(Drivers, Count, HardwareId);
        }
        PnpUnlock();
        Status = Status == STATUS_NOT_SUPPORTED ? STATUS_DEVICE_CONFIGURATION_ERROR : Status;
    }
    while (Found-- > 0) {
        if (Drivers[Found]) {
            ObDereferenceObject(Drivers[Found]);
        }
    }
    return Status;
}

static BOOLEAN PnpIsDrivenBy(const PNP_NODE *Node, const IOP_DRIVER *Driver)
{
    for (ULONG Index = 0; Index < Node->DriverCount; Index++) {
        if (Node->Drivers[Index] == Driver) {
            return TRUE;
        }
    }
    return FALSE;
}

/* By number, since a change may take any nodes out of the tree. */
static PNP_NODE *PnpNextNodeOf(const IOP_DRIVER *Driver, PULONG Number)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        if (Node->Number > *Number && PnpIsDrivenBy(Node, Driver) && Node->Stage <= PnpStarted) {
            *Number = Node->Number;
            return Node;
        }
    }
    return NULL;
}

NTSTATUS PnpChange(PNP_NODE *Node, IO_DEVICE_CHANGE Change)
{
    NTSTATUS Status = STATUS_SUCCESS;

    switch (Change) {
    case IoDeviceRemove:
        return PnpRemoveInOrder(Node);
    case IoDeviceCancelRemove:
        Status = PnpQueryRemove(Node);
        PnpCancelRemove(Node);
        break;
    case IoDeviceSurpriseRemove:
        PnpSurpriseRemove(Node);
        break;
    case IoDeviceStop:
        return Node->Stage == PnpStarted ? PnpStop(Node) : STATUS_INVALID_DEVICE_STATE;
    case IoDeviceStart:
        return Node->Stage == PnpStopped ? PnpStart(Node) : STATUS_INVALID_DEVICE_STATE;
    }
    return Status;
}

NTSTATUS IoChangeDevices(ULONG File, IO_DEVICE_CHANGE Change)
{
    IOP_DRIVER *Driver = IopFindDriver(File);
    NTSTATUS Status = STATUS_SUCCESS;
    ULONG Number = 0;
    PNP_NODE *Node;

    if (!Driver) {
        return STATUS_NO_SUCH_DEVICE;
    }
    PnpLock();
    while (NT_SUCCESS(Status) && (Node = PnpNextNodeOf(Driver, &Number)) != NULL) {
        Status = PnpChange(Node, Change);
    }
    PnpUnlock();
    ObDereferenceObject(Driver);
    return Number != 0 ? Status : STATUS_NO_SUCH_DEVICE;
}

IO_UNLOAD_RESULT PnpRemoveDevicesOf(const IOP_DRIVER *Driver)
{
    NTSTATUS Status = STATUS_SUCCESS;
    ULONG Number = 0;
    PNP_NODE *Node;

    PnpLock();
    while (NT_SUCCESS(Status) && (Node = PnpNextNodeOf(Driver, &Number)) != NULL) {
        Node->AwaitsFiles = TRUE; /* first, so that no close goes unnoticed */
        if (!PnpHasOpenFiles(Node)) {
            Node->AwaitsFiles = FALSE;
            Status = PnpRemoveInOrder(Node);
        }
    }
    PnpUnlock();
    return NT_SUCCESS(Status) ? IoUnloaded : IoUnloadVetoed;
}
