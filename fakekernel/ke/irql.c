/* Changing the IRQL on a driver's behalf, with Driver Verifier's checks. */
#include "fakekernel/ke/ke.h"
#include "fakekernel/mm/mm.h"

VOID KiRequireIrql(KIRQL Lowest, KIRQL Highest, ULONG Violation, const VOID *Object)
{
    const KIRQL Irql = KeGetCurrentIrql();

    if (Irql < Lowest || Irql > Highest) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, Violation, Irql, (ULONG_PTR)Object, 0);
    }
}

KIRQL FASTCALL KiRaiseIrqlForDriver(KIRQL Irql)
{
    const KIRQL Previous = KeGetCurrentIrql();

    if (Irql < Previous || Irql > HIGH_LEVEL) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, VerifierRaiseIrql, Previous, Irql, 0);
    }
    if (Previous < DISPATCH_LEVEL && Irql >= DISPATCH_LEVEL) {
        MmTrimPageableMemory();
    }
    return KiSetIrql(Irql);
}

VOID FASTCALL KiLowerIrqlForDriver(KIRQL Irql)
{
    const KIRQL Current = KeGetCurrentIrql();

    if (Irql > Current || (Irql < DISPATCH_LEVEL && KeIsExecutingDpc())) {
        KeBugCheckEx(DRIVER_VERIFIER_DETECTED_VIOLATION, VerifierLowerIrql, Current, Irql, 0);
    }
    KiSetIrql(Irql);
}

/* The DDK headers have these inline, and newer drivers import them. exports.inc renames them. */
KIRQL NTAPI KiExportedGetCurrentIrql(VOID)
{
    return KeGetCurrentIrql();
}

KIRQL NTAPI KiExportedRaiseIrqlToDpcLevel(VOID)
{
    return KiRaiseIrqlForDriver(DISPATCH_LEVEL);
}
