/* Drivers that listen for interfaces, or for the removal of a device that they have open. */
#include "fakekernel/io/pnp.h"

#include <initguid.h>
#include <wdmguid.h>

typedef struct _PNP_LISTENER {
    LIST_ENTRY Link;
    IO_NOTIFICATION_EVENT_CATEGORY Category; /* EventCategoryReserved once it is unregistered */
    PDRIVER_OBJECT Driver;
    PDRIVER_NOTIFICATION_CALLBACK_ROUTINE Routine;
    PVOID Context;
    GUID Class;
    PFILE_OBJECT File;
    ULONG NodeNumber;
} PNP_LISTENER;

/* It is held across callbacks, which may register and unregister. */
static KMUTEX PnpListenerMutex;
static ULONG PnpListenerDepth;
static STATIC_LIST(PnpListeners);

VOID PnpInitializeNotifications(VOID)
{
    KeInitializeMutex(&PnpListenerMutex, 0);
}

static VOID PnpLockListeners(VOID)
{
    KeWaitForSingleObject(&PnpListenerMutex, Executive, KernelMode, FALSE, NULL);
    PnpListenerDepth++;
}

static VOID PnpUnlockListeners(VOID)
{
    for (PLIST_ENTRY Link = PnpListeners.Flink; PnpListenerDepth == 1 && Link != &PnpListeners;) {
        PNP_LISTENER *Listener = CONTAINING_RECORD(Link, PNP_LISTENER, Link);

        Link = Link->Flink;
        if (Listener->Category == EventCategoryReserved) {
            RemoveEntryList(&Listener->Link);
            ObDereferenceObject(Listener->Driver);
            ExFreePool(Listener);
        }
    }
    PnpListenerDepth--;
    KeReleaseMutex(&PnpListenerMutex, FALSE);
}

static VOID PnpTellOfInterface(const PNP_LISTENER *Listener, const GUID *Event, const GUID *Class,
                               PUNICODE_STRING Name)
{
    DEVICE_INTERFACE_CHANGE_NOTIFICATION Change = {1, sizeof(Change), *Event, *Class, Name};

    if (Listener->Category == EventCategoryDeviceInterfaceChange &&
        InlineIsEqualGUID(&Listener->Class, Class)) {
        Listener->Routine(&Change, Listener->Context);
    }
}

static VOID PnpTellOfExisting(const GUID *Class, PUNICODE_STRING Name, PVOID Listener)
{
    PnpTellOfInterface(Listener, &GUID_DEVICE_INTERFACE_ARRIVAL, Class, Name);
}

VOID PnpNotifyInterface(const GUID *Class, PUNICODE_STRING Name, PBOOLEAN Announced)
{
    PnpLockListeners();
    *Announced = !*Announced;
    FOR_EACH_ENTRY (PNP_LISTENER, Listener, &PnpListeners, Link) {
        PnpTellOfInterface(
            Listener, *Announced ? &GUID_DEVICE_INTERFACE_ARRIVAL : &GUID_DEVICE_INTERFACE_REMOVAL,
            Class, Name);
    }
    PnpUnlockListeners();
}

NTSTATUS PnpNotifyTarget(const PNP_NODE *Node, PNP_TARGET_EVENT Event)
{
    static const GUID *const Events[] = {
        [PnpTargetQueryRemove] = &GUID_TARGET_DEVICE_QUERY_REMOVE,
        [PnpTargetRemoveCancelled] = &GUID_TARGET_DEVICE_REMOVE_CANCELLED,
        [PnpTargetRemoveComplete] = &GUID_TARGET_DEVICE_REMOVE_COMPLETE,
    };
    NTSTATUS Status = STATUS_SUCCESS;

    PnpLockListeners();
    FOR_EACH_ENTRY (PNP_LISTENER, Listener, &PnpListeners, Link) {
        TARGET_DEVICE_REMOVAL_NOTIFICATION Change = {1, sizeof(Change), *Events[Event],
                                                     Listener->File};

        if (Listener->Category == EventCategoryTargetDeviceChange &&
            Listener->NodeNumber == Node->Number &&
            (NT_SUCCESS(Status) || Event != PnpTargetQueryRemove)) {
            Status = Listener->Routine(&Change, Listener->Context);
        }
    }
    PnpUnlockListeners();
    return Status;
}

static NTSTATUS PnpAimListener(PNP_LISTENER *Listener, PVOID Subject)
{
    if (Listener->Category == EventCategoryDeviceInterfaceChange) {
        Listener->Class = *(const GUID *)Subject;
        return STATUS_SUCCESS;
    }
    if (Listener->Category != EventCategoryTargetDeviceChange) {
        /* There is one hardware profile, so whoever listens for a change never hears one. */
        return Listener->Category == EventCategoryHardwareProfileChange ? STATUS_SUCCESS
                                                                        : STATUS_INVALID_PARAMETER;
    }
    Listener->File = Subject;

    PDEVICE_OBJECT Pdo = IoGetDeviceAttachmentBaseRef(Listener->File->DeviceObject);
    Listener->NodeNumber = IopStateOf(Pdo)->Node ? IopStateOf(Pdo)->Node->Number : 0;
    ObDereferenceObject(Pdo);
    return Listener->NodeNumber != 0 ? STATUS_SUCCESS : STATUS_NO_SUCH_DEVICE;
}

NTSTATUS NTAPI IoRegisterPlugPlayNotification(IO_NOTIFICATION_EVENT_CATEGORY Category, ULONG Flags,
                                              PVOID Subject, PDRIVER_OBJECT Driver,
                                              PDRIVER_NOTIFICATION_CALLBACK_ROUTINE Routine,
                                              PVOID Context, PVOID *Entry)
{
    PNP_LISTENER *Listener = MmAllocateZeroed(sizeof(*Listener), "PnNt");

    *Entry = NULL;
    if (!Listener) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Listener = (PNP_LISTENER){.Category = Category, Driver, Routine, Context};

    const NTSTATUS Status = PnpAimListener(Listener, Subject);
    if (!NT_SUCCESS(Status)) {
        ExFreePool(Listener);
        return Status;
    }
    ObReferenceObject(Driver);
    *Entry = Listener;
    PnpLockListeners();
    InsertHeadList(&PnpListeners, &Listener->Link); /* behind any walk that is under way */
    if (Flags & PNPNOTIFY_DEVICE_INTERFACE_INCLUDE_EXISTING_INTERFACES) {
        PnpVisitAnnouncedInterfaces(PnpTellOfExisting, Listener);
    }
    PnpUnlockListeners();
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI IoUnregisterPlugPlayNotificationEx(PVOID Entry)
{
    PnpLockListeners();
    ((PNP_LISTENER *)Entry)->Category = EventCategoryReserved;
    PnpUnlockListeners();
    return STATUS_SUCCESS;
}
