/* What the files of the debugger's target share. */
#pragma once

#include "cores/kd/link.h"
#include "fakekernel/kd/kd.h"

/* ---- serial.c ---- */

extern struct kd_link KdpLink;

typedef struct _KDP_TURN {
    BOOLEAN WereEnabled;
    BOOLEAN IsNested;
} KDP_TURN;

VOID KdpOpenPort(VOID);
/* With interrupts off. An NMI, or a bugcheck's callback, may take it again. */
KDP_TURN KdpTakePort(VOID);
VOID KdpReleasePort(KDP_TURN Turn);
/* For good, and from its owner if need be. */
VOID KdpSeizePort(ULONG64 Deadline);

/* ---- target.c ---- */

VOID KdpPrint(const CHAR *Text, SIZE_T Length);

/* ---- requests.c ---- */

extern ULONG KdpMemoryEnd;

static inline ULONG64 KdpWiden(ULONG_PTR Address)
{
    return (ULONG64)(LONG64)(LONG_PTR)Address;
}

/* Makes the link's `out` the reply to its `in`. */
VOID KdpServeRequest(PCONTEXT Context);
BOOLEAN KdpHasBreakpointAt(ULONG_PTR Address);
