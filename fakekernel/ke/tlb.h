/* Flushing other CPUs' TLBs. */
#pragma once

#include "fakekernel/ke/ke.h"

/* A CPU that sleeps is never woken for a flush. It makes up for it when it wakes. */
typedef enum _KFLUSH_URGENCY {
    KiFlushLater, /* at their next interrupt, or when a driver there raises the IRQL */
    KiFlushSoon,  /* interrupts them */
    KiFlushNow,   /* and waits, unless the caller is at IPI_LEVEL and so could deadlock */
} KFLUSH_URGENCY;

/* At DISPATCH_LEVEL or above, on the CPU that has changed the entries and seen to its own TLB. */
VOID KeFlushOtherTbs(KAFFINITY Processors, KFLUSH_URGENCY Urgency);

/* Does any flush that this CPU owes. Every interrupt begins with it. */
VOID KiFlushStaleTb(VOID);

/* The idle loop calls it with interrupts off, just before it sleeps. */
VOID KiMarkTbIdle(VOID);

/* Raises the IRQL to at least DISPATCH_LEVEL, and returns the previous one. */
static inline KIRQL KiStayOnProcessor(VOID)
{
    const KIRQL Irql = KeGetCurrentIrql();
    return Irql < DISPATCH_LEVEL ? KiSetIrql(DISPATCH_LEVEL) : Irql;
}
