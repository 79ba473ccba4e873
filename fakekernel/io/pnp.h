/* The Plug and Play manager. It does one thing at a time, between PnpLock and PnpUnlock. */
#pragma once

#include "fakekernel/io/device.h"
#include "fakekernel/io/request.h"

enum {
    PnpMostDrivers = 8,   /* in one stack */
    PnpFatalError = 0xca, /* PNP_DETECTED_FATAL_ERROR, and its first parameters */
    PnpDuplicatePdo = 0x1,
    PnpInvalidPdo = 0x2,
    PnpEnumeratedDeletedPdo = 0x4,
};

typedef enum _PNP_STAGE {
    PnpEnumerated, /* with no drivers above its bus driver */
    PnpStopped,
    PnpStarted,
    PnpSurpriseRemoved,
    PnpGone,
} PNP_STAGE;

/* What has been asked for a device, and is done when the manager is free. */
typedef enum _PNP_WISH {
    PnpWishRelations = 0x1,
    PnpWishState = 0x2,
    PnpWishEject = 0x4,
    PnpWishFilesClosed = 0x8,
} PNP_WISH;

/* A device. It lasts as long as its physical device object, to which the tree has a reference. */
typedef struct _PNP_NODE {
    LIST_ENTRY Link;
    struct _PNP_NODE *Parent; /* NULL on the root bus */
    PDEVICE_OBJECT Pdo;
    ULONG Number;
    UNICODE_STRING InstancePath;
    DEVICE_CAPABILITIES Capabilities;
    IOP_DRIVER *Drivers[PnpMostDrivers];
    ULONG DriverCount;

    PNP_STAGE Stage;
    BOOLEAN Missing;     /* Its bus no longer reports it. */
    BOOLEAN AwaitsFiles; /* It is removed when the last one closes. */
    BOOLEAN Asked;       /* It has had a query that may have to be cancelled. */
    _Atomic ULONG Wishes;
} PNP_NODE;

#define PNP_REQUEST(Minor, ...)                                                                    \
    (&(IO_STACK_LOCATION){.MajorFunction = IRP_MJ_PNP, .MinorFunction = Minor, __VA_ARGS__})

static inline BOOLEAN PnpIsInService(const PNP_NODE *Node)
{
    return Node->Stage == PnpStarted || Node->Stage == PnpStopped;
}

/* pnp.c */
extern LIST_ENTRY PnpNodes; /* Parents come before their children. */
VOID PnpInitialize(VOID);
/* Both grant what has been wished meanwhile. */
VOID PnpLock(VOID);
VOID PnpUnlock(VOID);
NTSTATUS PnpAddRootDevice(IOP_DRIVER *const *Drivers, ULONG Count, PCUNICODE_STRING HardwareId);
NTSTATUS PnpChange(PNP_NODE *Node, IO_DEVICE_CHANGE Change);
/* These three work at DISPATCH_LEVEL too. */
VOID PnpWakeManager(VOID);
VOID PnpWish(PNP_NODE *Node, PNP_WISH Wish);
VOID PnpReportRootDevice(IOP_DRIVER *Driver);
/* Stops the system unless it is a physical device object. */
PNP_NODE *PnpNodeOf(PDEVICE_OBJECT Pdo);
/* For an unload. IoUnloaded means that nothing was refused; some may still wait for files. */
IO_UNLOAD_RESULT PnpRemoveDevicesOf(const IOP_DRIVER *Driver);

/* pnp_node.c */
/* Asks the bus driver who the device is, and puts it in the tree and in the registry. */
NTSTATUS PnpCreateNode(PDEVICE_OBJECT Pdo, PNP_NODE *Parent, PNP_NODE **Node);
PNP_NODE *PnpFindNode(PCUNICODE_STRING InstancePath);
VOID PnpQueryCapabilities(PNP_NODE *Node);
/* The loaded driver that the registry names for a bus's child, with a reference, or NULL. */
IOP_DRIVER *PnpFindFunctionDriver(const PNP_NODE *Node);

/* pnp_start.c */
NTSTATUS PnpAddAndStart(PNP_NODE *Node, IOP_DRIVER *const *Drivers, ULONG Count);
NTSTATUS PnpStart(PNP_NODE *Node);
NTSTATUS PnpStop(PNP_NODE *Node);
VOID PnpEnumerate(PNP_NODE *Node);
VOID PnpQueryState(PNP_NODE *Node);

/* pnp_remove.c. Each takes in the device's children, and may take the node out of the tree. */
BOOLEAN PnpHasOpenFiles(const PNP_NODE *Node);
/* Cancels the query itself after a veto. */
NTSTATUS PnpQueryRemove(PNP_NODE *Node);
VOID PnpCancelRemove(PNP_NODE *Node);
VOID PnpRemove(PNP_NODE *Node);
VOID PnpSurpriseRemove(PNP_NODE *Node);
VOID PnpRemoveIfClosed(PNP_NODE *Node);
/* Gives up the references in a list that a driver has returned, and frees it. */
VOID PnpFreeRelations(PDEVICE_RELATIONS Relations);

/* pnp_property.c */
NTSTATUS PnpOpenInstanceKey(const PNP_NODE *Node, PCWSTR Below, ACCESS_MASK Access, PHANDLE Key);

/* pnp_interface.c */
VOID PnpInitializeInterfaces(VOID);
/* Tells of one arrival or removal, if there is any to tell of. */
BOOLEAN PnpAnnounceInterface(VOID);
VOID PnpDisableInterfaces(const PNP_NODE *Node);
typedef VOID PNP_INTERFACE_VISITOR(const GUID *Class, PUNICODE_STRING Name, PVOID Context);
VOID PnpVisitAnnouncedInterfaces(PNP_INTERFACE_VISITOR *Visit, PVOID Context);

/* pnp_notify.c */
typedef enum _PNP_TARGET_EVENT {
    PnpTargetQueryRemove,
    PnpTargetRemoveCancelled,
    PnpTargetRemoveComplete,
} PNP_TARGET_EVENT;

VOID PnpInitializeNotifications(VOID);
/* Flips `*Announced` and tells of that in one step, so a new listener never hears of it twice. */
VOID PnpNotifyInterface(const GUID *Class, PUNICODE_STRING Name, PBOOLEAN Announced);
/* Passes on a veto. */
NTSTATUS PnpNotifyTarget(const PNP_NODE *Node, PNP_TARGET_EVENT Event);
