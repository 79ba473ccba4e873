/*
 * The simulator's seeds stand in for the rest of a busy system. With these interrupts they do, at
 * any instruction, what Windows does now and then.
 */
#include "fakekernel/ke/ke.h"

VOID KiPreemptionInterrupt(KIRQL Interrupted)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    Prcb->MustYield = TRUE;
    KiRequestInterrupt(Prcb->Number, KiRequestDispatch);
}

VOID KiTrimInterrupt(KIRQL Interrupted)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    Prcb->MustTrim = TRUE;
    KiRequestInterrupt(Prcb->Number, KiRequestDispatch);
}

/* The machines that have no seeds read all ones from both ports. */
BOOLEAN KiClaimNmiOfSeed(VOID)
{
    return __inbyte(DISTURBANCE_NMI_PORT) == 1;
}

BOOLEAN KeShouldUnloadInHaste(VOID)
{
    return __inbyte(DISTURBANCE_HASTE_PORT) == 1;
}
