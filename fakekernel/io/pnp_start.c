/* Adding, starting and stopping devices, and finding their children. */
#include "fakekernel/io/pnp.h"

static NTSTATUS PnpAddDriver(PNP_NODE *Node, IOP_DRIVER *Driver)
{
    const PDRIVER_ADD_DEVICE AddDevice = Driver->Extension.AddDevice;
    const KIRQL Irql = KiLock(&IopDeviceLock);
    const BOOLEAN Running = Driver->Stage == IopDriverRunning;

    if (Running) {
        Driver->PnpDevices++;
        Node->Drivers[Node->DriverCount++] = Driver;
        ObReferenceObject(Driver);
    }
    KiUnlock(&IopDeviceLock, Irql);
    if (!Running) {
        return STATUS_DELETE_PENDING;
    }
    const NTSTATUS Status = AddDevice(&Driver->Object, Node->Pdo);
    IopCheckThreadAfter(Driver, (PVOID)AddDevice);
    return Status;
}

NTSTATUS PnpAddAndStart(PNP_NODE *Node, IOP_DRIVER *const *Drivers, ULONG Count)
{
    for (ULONG Index = 0; Index < Count; Index++) {
        const NTSTATUS Status = PnpAddDriver(Node, Drivers[Index]);

        if (!NT_SUCCESS(Status)) {
            PnpRemove(Node);
            return Status;
        }
    }
    return PnpStart(Node);
}

/* No device is given any resources. */
static VOID PnpFilterResources(const PNP_NODE *Node)
{
    ULONG_PTR List;

    if (NT_SUCCESS(
            IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_FILTER_RESOURCE_REQUIREMENTS), &List)) &&
        List != 0) {
        ExFreePool((PVOID)List);
    }
}

NTSTATUS PnpStart(PNP_NODE *Node)
{
    const BOOLEAN Restarts = Node->Stage == PnpStopped;

    if (!Restarts) {
        PnpFilterResources(Node);
    }
    const NTSTATUS Status = IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_START_DEVICE), NULL);
    if (!NT_SUCCESS(Status)) {
        /* A device that has run before may have open files. */
        (Restarts ? PnpSurpriseRemove : PnpRemove)(Node);
        return Status;
    }
    Node->Stage = PnpStarted;
    if (!Restarts) {
        PnpQueryCapabilities(Node);
    }
    Node->Wishes |= PnpWishState | PnpWishRelations;
    return Status;
}

NTSTATUS PnpStop(PNP_NODE *Node)
{
    const NTSTATUS Status = IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_QUERY_STOP_DEVICE), NULL);

    if (!NT_SUCCESS(Status)) {
        IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_CANCEL_STOP_DEVICE), NULL);
        return Status;
    }
    IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_STOP_DEVICE), NULL);
    Node->Stage = PnpStopped;
    return STATUS_SUCCESS;
}

VOID PnpQueryState(PNP_NODE *Node)
{
    const ULONG MustStop = PNP_DEVICE_RESOURCE_REQUIREMENTS_CHANGED | PNP_DEVICE_FAILED;
    ULONG_PTR State;

    if (!NT_SUCCESS(
            IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_QUERY_PNP_DEVICE_STATE), &State))) {
        return;
    }
    if ((State & MustStop) == MustStop) {
        if (NT_SUCCESS(PnpStop(Node))) {
            PnpStart(Node);
        }
    } else if (State & (PNP_DEVICE_FAILED | PNP_DEVICE_REMOVED | PNP_DEVICE_DISABLED)) {
        PnpSurpriseRemove(Node);
    }
}

static VOID PnpAddChild(PNP_NODE *Parent, PDEVICE_OBJECT Pdo)
{
    const PNP_NODE *Known = IopStateOf(Pdo)->Node;
    PNP_NODE *Node;

    if (IopStateOf(Pdo)->Deleted) {
        KeBugCheckEx(PnpFatalError, PnpEnumeratedDeletedPdo, (ULONG_PTR)Pdo, 0, 0);
    }
    if ((Known && Known->Stage != PnpGone) || !NT_SUCCESS(PnpCreateNode(Pdo, Parent, &Node))) {
        return;
    }
    IOP_DRIVER *Driver = PnpFindFunctionDriver(Node);
    if (Driver) {
        PnpAddAndStart(Node, &Driver, 1);
        ObDereferenceObject(Driver);
    } else if (Node->Capabilities.RawDeviceOK) {
        PnpStart(Node);
    }
}

static PNP_NODE *PnpFindLostChild(const PNP_NODE *Parent, const DEVICE_RELATIONS *Present)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        BOOLEAN Lost = Node->Parent == Parent && !Node->Missing;

        for (ULONG Index = 0; Lost && Index < Present->Count; Index++) {
            Lost = ((const PDEVICE_OBJECT *)Present->Objects)[Index] != Node->Pdo;
        }
        if (Lost) {
            return Node;
        }
    }
    return NULL;
}

VOID PnpEnumerate(PNP_NODE *Node)
{
    const IO_STACK_LOCATION *Query = PNP_REQUEST(
        IRP_MN_QUERY_DEVICE_RELATIONS, .Parameters.QueryDeviceRelations.Type = BusRelations);
    PDEVICE_RELATIONS Present = NULL;
    PNP_NODE *Lost;

    if (!NT_SUCCESS(IopSendToStack(Node->Pdo, Query, (PULONG_PTR)&Present))) {
        return;
    }
    while ((Lost = PnpFindLostChild(Node, Present ? Present : &(DEVICE_RELATIONS){0})) != NULL) {
        Lost->Missing = TRUE;
        PnpSurpriseRemove(Lost);
    }
    for (ULONG Index = 0; Present && Index < Present->Count; Index++) {
        PnpAddChild(Node, ((PDEVICE_OBJECT *)Present->Objects)[Index]);
    }
    PnpFreeRelations(Present);
}
