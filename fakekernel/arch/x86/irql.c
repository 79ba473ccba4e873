/* The IRQL, which is a byte in the KPCR and a priority class in the APIC. */
#include "fakekernel/arch/pc/pc.h"

/* There are 32 IRQLs and 16 classes. No device interrupts, so all device levels are one class. */
static ULONG KiPriorityOf(KIRQL Irql)
{
    if (Irql <= DISPATCH_LEVEL) {
        return (ULONG)Irql << 4;
    }
    if (Irql < CLOCK_LEVEL) {
        return (VectorClock & 0xf0) - 0x10;
    }
    if (Irql == CLOCK_LEVEL) {
        return VectorClock & 0xf0;
    }
    return Irql < HIGH_LEVEL ? VectorIpi & 0xf0 : 0xf0;
}

KIRQL FASTCALL KiSetIrql(KIRQL Irql)
{
    /* An interrupt must not find one changed and not the other. */
    const BOOLEAN Enabled = KiDisableInterrupts();
    const KIRQL Previous = KeGetCurrentIrql();

    if (Irql != Previous) {
        __writefsbyte(PCR_IRQL, Irql);
        *(volatile ULONG *)X86_TASK_PRIORITY = KiPriorityOf(Irql);
    }
    KiRestoreInterrupts(Enabled);
    return Previous;
}

/* The DDK's KeRaiseIrql and KeLowerIrql are macros for these. */
KIRQL FASTCALL KfRaiseIrql(KIRQL Irql)
{
    return KiRaiseIrqlForDriver(Irql);
}

VOID FASTCALL KfLowerIrql(KIRQL Irql)
{
    KiLowerIrqlForDriver(Irql);
}

/* An x86 driver calls the functions above, so there is nothing to watch. */
VOID KiWatchIrqlWrites(PUCHAR Base, const struct pe_image *File)
{
}
