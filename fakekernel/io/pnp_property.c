/* A device's properties and registry keys. */
#include "fakekernel/io/keys.h"
#include "fakekernel/io/pnp.h"

typedef struct _PNP_ANSWER {
    PVOID Buffer;
    ULONG Size;
    PULONG Needed;
} PNP_ANSWER;

NTSTATUS PnpOpenInstanceKey(const PNP_NODE *Node, PCWSTR Below, ACCESS_MASK Access, PHANDLE Key)
{
    UNICODE_STRING Path;

    return IopCreateKey(
        IoFormatString(&Path, IOP_CONTROL_SET L"\\Enum\\%wZ%ws", &Node->InstancePath, Below), &Path,
        Access, Key);
}

static NTSTATUS PnpOpenDriverKey(const PNP_NODE *Node, ACCESS_MASK Access, PHANDLE Key)
{
    UNICODE_STRING Name;
    UNICODE_STRING Path;
    HANDLE Instance;
    NTSTATUS Status = PnpOpenInstanceKey(Node, L"", KEY_READ, &Instance);

    if (NT_SUCCESS(Status)) {
        Status = IopReadText(Instance, L"Driver", &Name);
        ZwClose(Instance);
    }
    if (NT_SUCCESS(Status)) {
        Status = IoFormatString(&Path, IOP_CONTROL_SET L"\\Control\\Class\\%wZ", &Name);
        RtlFreeUnicodeString(&Name);
    }
    return IopCreateKey(Status, &Path, Access, Key);
}

NTSTATUS NTAPI IoOpenDeviceRegistryKey(PDEVICE_OBJECT Pdo, ULONG Type, ACCESS_MASK Access,
                                       PHANDLE Key)
{
    const PNP_NODE *Node = IopStateOf(Pdo)->Node;

    if (!Node) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    switch (Type & ~PLUGPLAY_REGKEY_CURRENT_HWPROFILE) {
    case PLUGPLAY_REGKEY_DEVICE:
        return PnpOpenInstanceKey(Node, L"\\Device Parameters", Access, Key);
    case PLUGPLAY_REGKEY_DRIVER:
        return PnpOpenDriverKey(Node, Access, Key);
    default:
        return STATUS_INVALID_PARAMETER;
    }
}

static NTSTATUS PnpAnswer(const PNP_ANSWER *Answer, const VOID *Data, ULONG Size)
{
    *Answer->Needed = Size;
    if (Answer->Size < Size) {
        return STATUS_BUFFER_TOO_SMALL;
    }
    RtlCopyMemory(Answer->Buffer, Data, Size);
    return STATUS_SUCCESS;
}

static NTSTATUS PnpAnswerNumber(const PNP_ANSWER *Answer, ULONG Number)
{
    return PnpAnswer(Answer, &Number, sizeof(Number));
}

/* Frees the text, and passes on a failure to have made it. */
static NTSTATUS PnpAnswerText(const PNP_ANSWER *Answer, NTSTATUS Made, PUNICODE_STRING Text)
{
    if (!NT_SUCCESS(Made)) {
        return Made;
    }
    const NTSTATUS Status =
        PnpAnswer(Answer, Text->Buffer ? Text->Buffer : L"", Text->Length + sizeof(WCHAR));
    RtlFreeUnicodeString(Text);
    return Status;
}

static NTSTATUS PnpAnswerFromRegistry(const PNP_ANSWER *Answer, const PNP_NODE *Node, PCWSTR Name)
{
    PKEY_VALUE_PARTIAL_INFORMATION Value;
    HANDLE Key;
    NTSTATUS Status = PnpOpenInstanceKey(Node, L"", KEY_READ, &Key);

    if (NT_SUCCESS(Status)) {
        Status = IopReadValue(Key, Name, &Value);
        ZwClose(Key);
    }
    if (NT_SUCCESS(Status)) {
        Status = PnpAnswer(Answer, Value->Data, Value->DataLength);
        ExFreePool(Value);
    }
    return Status;
}

static DEVICE_REMOVAL_POLICY PnpRemovalPolicy(const DEVICE_CAPABILITIES *Capabilities)
{
    if (!Capabilities->Removable) {
        return RemovalPolicyExpectNoRemoval;
    }
    return Capabilities->SurpriseRemovalOK ? RemovalPolicyExpectSurpriseRemoval
                                           : RemovalPolicyExpectOrderlyRemoval;
}

NTSTATUS NTAPI IoGetDeviceProperty(PDEVICE_OBJECT Pdo, DEVICE_REGISTRY_PROPERTY Property,
                                   ULONG Size, PVOID Buffer, PULONG Needed)
{
    static const PCWSTR Values[DevicePropertyContainerID + 1] = {
        [DevicePropertyDeviceDescription] = L"DeviceDesc",
        [DevicePropertyHardwareID] = L"HardwareID",
        [DevicePropertyCompatibleIDs] = L"CompatibleIDs",
        [DevicePropertyClassName] = L"Class",
        [DevicePropertyClassGuid] = L"ClassGUID",
        [DevicePropertyDriverKeyName] = L"Driver",
        [DevicePropertyManufacturer] = L"Mfg",
        [DevicePropertyFriendlyName] = L"FriendlyName",
        [DevicePropertyLocationInformation] = L"LocationInformation",
        [DevicePropertyContainerID] = L"ContainerID",
    };
    const PNP_ANSWER Answer = {Buffer, Size, Needed};
    const PNP_NODE *Node = IopStateOf(Pdo)->Node;
    UNICODE_STRING Enumerator;
    UNICODE_STRING Text;

    *Needed = 0;
    if (!Node) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    if ((ULONG)Property >= COUNT_OF(Values)) {
        return STATUS_INVALID_PARAMETER_2;
    }
    switch (Property) {
    case DevicePropertyPhysicalDeviceObjectName:
        return PnpAnswerText(&Answer, ObQueryFullName(Pdo, &Text), &Text);
    case DevicePropertyEnumeratorName:
        FsRtlDissectName(Node->InstancePath, &Enumerator, &Text);
        return PnpAnswerText(&Answer, ObJoinNames(&Text, &Enumerator, NULL), &Text);
    case DevicePropertyAddress:
        return PnpAnswerNumber(&Answer, Node->Capabilities.Address);
    case DevicePropertyUINumber:
        return PnpAnswerNumber(&Answer, Node->Capabilities.UINumber);
    case DevicePropertyInstallState:
        return PnpAnswerNumber(&Answer, InstallStateInstalled);
    case DevicePropertyRemovalPolicy:
        return PnpAnswerNumber(&Answer, PnpRemovalPolicy(&Node->Capabilities));
    default:
        return Values[Property] ? PnpAnswerFromRegistry(&Answer, Node, Values[Property])
                                : STATUS_OBJECT_NAME_NOT_FOUND;
    }
}
