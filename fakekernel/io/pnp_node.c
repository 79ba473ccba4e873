/* Finding out who a new device is, and recording that under Enum in the registry. */
#include "fakekernel/io/keys.h"
#include "fakekernel/io/pnp.h"

#define SYSTEM_CLASS   L"{4d36e97d-e325-11ce-bfc1-08002be10318}"
#define ID_QUERY(Type) PNP_REQUEST(IRP_MN_QUERY_ID, .Parameters.QueryId.IdType = (Type))
#define TEXT_QUERY(Type)                                                                           \
    PNP_REQUEST(IRP_MN_QUERY_DEVICE_TEXT, .Parameters.QueryDeviceText = {Type, UsEnglish})

enum {
    UsEnglish = 0x409
};

/* The answer is in pool. */
static PWSTR PnpQueryText(PDEVICE_OBJECT Pdo, const IO_STACK_LOCATION *Query)
{
    ULONG_PTR Answer;

    return NT_SUCCESS(IopSendToStack(Pdo, Query, &Answer)) ? (PWSTR)Answer : NULL;
}

static VOID PnpFreeText(PWSTR Text)
{
    if (Text) {
        ExFreePool(Text);
    }
}

VOID PnpQueryCapabilities(PNP_NODE *Node)
{
    DEVICE_CAPABILITIES Answer = {
        .Size = sizeof(Answer), .Version = 1, .Address = MAXULONG, .UINumber = MAXULONG};
    const IO_STACK_LOCATION *Query = PNP_REQUEST(
        IRP_MN_QUERY_CAPABILITIES, .Parameters.DeviceCapabilities.Capabilities = &Answer);

    if (NT_SUCCESS(IopSendToStack(Node->Pdo, Query, NULL))) {
        Node->Capabilities = Answer;
    }
}

PNP_NODE *PnpFindNode(PCUNICODE_STRING InstancePath)
{
    FOR_EACH_ENTRY (PNP_NODE, Node, &PnpNodes, Link) {
        if (RtlEqualUnicodeString(&Node->InstancePath, InstancePath, TRUE)) {
            return Node;
        }
    }
    return NULL;
}

/* An instance's id that is unique only on its bus gets the bus's number in front. */
static NTSTATUS PnpIdentify(PNP_NODE *Node)
{
    PWSTR Device = PnpQueryText(Node->Pdo, ID_QUERY(BusQueryDeviceID));
    NTSTATUS Status = STATUS_DEVICE_CONFIGURATION_ERROR;

    PnpQueryCapabilities(Node);

    PWSTR Instance = PnpQueryText(Node->Pdo, ID_QUERY(BusQueryInstanceID));
    if (Device && (Node->Capabilities.UniqueID || !Node->Parent)) {
        Status =
            IoFormatString(&Node->InstancePath, L"%ws\\%ws", Device, Instance ? Instance : L"0");
    } else if (Device) {
        Status = IoFormatString(&Node->InstancePath, L"%ws\\%lu&%ws", Device, Node->Parent->Number,
                                Instance ? Instance : L"0");
    }
    PnpFreeText(Device);
    PnpFreeText(Instance);

    const PNP_NODE *Twin = NT_SUCCESS(Status) ? PnpFindNode(&Node->InstancePath) : NULL;
    if (Twin && !Twin->Missing) {
        KeBugCheckEx(PnpFatalError, PnpDuplicatePdo, (ULONG_PTR)Node->Pdo, (ULONG_PTR)Twin->Pdo, 0);
    }
    return Status;
}

/* With no INF file to say otherwise, a device is of the System class. */
static NTSTATUS PnpRecord(const PNP_NODE *Node)
{
    const struct {
        PCWSTR Name;
        ULONG Type;
        const IO_STACK_LOCATION *Query;
    } Answers[] = {
        {L"DeviceDesc", REG_SZ, TEXT_QUERY(DeviceTextDescription)},
        {L"LocationInformation", REG_SZ, TEXT_QUERY(DeviceTextLocationInformation)},
        {L"HardwareID", REG_MULTI_SZ, ID_QUERY(BusQueryHardwareIDs)},
        {L"CompatibleIDs", REG_MULTI_SZ, ID_QUERY(BusQueryCompatibleIDs)},
    };
    UNICODE_STRING DriverKey;
    HANDLE Key;
    NTSTATUS Status = PnpOpenInstanceKey(Node, L"", KEY_ALL_ACCESS, &Key);

    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    for (SIZE_T Index = 0; Index < COUNT_OF(Answers); Index++) {
        PWSTR Text = PnpQueryText(Node->Pdo, Answers[Index].Query);

        if (Text) {
            IopOfferText(Key, Answers[Index].Name, Answers[Index].Type, Text);
            ExFreePool(Text);
        }
    }
    IopOfferText(Key, L"Class", REG_SZ, L"System");
    IopOfferText(Key, L"ClassGUID", REG_SZ, SYSTEM_CLASS);
    Status = IoFormatString(&DriverKey, SYSTEM_CLASS L"\\%04lu", Node->Number - 1);
    if (NT_SUCCESS(Status)) {
        Status = IopOfferText(Key, L"Driver", REG_SZ, DriverKey.Buffer);
        RtlFreeUnicodeString(&DriverKey);
    }
    ZwClose(Key);
    return Status;
}

