/* Who has called an export. A probe on its return hides that behind one of the tracer's thunks. */
#pragma once

#include "cores/control/protocol.h"
#include "fakekernel/mm/mm.h"

/* The running function's real return address. */
#define CALLER MiCallerAt((const ULONG_PTR *)_AddressOfReturnAddress())

const VOID *MiCallerAt(const ULONG_PTR *Slot);

/* Says where the tracer keeps the return addresses that it replaces, before it has replaced any. */
VOID MmNoteTracer(const struct tracer_layout *Layout);

/*
 * modules.c. Names the tracer's file before it first loads. Its requests are never made to fail,
 * and with `IsFar` it lies beyond a jump's reach of every other x64 image.
 */
VOID MmExpectTracer(ULONG File, BOOLEAN IsFar);
BOOLEAN MiIsTracer(const MM_IMAGE *Image);
