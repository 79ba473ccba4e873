/* The service table, which services.inc fills. */
#pragma once

#include "fakekernel/ke/ke.h"

/* In assembly, where it needs no prototypes. */
extern const VOID *const KiServiceTable[];

/* Returns -1 if there is no such service. */
LONG KiServiceArgumentCount(ULONG Number);

/* `Arguments` is in kernel memory. `Mode` is what ExGetPreviousMode says during the call. */
NTSTATUS KiDispatchService(ULONG Number, const ULONG_PTR *Arguments, KPROCESSOR_MODE Mode);