NTSTATUS PnpCreateNode(PDEVICE_OBJECT Pdo, PNP_NODE *Parent, PNP_NODE **Result)
{
    static ULONG LastNumber;
    PNP_NODE *Node = IopStateOf(Pdo)->Node; /* It has one if its bus has reported it before. */

    if (Node) {
        RtlFreeUnicodeString(&Node->InstancePath);
    } else {
        Node = MmAllocateZeroed(sizeof(*Node), "PnDn");
    }
    if (!Node) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    *Node = (PNP_NODE){.Parent = Parent, .Pdo = Pdo, .Number = ++LastNumber, .Stage = PnpGone};
    IopStateOf(Pdo)->Node = Node;
    Pdo->Flags |= DO_BUS_ENUMERATED_DEVICE;

    NTSTATUS Status = PnpIdentify(Node);
    if (NT_SUCCESS(Status)) {
        Status = PnpRecord(Node);
    }
    if (NT_SUCCESS(Status)) {
        ObReferenceObject(Pdo);
        InsertTailList(&PnpNodes, &Node->Link);
        Node->Stage = PnpEnumerated;
        *Result = Node;
    }
    return Status;
}

static IOP_DRIVER *PnpDriverNamedIn(HANDLE Key)
{
    IOP_DRIVER *Driver = NULL;
    UNICODE_STRING Service;

    if (NT_SUCCESS(IopReadText(Key, L"Service", &Service))) {
        IopFindService(&Service, &Driver);
        RtlFreeUnicodeString(&Service);
    }
    if (Driver && (!Driver->Extension.AddDevice || Driver->Stage != IopDriverRunning)) {
        ObDereferenceObject(Driver);
        return NULL;
    }
    return Driver;
}

/* This is how Windows finds a driver before any INF file can be read. */
static IOP_DRIVER *PnpFindCriticalDriver(PCWSTR Id)
{
    static const WCHAR Database[] = IOP_CONTROL_SET L"\\Control\\CriticalDeviceDatabase\\";
    IOP_DRIVER *Driver = NULL;
    UNICODE_STRING Path;
    HANDLE Key;

    if (!NT_SUCCESS(IoFormatString(&Path, L"%ws%ws", Database, Id))) {
        return NULL;
    }
    IoFlattenName(IoSkipCharacters(&Path, COUNT_OF(Database) - 1));
    if (NT_SUCCESS(IopOpenKey(&Path, &Key))) {
        Driver = PnpDriverNamedIn(Key);
        ZwClose(Key);
    }
    RtlFreeUnicodeString(&Path);
    return Driver;
}

IOP_DRIVER *PnpFindFunctionDriver(const PNP_NODE *Node)
{
    static const PCWSTR Lists[] = {L"HardwareID", L"CompatibleIDs"};
    PKEY_VALUE_PARTIAL_INFORMATION Ids;
    HANDLE Key;

    if (!NT_SUCCESS(PnpOpenInstanceKey(Node, L"", KEY_READ, &Key))) {
        return NULL;
    }
    IOP_DRIVER *Driver = PnpDriverNamedIn(Key);
    for (SIZE_T Index = 0; !Driver && Index < COUNT_OF(Lists); Index++) {
        if (NT_SUCCESS(IopReadValue(Key, Lists[Index], &Ids))) {
            for (PCWSTR Id = (PCWSTR)Ids->Data; !Driver && *Id; Id += wcslen(Id) + 1) {
                Driver = PnpFindCriticalDriver(Id);
            }
            ExFreePool(Ids);
        }
    }
    ZwClose(Key);
    return Driver;
}
