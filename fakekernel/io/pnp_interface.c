/*
 * Device interfaces. One is named \??\INSTANCE#PATH#{class}, and then \reference if it has one.
 * Up to there the name is a symbolic link to the device. A registration lasts for the whole run.
 */
#include "fakekernel/io/keys.h"
#include "fakekernel/io/pnp.h"
#include "fakekernel/io/verifier.h"
#include "fakekernel/rtl/rtl.h"

#define LINK_PREFIX L"\\??\\"

enum {
    PrefixLength = COUNT_OF(LINK_PREFIX) - 1
};

typedef struct _PNP_INTERFACE {
    LIST_ENTRY Link;
    GUID Class;
    UNICODE_STRING Name;
    UNICODE_STRING SymbolicLink; /* the start of the name */
    const PNP_NODE *Node;        /* NULL once the device has been removed */
    BOOLEAN Enabled;
    BOOLEAN Announced; /* what those who listen were last told */
} PNP_INTERFACE;

static KMUTEX PnpInterfaceMutex;
static STATIC_LIST(PnpInterfaces);

VOID PnpInitializeInterfaces(VOID)
{
    KeInitializeMutex(&PnpInterfaceMutex, 0);
}

static VOID PnpLockInterfaces(VOID)
{
    KeWaitForSingleObject(&PnpInterfaceMutex, Executive, KernelMode, FALSE, NULL);
}

static NTSTATUS PnpUnlockInterfaces(NTSTATUS Status)
{
    KeReleaseMutex(&PnpInterfaceMutex, FALSE);
    return Status;
}

/* A program's form of the name starts with \\?\ instead. */
static PNP_INTERFACE *PnpFindInterface(PCUNICODE_STRING Name)
{
    if (Name->Length < sizeof(LINK_PREFIX)) {
        return NULL;
    }
    const UNICODE_STRING Wanted = IoSkipCharacters(Name, PrefixLength);

    FOR_EACH_ENTRY (PNP_INTERFACE, Interface, &PnpInterfaces, Link) {
        const UNICODE_STRING Rest = IoSkipCharacters(&Interface->Name, PrefixLength);

        if (RtlEqualUnicodeString(&Rest, &Wanted, TRUE)) {
            return Interface;
        }
    }
    return NULL;
}

