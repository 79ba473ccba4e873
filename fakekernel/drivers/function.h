/* What the kernel's function drivers do alike with Plug and Play and with power. */
#pragma once

#include "fakekernel/io/io.h"

/* It starts a device's extension. */
typedef struct _IO_FUNCTION {
    PDEVICE_OBJECT Lower;
    PDEVICE_OBJECT *Slot; /* It has the physical device object until that is removed. */
    UNICODE_STRING Interface;
    _Atomic BOOLEAN IsGone;
    ULONG PagingFiles;
    /* After the first removal of either kind; and then before the device is deleted. */
    VOID (*OnGone)(PDEVICE_OBJECT Device);
    VOID (*OnRemove)(PDEVICE_OBJECT Device);
} IO_FUNCTION;

/* Ends an AddDevice routine. If it fails, it has removed the device. */
NTSTATUS IoAttachFunction(PDEVICE_OBJECT Device, PDEVICE_OBJECT Pdo, const GUID *Interface);

/* For IRP_MJ_PNP, IRP_MJ_POWER and IRP_MJ_SYSTEM_CONTROL. */
DRIVER_DISPATCH IoDispatchFunction;
