/* Removing devices, in order or by surprise. Children always go before their parents. */
#include "fakekernel/drivers/drivers.h"
#include "fakekernel/io/pnp.h"

static BOOLEAN PnpIsWithin(const PNP_NODE *Node, const PNP_NODE *Top)
{
    while (Node && Node != Top) {
        Node = Node->Parent;
    }
    return Node != NULL;
}

/* The next in the subtree, going from the end of the tree to `Top`. NULL gives the first. */
static PNP_NODE *PnpPrevious(PNP_NODE *Top, const PNP_NODE *After)
{
    if (After == Top) {
        return NULL;
    }
    for (PLIST_ENTRY Link = After ? After->Link.Blink : PnpNodes.Blink;; Link = Link->Blink) {
        PNP_NODE *Node = CONTAINING_RECORD(Link, PNP_NODE, Link);

        if (PnpIsWithin(Node, Top)) {
            return Node;
        }
    }
}

#define FOR_EACH_UP_TO(Node, Top)                                                                  \
    for ((Node) = PnpPrevious(Top, NULL); (Node); (Node) = PnpPrevious(Top, Node))

BOOLEAN PnpHasOpenFiles(const PNP_NODE *Top)
{
    const KIRQL Irql = KiLock(&IopDeviceLock);
    BOOLEAN Found = FALSE;

    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        for (PDEVICE_OBJECT Device = PnpIsWithin(Node, Top) ? Node->Pdo : NULL; Device;
             Device = Device->AttachedDevice) {
            Found |= Device->ReferenceCount != 0;
        }
    }
    KiUnlock(&IopDeviceLock, Irql);
    return Found;
}

VOID PnpFreeRelations(PDEVICE_RELATIONS Relations)
{
    if (Relations) {
        for (ULONG Index = 0; Index < Relations->Count; Index++) {
            ObDereferenceObject(((PDEVICE_OBJECT *)Relations->Objects)[Index]);
        }
        ExFreePool(Relations);
    }
}

static NTSTATUS PnpAskToRemove(PNP_NODE *Node)
{
    const IO_STACK_LOCATION *Query = PNP_REQUEST(
        IRP_MN_QUERY_DEVICE_RELATIONS, .Parameters.QueryDeviceRelations.Type = RemovalRelations);
    PDEVICE_RELATIONS Relations;

    if (NT_SUCCESS(IopSendToStack(Node->Pdo, Query, (PULONG_PTR)&Relations))) {
        PnpFreeRelations(Relations);
    }
    const NTSTATUS Status = PnpNotifyTarget(Node, PnpTargetQueryRemove);
    if (!NT_SUCCESS(Status)) {
        PnpNotifyTarget(Node, PnpTargetRemoveCancelled);
        return Status;
    }
    Node->Asked = TRUE;
    return IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_QUERY_REMOVE_DEVICE), NULL);
}

NTSTATUS PnpQueryRemove(PNP_NODE *Top)
{
    NTSTATUS Status = STATUS_SUCCESS;
    PNP_NODE *Node;

    FOR_EACH_UP_TO (Node, Top) {
        if (NT_SUCCESS(Status) && PnpIsInService(Node)) {
            Status = PnpAskToRemove(Node);
        }
    }
    if (NT_SUCCESS(Status) && PnpHasOpenFiles(Top)) {
        Status = STATUS_PLUGPLAY_QUERY_VETOED;
    }
    if (!NT_SUCCESS(Status)) {
        PnpCancelRemove(Top);
    }
    return Status;
}

VOID PnpCancelRemove(PNP_NODE *Top)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        if (Node->Asked && PnpIsWithin(Node, Top)) {
            IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_CANCEL_REMOVE_DEVICE), NULL);
            Node->Asked = FALSE;
            PnpNotifyTarget(Node, PnpTargetRemoveCancelled);
        }
    }
}

static VOID PnpReleaseDrivers(PNP_NODE *Node)
{
    while (Node->DriverCount != 0) {
        IOP_DRIVER *Driver = Node->Drivers[--Node->DriverCount];
        const KIRQL Irql = KiLock(&IopDeviceLock);

        Driver->PnpDevices--;
        IopResumeUnload(Driver);
        KiUnlock(&IopDeviceLock, Irql);
        ObDereferenceObject(Driver);
    }
}

/* A child that is still plugged in stays in the tree, and is told again when it goes missing. */
static VOID PnpRemoveOne(PNP_NODE *Node, BOOLEAN Leaves)
{
    const BOOLEAN Notified = Node->Stage == PnpSurpriseRemoved;
    PDEVICE_OBJECT Pdo = Node->Pdo;

    Node->Stage = PnpEnumerated;
    Node->Asked = Node->AwaitsFiles = FALSE;
    IopSendToStack(Pdo, PNP_REQUEST(IRP_MN_REMOVE_DEVICE), NULL);
    PnpDisableInterfaces(Node);
    if (!Notified) {
        PnpNotifyTarget(Node, PnpTargetRemoveComplete);
    }
    PnpReleaseDrivers(Node);
    if (!Leaves) {
        return;
    }
    if (!Node->Parent) {
        RootBusDeleteDevice(Pdo);
    }
    const KIRQL Irql = KiLock(&IopDeviceLock);
    Node->Stage = PnpGone;
    Node->Parent = NULL;
    KiUnlock(&IopDeviceLock, Irql);
    RemoveEntryList(&Node->Link);
    ObDereferenceObject(Pdo);
}

VOID PnpRemove(PNP_NODE *Top)
{
    PNP_NODE *Node;

    while ((Node = PnpPrevious(Top, NULL)) != Top) {
        PnpRemoveOne(Node, TRUE);
    }
    PnpRemoveOne(Top, !Top->Parent || Top->Missing);
}

VOID PnpRemoveIfClosed(PNP_NODE *Node)
{
    Node->AwaitsFiles = TRUE; /* first, so that no close goes unnoticed */
    if (!PnpHasOpenFiles(Node)) {
        PnpRemove(Node);
    }
}

VOID PnpSurpriseRemove(PNP_NODE *Top)
{
    PNP_NODE *Node;

    FOR_EACH_UP_TO (Node, Top) {
        if (PnpIsInService(Node)) {
            Node->Stage = PnpSurpriseRemoved;
            IopSendToStack(Node->Pdo, PNP_REQUEST(IRP_MN_SURPRISE_REMOVAL), NULL);
            PnpNotifyTarget(Node, PnpTargetRemoveComplete);
        }
    }
    PnpRemoveIfClosed(Top);
}
