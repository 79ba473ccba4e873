/* The kernel's own devices, with the filters that the registry names for their class. */
#include "fakekernel/io/keys.h"
#include "fakekernel/io/pnp.h"

typedef struct _PNP_STACK {
    IOP_DRIVER *Drivers[PnpMostDrivers];
    ULONG Count;
} PNP_STACK;

/* As on Windows, a filter that is named and is not there keeps the device from starting. */
static NTSTATUS PnpAddFilter(PNP_STACK *Stack, PCWSTR Service, ULONG Limit)
{
    UNICODE_STRING Name;
    IOP_DRIVER *Driver = NULL;

    RtlInitUnicodeString(&Name, Service);
    if (Stack->Count >= Limit || !NT_SUCCESS(IopFindService(&Name, &Driver))) {
        return STATUS_DRIVER_UNABLE_TO_LOAD;
    }
    Stack->Drivers[Stack->Count++] = Driver;
    return Driver->Extension.AddDevice ? STATUS_SUCCESS : STATUS_DEVICE_CONFIGURATION_ERROR;
}

/* Fails if the stack would have more than `Limit` drivers. */
static NTSTATUS PnpAddFilters(PNP_STACK *Stack, PCWSTR Class, PCWSTR List, ULONG Limit)
{
    PKEY_VALUE_PARTIAL_INFORMATION Names;
    UNICODE_STRING Path;
    HANDLE Key;
    NTSTATUS Status = IoFormatString(&Path, IOP_CONTROL_SET L"\\Control\\Class\\%ws", Class);

    if (NT_SUCCESS(Status) && NT_SUCCESS(IopOpenKey(&Path, &Key))) {
        if (NT_SUCCESS(IopReadValue(Key, List, &Names))) {
            for (PCWSTR Name = (PCWSTR)Names->Data; NT_SUCCESS(Status) && *Name;
                 Name += wcslen(Name) + 1) {
                Status = PnpAddFilter(Stack, Name, Limit);
            }
            ExFreePool(Names);
        }
        ZwClose(Key);
    }
    RtlFreeUnicodeString(&Path);
    return Status;
}

NTSTATUS IoPlugDevice(PDRIVER_OBJECT Driver, PCWSTR Class, PCUNICODE_STRING HardwareId)
{
    PNP_STACK Stack = {0};
    NTSTATUS Status = PnpAddFilters(&Stack, Class, L"LowerFilters", PnpMostDrivers - 1);

    ObReferenceObject(Driver);
    Stack.Drivers[Stack.Count++] = (IOP_DRIVER *)Driver;
    if (NT_SUCCESS(Status)) {
        Status = PnpAddFilters(&Stack, Class, L"UpperFilters", PnpMostDrivers);
    }
    if (NT_SUCCESS(Status)) {
        PnpLock();
        Status = PnpAddRootDevice(Stack.Drivers, Stack.Count, HardwareId);
        PnpUnlock();
    }
    while (Stack.Count != 0) {
        ObDereferenceObject(Stack.Drivers[--Stack.Count]);
    }
    return Status;
}

NTSTATUS IoUnplugDevice(const PDEVICE_OBJECT *Pdo, IO_DEVICE_CHANGE Change)
{
    NTSTATUS Status = STATUS_NO_SUCH_DEVICE;

    PnpLock();
    if (*Pdo && PnpIsInService(PnpNodeOf(*Pdo))) {
        Status = PnpChange(PnpNodeOf(*Pdo), Change);
    }
    PnpUnlock();
    return Status;
}
