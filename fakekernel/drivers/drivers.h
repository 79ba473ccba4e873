/* The entry points of the drivers that are built into the kernel. */
#pragma once

#include "fakekernel/nt.h"

DRIVER_INITIALIZE NullDriverEntry;
DRIVER_INITIALIZE RamFsDriverEntry;

/* The root bus starts with its first device. Both need the Plug and Play manager's lock. */
NTSTATUS RootBusCreateDevice(PCUNICODE_STRING Service, PCUNICODE_STRING HardwareId,
                             PDEVICE_OBJECT *Pdo);
VOID RootBusDeleteDevice(PDEVICE_OBJECT Pdo);
