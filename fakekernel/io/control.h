/* What a run does with drivers and devices. `File` is the host's number for a driver's file. */
#pragma once

#include "fakekernel/nt.h"

typedef enum _IO_UNLOAD_RESULT {
    IoUnloaded,
    IoUnloadNotLoaded,
    IoUnloadNoRoutine,
    IoUnloadVetoed,          /* a driver refused to remove one of its Plug and Play devices */
    IoUnloadAwaitsFiles,     /* It will unload when the last file on its devices is closed, */
    IoUnloadAwaitsDetach,    /* or when another driver's device detaches from its own. */
    IoUnloadStillReferenced, /* The routine ran, but a device or a reference keeps the image. */
} IO_UNLOAD_RESULT;

typedef enum _IO_DEVICE_CHANGE {
    IoDeviceRemove,       /* query-remove, then remove, or cancel-remove after a veto */
    IoDeviceCancelRemove, /* query-remove, then cancel-remove */
    IoDeviceSurpriseRemove,
    IoDeviceStop, /* query-stop, then stop, or cancel-stop after a veto */
    IoDeviceStart,
} IO_DEVICE_CHANGE;

/* `Name` is the file's. A failed DriverEntry's status is passed on. */
NTSTATUS IoLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name);
/* Removes the driver's Plug and Play devices first. */
IO_UNLOAD_RESULT IoUnloadDriver(ULONG File);

/*
 * Puts a device on the root bus, calls the AddDevice routine of each of `Files` from the bottom of
 * the stack up, and starts it. `HardwareId` may be NULL. STATUS_NOT_SUPPORTED means that a driver
 * has no such routine.
 */
NTSTATUS IoAddRootDevice(const ULONG *Files, ULONG Count, PCUNICODE_STRING HardwareId);
/* Changes each device that the driver was added to. STATUS_NO_SUCH_DEVICE if there is none. */
NTSTATUS IoChangeDevices(ULONG File, IO_DEVICE_CHANGE Change);

/* As IoAddRootDevice, for a driver of the kernel's and the filters of its class. */
NTSTATUS IoPlugDevice(PDRIVER_OBJECT Driver, PCWSTR Class, PCUNICODE_STRING HardwareId);
/* It reads `*Pdo`, which may be NULL, once nothing else can remove that. */
NTSTATUS IoUnplugDevice(const PDEVICE_OBJECT *Pdo, IO_DEVICE_CHANGE Change);

/* Takes every started device to a system state. A driver's veto is passed on. */
NTSTATUS PoChangeSystemPower(SYSTEM_POWER_STATE State);
/* Sends IRP_MJ_SHUTDOWN to the devices that asked for it. PowerSystemShutdown does so too. */
VOID IoShutdownSystem(VOID);
