/* Registering with WMI. A provider is asked for its blocks; no consumer ever asks for more. */
#include "fakekernel/io/request.h"

#include <wmistr.h>

/* The trace code that the WDK's WPP generates passes, with this flag, a block that starts so. */
#define WMIREG_FLAG_CALLBACK 0x80000000U
typedef NTSTATUS NTAPI WMI_CALLBACK(UCHAR Minor, PVOID DataPath, ULONG Size, PVOID Buffer,
                                    PVOID Provider, PULONG Returned);

enum {
    ActionMask = 0xff
};

typedef struct _WMI_PROVIDER {
    LIST_ENTRY Link;
    PDEVICE_OBJECT Device;
    BOOLEAN IsCallback;
    EX_RUNDOWN_REF Queries;
} WMI_PROVIDER;

typedef struct _WMI_QUERY {
    WORK_QUEUE_ITEM Item;
    WMI_PROVIDER *Provider;
    ULONG_PTR DataPath;
} WMI_QUERY;

static KSPIN_LOCK WmipLock;
static STATIC_LIST(WmipProviders);

/* A block that is named after its physical device comes with a reference to that. */
static VOID WmipReleaseDevices(const WMIREGINFOW *Answer, ULONG Size)
{
    const ULONG Count = min(Answer->GuidCount, (Size - sizeof(*Answer)) / sizeof(WMIREGGUIDW));

    for (const WMIREGGUIDW *Block = Answer->WmiRegGuid; Block < Answer->WmiRegGuid + Count;
         Block++) {
        if ((Block->Flags & WMIREG_FLAG_INSTANCE_PDO) && Block->Pdo) {
            ObDereferenceObject((PVOID)Block->Pdo);
        }
    }
}

static NTSTATUS WmipAsk(const WMI_QUERY *Query, PVOID Buffer, ULONG Size)
{
    PDEVICE_OBJECT Device = Query->Provider->Device;
    const IO_STACK_LOCATION Request = {
        .MajorFunction = IRP_MJ_SYSTEM_CONTROL,
        .MinorFunction = IRP_MN_REGINFO_EX,
        .Parameters.WMI = {(ULONG_PTR)Device, (PVOID)Query->DataPath, Size, Buffer},
    };
    ULONG Returned;

    if (Query->Provider->IsCallback) {
        return (*(WMI_CALLBACK **)Device)(IRP_MN_REGINFO, (PVOID)Query->DataPath, Size, Buffer,
                                          Device, &Returned);
    }
    const NTSTATUS Status = IopSendToStack(Device, &Request, NULL);
    if (NT_SUCCESS(Status)) {
        WmipReleaseDevices(Buffer, Size);
    }
    return Status;
}

/* A provider that needs a larger buffer says so at the start of the one that it got. */
static VOID NTAPI WmipQueryProvider(PVOID Context)
{
    WMI_QUERY *Query = Context;
    ULONG Needed = PAGE_SIZE;

    for (ULONG Size = 0; Needed > Size;) {
        PULONG Buffer = MmAllocateZeroed(Size = Needed, "WmRi");

        if (Buffer) {
            Needed = WmipAsk(Query, Buffer, Size) == STATUS_BUFFER_TOO_SMALL ? *Buffer : 0;
            ExFreePool(Buffer);
        }
    }
    ExReleaseRundownProtection(&Query->Provider->Queries);
    ExFreePool(Query);
}

static WMI_PROVIDER *WmipFindProvider(const DEVICE_OBJECT *Device)
{
    FOR_EACH_ENTRY (WMI_PROVIDER, Provider, &WmipProviders, Link) {
        if (Provider->Device == Device) {
            return Provider;
        }
    }
    return NULL;
}

/* A worker asks, since the caller may be in the middle of another request. */
static NTSTATUS WmipStartQuery(const DEVICE_OBJECT *Device, ULONG_PTR DataPath)
{
    WMI_QUERY *Query = MmAllocateZeroed(sizeof(*Query), "WmQy");

    if (!Query) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const KIRQL Irql = KiLock(&WmipLock);
    *Query = (WMI_QUERY){.Provider = WmipFindProvider(Device), DataPath};
    const BOOLEAN Found = Query->Provider && ExAcquireRundownProtection(&Query->Provider->Queries);
    KiUnlock(&WmipLock, Irql);

    if (!Found) {
        ExFreePool(Query);
        return STATUS_INVALID_PARAMETER;
    }
    ExInitializeWorkItem(&Query->Item, WmipQueryProvider, Query);
    ExQueueWorkItem(&Query->Item, DelayedWorkQueue);
    return STATUS_SUCCESS;
}

static NTSTATUS WmipDeregister(const DEVICE_OBJECT *Device)
{
    const KIRQL Irql = KiLock(&WmipLock);
    WMI_PROVIDER *Provider = WmipFindProvider(Device);

    if (Provider) {
        RemoveEntryList(&Provider->Link);
    }
    KiUnlock(&WmipLock, Irql);
    if (!Provider) {
        return STATUS_INVALID_PARAMETER;
    }
    ExWaitForRundownProtectionRelease(&Provider->Queries);
    if (!Provider->IsCallback) {
        ObDereferenceObject(Provider->Device);
    }
    ExFreePool(Provider);
    return STATUS_SUCCESS;
}

static NTSTATUS WmipRegister(PDEVICE_OBJECT Device, BOOLEAN IsCallback)
{
    WMI_PROVIDER *Provider = MmAllocateZeroed(sizeof(*Provider), "WmPr");

    if (!Provider) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Provider = (WMI_PROVIDER){.Device = Device, IsCallback};
    ExInitializeRundownProtection(&Provider->Queries);

    const KIRQL Irql = KiLock(&WmipLock);
    const BOOLEAN Exists = WmipFindProvider(Device) != NULL;
    if (!Exists) {
        InsertTailList(&WmipProviders, &Provider->Link);
    }
    KiUnlock(&WmipLock, Irql);
    if (Exists) {
        ExFreePool(Provider);
        return STATUS_OBJECT_NAME_EXISTS;
    }
    if (!IsCallback) {
        ObReferenceObject(Device);
    }
    const NTSTATUS Status = WmipStartQuery(Device, WMIREGISTER);
    if (!NT_SUCCESS(Status)) {
        WmipDeregister(Device);
    }
    return Status;
}

NTSTATUS NTAPI IoWMIRegistrationControl(PDEVICE_OBJECT Device, ULONG Action)
{
    switch (Action & ActionMask) {
    case WMIREG_ACTION_REGISTER:
        return WmipRegister(Device, (Action & WMIREG_FLAG_CALLBACK) != 0);
    case WMIREG_ACTION_DEREGISTER:
        return WmipDeregister(Device);
    case WMIREG_ACTION_REREGISTER:
        return WmipStartQuery(Device, WMIREGISTER);
    case WMIREG_ACTION_UPDATE_GUIDS:
        return WmipStartQuery(Device, WMIUPDATE);
    default:
        return STATUS_INVALID_PARAMETER;
    }
}
