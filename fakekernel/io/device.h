/* What the I/O manager keeps with device objects and driver objects. */
#pragma once

#include "fakekernel/io/control.h"
#include "fakekernel/io/io.h"

typedef enum _IOP_SHUTDOWN_ROUND {
    IopFirstRound,
    IopLastChanceRound,
    IopShutdownRoundCount,
} IOP_SHUTDOWN_ROUND;

/* Up to `Vpb` it is the WDK's DEVOBJ_EXTENSION, of which mingw-w64 declares only the start. */
typedef struct _IOP_DEVICE_STATE {
    DEVOBJ_EXTENSION Public;
    ULONG PowerFlags;
    PVOID Dope;
    ULONG ExtensionFlags;
    struct _PNP_NODE *Node; /* for a physical device object */
    PDEVICE_OBJECT AttachedTo;
    _Atomic LONG StartIoCount;
    LONG StartIoKey;
    ULONG StartIoFlags;
    PVPB Vpb;

    BOOLEAN Deleted;
    PDEVICE_OBJECT PartOf; /* For a volume, its disk. A file on the one is open on both. */
    _Atomic DEVICE_POWER_STATE Power;
    LIST_ENTRY ShutdownLinks[IopShutdownRoundCount];
    VPB OwnVpb;
} IOP_DEVICE_STATE;

typedef enum _IOP_DRIVER_STAGE {
    IopDriverStarting,
    IopDriverRunning,
    IopDriverAwaitsUnload,
    IopDriverUnloading,
} IOP_DRIVER_STAGE;

typedef struct _IOP_DRIVER {
    DRIVER_OBJECT Object;
    DRIVER_EXTENSION Extension;
    LIST_ENTRY Link; /* among those that were loaded from a file */
    MM_IMAGE *Image; /* NULL for one that IoCreateDriver made */
    ULONG File;
    IOP_DRIVER_STAGE Stage;
    ULONG OpenFiles;
    ULONG PnpDevices; /* that it has been added to */
    _Atomic BOOLEAN ReportsRootDevice;
    LIST_ENTRY ReportLink;
    struct _IOP_CLIENT_EXTENSION *_Atomic ClientExtensions;
    PDRIVER_REINITIALIZE Reinitialize;
    PVOID ReinitializeContext;
    WORK_QUEUE_ITEM Unloading;
    PKEVENT Unloaded; /* for a thread that waits for that work, or NULL */
} IOP_DRIVER;

/* Guards lists of drivers and devices, attachments, counts of open files, and drivers' stages. */
extern KSPIN_LOCK IopDeviceLock;
extern LIST_ENTRY IopLoadedDrivers;
extern OBJECT_TYPE IopDriverType;

static inline IOP_DEVICE_STATE *IopStateOf(const DEVICE_OBJECT *Device)
{
    return (IOP_DEVICE_STATE *)Device->DeviceObjectExtension;
}

static inline IOP_DRIVER *IopDriverOf(const DEVICE_OBJECT *Device)
{
    return (IOP_DRIVER *)Device->DriverObject;
}

/* The bottom of a device's stack. Needs the device lock. */
static inline PDEVICE_OBJECT IopBaseOf(PDEVICE_OBJECT Device)
{
    while (IopStateOf(Device)->AttachedTo) {
        Device = IopStateOf(Device)->AttachedTo;
    }
    return Device;
}

static inline BOOLEAN IopIsGoingAway(const DEVICE_OBJECT *Device)
{
    return IopStateOf(Device)->Deleted || IopDriverOf(Device)->Stage >= IopDriverAwaitsUnload;
}

/* device.c. An open file counts, and holds a reference. */
NTSTATUS IopOpenDevice(PDEVICE_OBJECT Device, BOOLEAN IsRelative);
VOID IopCloseDevice(PDEVICE_OBJECT Device);

/* driver.c */
NTSTATUS NTAPI IoCreateDriver(PUNICODE_STRING Name, PDRIVER_INITIALIZE Initialize);
/* Gives a reference, or NULL. */
IOP_DRIVER *IopFindDriver(ULONG File);
NTSTATUS IopFindService(PCUNICODE_STRING Service, IOP_DRIVER **Driver);
NTSTATUS IopLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING FileName,
                       PCUNICODE_STRING Service);
VOID IopCheckThreadAfter(const IOP_DRIVER *Driver, const VOID *Routine);

/* driver_extension.c */
VOID IopFreeClientExtensions(IOP_DRIVER *Driver);

/* unload.c */
/* Needs the device lock. Goes on with a waiting unload if it now can, and says whether it did. */
BOOLEAN IopResumeUnload(IOP_DRIVER *Driver);
/* Takes over a reference. */
IO_UNLOAD_RESULT IopUnloadDriver(IOP_DRIVER *Driver, BOOLEAN ForPlan);

/* mount.c */
VOID IopInitializeFileSystems(VOID);
/* STATUS_UNRECOGNIZED_VOLUME if no file system knows it. */
NTSTATUS IopMountVolume(PDEVICE_OBJECT Volume);

/* timer.c */
VOID IopDeleteTimer(PDEVICE_OBJECT Device);
