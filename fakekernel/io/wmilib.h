/* Between the two halves of WMILIB.SYS. */
#pragma once

#include "fakekernel/io/io.h"

#include <wmilib.h>
#include <wmistr.h>

/* wmilib_blocks.c. WmiSystemControl, for a request about one of this device's blocks. */
NTSTATUS WmipServeBlock(const WMILIB_CONTEXT *Library, PDEVICE_OBJECT Device, PIRP Irp,
                        PSYSCTL_IRP_DISPOSITION Disposition);
