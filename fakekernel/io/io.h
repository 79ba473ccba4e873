/* The I/O manager. */
#pragma once

#include "fakekernel/mm/mm.h"
#include "fakekernel/ob/ob.h"

extern OBJECT_TYPE IopDeviceType;
extern OBJECT_TYPE IopFileType;

/* driver.c. `Name` is the file's. A failed DriverEntry's status is passed on. */
NTSTATUS IoLoadDriver(const VOID *Bytes, SIZE_T Size, ULONG File, PCUNICODE_STRING Name);
/* Does nothing if the driver cannot be unloaded. */
VOID IoUnloadDriver(ULONG File);

/* finish.c */
/* Finishes a request that the I/O manager built, once every driver has completed it. */
VOID IopFinishRequest(PIRP Irp);

/* request.c. Calls the driver, waits if need be, and returns the final status. */
NTSTATUS IopCallAndWait(PDEVICE_OBJECT Device, PIRP Irp, PKEVENT Event,
                        const IO_STATUS_BLOCK *IoStatus);
