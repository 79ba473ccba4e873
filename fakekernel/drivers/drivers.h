/* The entry points of the drivers that are built into the kernel. */
#pragma once

#include "fakekernel/io/control.h"

DRIVER_INITIALIZE NullDriverEntry;
DRIVER_INITIALIZE RamFsDriverEntry;
DRIVER_INITIALIZE SocketDriverEntry;
DRIVER_INITIALIZE UdpDriverEntry;

/* These drivers start with their first device. All five are for the plan's thread. */
NTSTATUS DiskPlug(ULONG Position, WCHAR Letter);
NTSTATUS DiskUnplug(ULONG Position, IO_DEVICE_CHANGE Change);
NTSTATUS KbdPlug(VOID);
NTSTATUS KbdUnplug(IO_DEVICE_CHANGE Change);
/* Presses and releases each key. A code's high byte is its prefix. */
NTSTATUS KbdPress(const USHORT *Codes, ULONG Count);

/* The root bus starts with its first device. Both need the Plug and Play manager's lock. */
NTSTATUS RootBusCreateDevice(PCUNICODE_STRING Service, PCUNICODE_STRING HardwareId,
                             PDEVICE_OBJECT *Pdo);
VOID RootBusDeleteDevice(PDEVICE_OBJECT Pdo);
