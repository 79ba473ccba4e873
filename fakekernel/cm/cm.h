/* The registry. The rest of the kernel uses it as drivers do, through the Zw and Rtl functions. */
#pragma once

#include "fakekernel/nt.h"

/* Puts \REGISTRY in the namespace. */
VOID CmInitialize(VOID);
