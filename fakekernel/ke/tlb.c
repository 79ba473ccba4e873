/* Each CPU has a bit in three sets, which tell whether it owes a flush and how it will hear. */
#include "fakekernel/ke/tlb.h"

static _Atomic KAFFINITY KiStaleProcessors;
static _Atomic KAFFINITY KiSleepingProcessors;
static _Atomic KAFFINITY KiInterruptedProcessors; /* An IPI is on its way. */

static KAFFINITY KiThisProcessor(VOID)
{
    return KiAffinityOf(KeGetCurrentPrcb()->Number);
}

VOID KiMarkTbIdle(VOID)
{
    KiSleepingProcessors |= KiThisProcessor();
}

/* Returns whether the bit was set. */
static BOOLEAN KiClearProcessor(_Atomic KAFFINITY *Set, KAFFINITY Processor)
{
    return (*Set & Processor) && (atomic_fetch_and(Set, ~Processor) & Processor);
}

/* A sender marks us stale and then looks at the other two sets, so we go the other way round. */
VOID KiFlushStaleTb(VOID)
{
    if (KeNumberProcessors == 1) {
        return;
    }
    const BOOLEAN Enabled = KiDisableInterrupts();
    const KAFFINITY Self = KiThisProcessor();

    KiClearProcessor(&KiSleepingProcessors, Self);
    KiClearProcessor(&KiInterruptedProcessors, Self);
    if (KiClearProcessor(&KiStaleProcessors, Self)) {
        KiFlushTlb();
    }
    KiRestoreInterrupts(Enabled);
}

VOID KeFlushOtherTbs(KAFFINITY Processors, KFLUSH_URGENCY Urgency)
{
    Processors &= ~KiThisProcessor();
    if (Processors == 0) {
        return;
    }
    KiStaleProcessors |= Processors;
    if (Urgency == KiFlushLater) {
        return;
    }
    const KAFFINITY Awake = Processors & ~KiSleepingProcessors;

    KiInterruptProcessors(Awake & ~atomic_fetch_or(&KiInterruptedProcessors, Awake), KiRequestIpi);
    while (Urgency == KiFlushNow && KeGetCurrentIrql() < IPI_LEVEL &&
           (KiStaleProcessors & Awake & KiInterruptedProcessors) != 0) {
        KiPause();
    }
}