static NTSTATUS PnpAddInterface(const PNP_NODE *Node, const GUID *Class, PCUNICODE_STRING Name,
                                USHORT LinkLength)
{
    PNP_INTERFACE *Interface = PnpFindInterface(Name);

    if (!Interface) {
        Interface = MmAllocateZeroed(sizeof(*Interface) + Name->MaximumLength, "PnIf");
        if (!Interface) {
            return STATUS_INSUFFICIENT_RESOURCES;
        }
        RtlInitEmptyUnicodeString(&Interface->Name, (PWCHAR)(Interface + 1), Name->MaximumLength);
        RtlCopyUnicodeString(&Interface->Name, Name);
        Interface->SymbolicLink = (UNICODE_STRING){LinkLength, LinkLength, Interface->Name.Buffer};
        Interface->Class = *Class;
        InsertTailList(&PnpInterfaces, &Interface->Link);
    }
    Interface->Node = Node;
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI IoRegisterDeviceInterface(PDEVICE_OBJECT Pdo, const GUID *Class,
                                         PUNICODE_STRING Reference, PUNICODE_STRING Name)
{
    const PNP_NODE *Node = IopStateOf(Pdo)->Node;
    const UNICODE_STRING Tail = Reference ? *Reference : (UNICODE_STRING){0, 0, L""};

    if (!Node || IoLastComponent(&Tail).Length != Tail.Length) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    NTSTATUS Status =
        IoFormatString(Name, LINK_PREFIX L"%wZ#" RTL_GUID_FORMAT L"%ws%wZ", &Node->InstancePath,
                       RTL_GUID_PARTS(Class), Tail.Length ? L"\\" : L"", &Tail);
    if (!NT_SUCCESS(Status)) {
        return Status;
    }
    UNICODE_STRING Link = *Name;
    Link.Length -= Tail.Length ? Tail.Length + sizeof(WCHAR) : 0;
    IoFlattenName(IoSkipCharacters(&Link, PrefixLength));

    PnpLockInterfaces();
    Status = PnpUnlockInterfaces(PnpAddInterface(Node, Class, Name, Link.Length));
    if (!NT_SUCCESS(Status)) {
        RtlFreeUnicodeString(Name);
    }
    return Status;
}

/* Interfaces that differ only in their reference share one link. */
static BOOLEAN PnpSharesLink(const PNP_INTERFACE *Interface)
{
    FOR_EACH_ENTRY (PNP_INTERFACE, Other, &PnpInterfaces, Link) {
        if (Other != Interface && Other->Enabled &&
            RtlEqualUnicodeString(&Other->SymbolicLink, &Interface->SymbolicLink, TRUE)) {
            return TRUE;
        }
    }
    return FALSE;
}

static NTSTATUS PnpChangeLink(PNP_INTERFACE *Interface, BOOLEAN Enable)
{
    UNICODE_STRING Target;

    if (!Enable) {
        IoDeleteSymbolicLink(&Interface->SymbolicLink);
        return STATUS_SUCCESS;
    }
    NTSTATUS Status = ObQueryFullName(Interface->Node->Pdo, &Target);
    if (NT_SUCCESS(Status)) {
        Status = Target.Length != 0 ? IoCreateSymbolicLink(&Interface->SymbolicLink, &Target)
                                    : STATUS_INVALID_DEVICE_REQUEST;
        RtlFreeUnicodeString(&Target);
    }
    return Status;
}

static NTSTATUS PnpSetInterfaceState(PNP_INTERFACE *Interface, BOOLEAN Enable)
{
    if (!Interface || !Interface->Node || (!Enable && !Interface->Enabled)) {
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    if (Enable && Interface->Enabled) {
        return STATUS_OBJECT_NAME_EXISTS;
    }
    const NTSTATUS Status =
        PnpSharesLink(Interface) ? STATUS_SUCCESS : PnpChangeLink(Interface, Enable);
    if (NT_SUCCESS(Status)) {
        Interface->Enabled = Enable;
        PnpWakeManager();
    }
    return Status;
}

NTSTATUS NTAPI IoSetDeviceInterfaceState(PUNICODE_STRING Name, BOOLEAN Enable)
{
    KiRequireIrql(PASSIVE_LEVEL, PASSIVE_LEVEL, IopRuleIrqlIoPassive1, Name);
    PnpLockInterfaces();
    return PnpUnlockInterfaces(PnpSetInterfaceState(PnpFindInterface(Name), Enable != FALSE));
}

VOID PnpDisableInterfaces(const PNP_NODE *Node)
{
    PnpLockInterfaces();
    FOR_EACH_ENTRY (PNP_INTERFACE, Interface, &PnpInterfaces, Link) {
        if (Interface->Node == Node) {
            PnpSetInterfaceState(Interface, FALSE);
            Interface->Node = NULL;
        }
    }
    PnpUnlockInterfaces(STATUS_SUCCESS);
}

/* The manager calls this between jobs, so an arrival is never told before the start has ended. */
BOOLEAN PnpAnnounceInterface(VOID)
{
    PnpLockInterfaces();
    FOR_EACH_ENTRY (PNP_INTERFACE, Interface, &PnpInterfaces, Link) {
        if (Interface->Announced != Interface->Enabled) {
            PnpUnlockInterfaces(STATUS_SUCCESS);
            PnpNotifyInterface(&Interface->Class, &Interface->Name, &Interface->Announced);
            return TRUE;
        }
    }
    PnpUnlockInterfaces(STATUS_SUCCESS);
    return FALSE;
}

VOID PnpVisitAnnouncedInterfaces(PNP_INTERFACE_VISITOR *Visit, PVOID Context)
{
    PnpLockInterfaces();
    FOR_EACH_ENTRY (PNP_INTERFACE, Interface, &PnpInterfaces, Link) {
        if (Interface->Announced) {
            PnpUnlockInterfaces(STATUS_SUCCESS); /* The list only ever grows. */
            Visit(&Interface->Class, &Interface->Name, Context);
            PnpLockInterfaces();
        }
    }
    PnpUnlockInterfaces(STATUS_SUCCESS);
}

/* Returns the size of the list, and writes it if there is a buffer. */
static SIZE_T PnpListInterfaces(const GUID *Class, const DEVICE_OBJECT *Pdo, ULONG Flags,
                                PUCHAR List)
{
    SIZE_T Size = 0;

    FOR_EACH_ENTRY (PNP_INTERFACE, Interface, &PnpInterfaces, Link) {
        if (InlineIsEqualGUID(&Interface->Class, Class) &&
            (!Pdo || (Interface->Node && Interface->Node->Pdo == Pdo)) &&
            (Interface->Enabled || (Flags & DEVICE_INTERFACE_INCLUDE_NONACTIVE))) {
            if (List) {
                RtlCopyMemory(List + Size, Interface->Name.Buffer, Interface->Name.Length);
            }
            Size += Interface->Name.Length + sizeof(WCHAR);
        }
    }
    return Size + sizeof(WCHAR);
}

NTSTATUS NTAPI IoGetDeviceInterfaces(const GUID *Class, PDEVICE_OBJECT Pdo, ULONG Flags,
                                     PWSTR *List)
{
    if (Pdo && !IopStateOf(Pdo)->Node) {
        return STATUS_INVALID_DEVICE_REQUEST;
    }
    PnpLockInterfaces();
    *List = MmAllocateZeroed(PnpListInterfaces(Class, Pdo, Flags, NULL), "PnIl");
    PnpListInterfaces(Class, Pdo, Flags, (PUCHAR)*List);
    return PnpUnlockInterfaces(*List ? STATUS_SUCCESS : STATUS_INSUFFICIENT_RESOURCES);
}

NTSTATUS NTAPI IoOpenDeviceInterfaceRegistryKey(PUNICODE_STRING Name, ACCESS_MASK Access,
                                                PHANDLE Key)
{
    UNICODE_STRING Path;

    PnpLockInterfaces();
    const PNP_INTERFACE *Interface = PnpFindInterface(Name);
    PnpUnlockInterfaces(STATUS_SUCCESS);
    if (!Interface) {
        return STATUS_OBJECT_NAME_NOT_FOUND;
    }
    const UNICODE_STRING Device = IoSkipCharacters(&Interface->SymbolicLink, PrefixLength);
    PCWSTR Reference = Device.Buffer + Device.Length / sizeof(WCHAR);

    return IopCreateKey(
        IoFormatString(&Path,
                       IOP_CONTROL_SET L"\\Control\\DeviceClasses"
                                       L"\\" RTL_GUID_FORMAT L"\\##?#%wZ\\#%ws\\Device Parameters",
                       RTL_GUID_PARTS(&Interface->Class), &Device,
                       *Reference ? Reference + 1 : Reference),
        &Path, Access, Key);
}
