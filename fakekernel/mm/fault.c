/* Page faults: resolve them, or find the exception or the bugcheck that Windows gives. */

#include "fakekernel/mm/region.h"

enum {
    IrqlWithInterruptsOff = 0xff /* as Windows reports it in a bugcheck */
};

static BOOLEAN MiMayWait(const MM_FAULT *Fault)
{
    return KeGetCurrentIrql() < DISPATCH_LEVEL && Fault->InterruptsEnabled;
}

static VOID MiCheckFaultIrql(const MM_FAULT *Fault)
{
    if (!MiMayWait(Fault)) {
        const BOOLEAN InKernel = MmFindImage(Fault->Ip) == MmKernelImage();

        KeBugCheckEx(InKernel ? IRQL_NOT_LESS_OR_EQUAL : DRIVER_IRQL_NOT_LESS_OR_EQUAL,
                     (ULONG_PTR)Fault->Address,
                     Fault->InterruptsEnabled ? KeGetCurrentIrql() : IrqlWithInterruptsOff,
                     Fault->Access, (ULONG_PTR)Fault->Ip);
    }
}

/* The bugcheck for an entry that records why it is not present, or 0. */
static ULONG MiBugCheckForMarker(MMPTE Value)
{
    if (Value & PTE_POOL_GUARD) {
        return DRIVER_PAGE_FAULT_BEYOND_END_OF_ALLOCATION;
    }
    if (Value & PTE_POOL_FREED) {
        return DRIVER_PAGE_FAULT_IN_FREED_SPECIAL_POOL;
    }
    return Value & PTE_UNLOADED ? DRIVER_UNLOADED_WITHOUT_CANCELLING_PENDING_OPERATIONS : 0;
}

static VOID MiSystemFault(const MM_FAULT *Fault, MMPTE Value)
{
    ULONG Code = MiBugCheckForMarker(Value);
    ULONG Frame;

    if (Value & PTE_PRESENT) {
        KeBugCheckEx(Fault->Access == MmWriteAccess ? ATTEMPTED_WRITE_TO_READONLY_MEMORY
                                                    : ATTEMPTED_EXECUTE_OF_NOEXECUTE_MEMORY,
                     (ULONG_PTR)Fault->Address, (ULONG_PTR)Value, 0, 0);
    }
    if (MiIsMissingImport(Fault->Address)) {
        KiStopSystem(NOTICE_USED_MISSING_IMPORT, (ULONG_PTR)Fault->Address);
    }
    if (Code == 0) {
        MiCheckFaultIrql(Fault);

        /* If the page does not allow the access, that shows when it is tried again. */
        if (NT_SUCCESS(MiResolve(MiGetPte(Fault->Address, FALSE), Fault->Address, MmReadAccess, 0,
                                 &Frame))) {
            return;
        }
        Code = PAGE_FAULT_IN_NONPAGED_AREA;
    }
    KeBugCheckEx(Code, (ULONG_PTR)Fault->Address, Fault->Access, (ULONG_PTR)Fault->Ip, 0);
}

/* True if the entry allows the access by now, or does once its execution is no longer put off. */
static BOOLEAN MiMendEntry(const MM_FAULT *Fault, MMPTE Value)
{
    const MMPTE Mask = PTE_PRESENT | PTE_EXECUTE_LATER | PTE_PAGEABLE;

    if (Fault->Access == MmExecuteAccess && (Value & Mask) == (PTE_PRESENT | PTE_EXECUTE_LATER)) {
        __atomic_fetch_and(MiGetPte(Fault->Address, FALSE), ~PTE_NO_EXECUTE, __ATOMIC_SEQ_CST);
        return TRUE;
    }
    return MiPteAllows(Value, Fault->Access);
}

/* A tracer's look must leave a guard page for the traced code to find. */
static BOOLEAN MiMayResolveForTracer(const MM_FAULT *Fault, MMPTE Value)
{
    if (!MiMayWait(Fault)) {
        return FALSE;
    }
    return MiIsSystemAddress(Fault->Address)
               ? (Value & (PTE_PRESENT | PTE_PAGEABLE)) == PTE_PAGEABLE
               : Value != 0 && !(MiMappingProtection(MiGetPte(Fault->Address, FALSE)) & PAGE_GUARD);
}

/* A fault drops the TLB's entry for its address, so gaining rights needs no flush. */
NTSTATUS MmAccessFault(const MM_FAULT *Fault)
{
    const MMPTE Value = MiReadPte(Fault->Address);
    const BOOLEAN IsSystemAddress = MiIsSystemAddress(Fault->Address);
    ULONG Frame;

    if (Fault->FromUserMode && IsSystemAddress) {
        return STATUS_ACCESS_VIOLATION;
    }
    if (MiMendEntry(Fault, Value)) {
        return STATUS_SUCCESS;
    }
    if (Fault->MustNotStop && !MiMayResolveForTracer(Fault, Value)) {
        return STATUS_ACCESS_VIOLATION;
    }
    if (IsSystemAddress) {
        MiSystemFault(Fault, Value);
        return STATUS_SUCCESS;
    }
    MiCheckFaultIrql(Fault);
    return Value == 0 ? STATUS_ACCESS_VIOLATION
                      : MiTouch(PsGetCurrentProcess(), Fault->Address, Fault->Access, 0, &Frame);
}
