/* Memory that a driver, or a library in it, keeps with the driver object. */
#include "fakekernel/io/device.h"

typedef struct _IOP_CLIENT_EXTENSION {
    struct _IOP_CLIENT_EXTENSION *Next;
    PVOID Client;
    DECLSPEC_ALIGN(16) UCHAR Bytes[];
} IOP_CLIENT_EXTENSION;

/* Extensions are only ever added, and at the head, so a reader needs no lock. */
PVOID NTAPI IoGetDriverObjectExtension(PDRIVER_OBJECT Driver, PVOID Client)
{
    IOP_CLIENT_EXTENSION *Extension = ((IOP_DRIVER *)Driver)->ClientExtensions;

    while (Extension && Extension->Client != Client) {
        Extension = Extension->Next;
    }
    return Extension ? Extension->Bytes : NULL;
}

NTSTATUS NTAPI IoAllocateDriverObjectExtension(PDRIVER_OBJECT Object, PVOID Client, ULONG Size,
                                               PVOID *Result)
{
    IOP_DRIVER *Driver = (IOP_DRIVER *)Object;
    IOP_CLIENT_EXTENSION *Extension =
        Size < MAXLONG ? MmAllocateZeroed(sizeof(*Extension) + Size, "IoDe") : NULL;

    *Result = NULL;
    if (!Extension) {
        return STATUS_INSUFFICIENT_RESOURCES;
    }
    const KIRQL Irql = KiLock(&IopDeviceLock);
    const BOOLEAN Exists = IoGetDriverObjectExtension(Object, Client) != NULL;
    if (!Exists) {
        Extension->Client = Client;
        Extension->Next = Driver->ClientExtensions;
        Driver->ClientExtensions = Extension;
    }
    KiUnlock(&IopDeviceLock, Irql);

    if (Exists) {
        ExFreePool(Extension);
        return STATUS_OBJECT_NAME_COLLISION;
    }
    *Result = Extension->Bytes;
    return STATUS_SUCCESS;
}

VOID IopFreeClientExtensions(IOP_DRIVER *Driver)
{
    while (Driver->ClientExtensions) {
        IOP_CLIENT_EXTENSION *Extension = Driver->ClientExtensions;

        Driver->ClientExtensions = Extension->Next;
        ExFreePool(Extension);
    }
}
