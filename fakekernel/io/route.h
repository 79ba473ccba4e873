/* An IRP's way down a stack and back up. */
#pragma once

#include "fakekernel/nt.h"

/* Bits of a stack location's Control that Windows leaves free. */
enum {
    IopLocationEntered = 0x04,
    IopLocationReturnedPending = 0x08,
};

/* Has a dispatch routine been given the IRP, and not completed it? */
static inline BOOLEAN IopIsWithDriver(PIRP Irp)
{
    return Irp->CurrentLocation <= Irp->StackCount &&
           (IoGetCurrentIrpStackLocation(Irp)->Control & IopLocationEntered);
}

/* Has every completion routine let it pass? */
static inline BOOLEAN IopIsComplete(const IRP *Irp)
{
    return Irp->CurrentLocation > Irp->StackCount + 1;
}
