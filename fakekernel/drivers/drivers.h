/* The entry points of the drivers that are built into the kernel. */
#pragma once

#include "fakekernel/nt.h"

DRIVER_INITIALIZE NullDriverEntry;
DRIVER_INITIALIZE RamFsDriverEntry;
