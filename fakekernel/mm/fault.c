/* Page faults: resolve them, or find the bugcheck that Windows gives. */
#include "fakekernel/mm/mm.h"

static DECLSPEC_NORETURN VOID MiBadIrqlFault(const MM_FAULT *Fault)
{
    const BOOLEAN InKernel = MmFindImage(Fault->Ip) == MmKernelImage();

    KeBugCheckEx(InKernel ? IRQL_NOT_LESS_OR_EQUAL : DRIVER_IRQL_NOT_LESS_OR_EQUAL,
                 (ULONG_PTR)Fault->Address, Fault->InterruptsEnabled ? KeGetCurrentIrql() : 0xff,
                 Fault->Access, (ULONG_PTR)Fault->Ip);
}

static VOID MiProtectionFault(const MM_FAULT *Fault, MMPTE *Pte, MMPTE Value)
{
    if (Fault->Access == MmWriteAccess && !(Value & PTE_WRITE)) {
        KeBugCheckEx(ATTEMPTED_WRITE_TO_READONLY_MEMORY, (ULONG_PTR)Fault->Address,
                     (ULONG_PTR)Value, 0, 0);
    }
    if (Fault->Access == MmExecuteAccess && (Value & PTE_NO_EXECUTE)) {
        if (!(Value & PTE_EXECUTE_LATER)) {
            KeBugCheckEx(ATTEMPTED_EXECUTE_OF_NOEXECUTE_MEMORY, (ULONG_PTR)Fault->Address,
                         (ULONG_PTR)Value, 0, 0);
        }
        __atomic_fetch_and(Pte, ~PTE_NO_EXECUTE, __ATOMIC_SEQ_CST);
    }
    /* Otherwise another CPU has already mended the entry. */
    KiInvalidatePage(Fault->Address);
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

BOOLEAN MmAccessFault(const MM_FAULT *Fault)
{
    const BOOLEAN IsSystemAddress = (ULONG_PTR)Fault->Address >= ARCH_SYSTEM_RANGE;
    MMPTE *Pte = IsSystemAddress ? MiGetPte(Fault->Address, FALSE) : NULL;
    const MMPTE Value = Pte ? *Pte : 0;
    ULONG Code = MiBugCheckForMarker(Value);

    if (Fault->FromUserMode) {
        return FALSE;
    }
    if (Value & PTE_PRESENT) {
        MiProtectionFault(Fault, Pte, Value);
        return TRUE;
    }
    if (MiIsMissingImport(Fault->Address)) {
        KiStopSystem(NOTICE_USED_MISSING_IMPORT, (ULONG_PTR)Fault->Address);
    }
    if (Code == 0) {
        if (KeGetCurrentIrql() >= DISPATCH_LEVEL || !Fault->InterruptsEnabled) {
            MiBadIrqlFault(Fault);
        }
        if (Value & PTE_PAGEABLE) {
            MiPageIn(Fault->Address);
            return TRUE;
        }
        if (!IsSystemAddress) {
            return FALSE;
        }
        Code = PAGE_FAULT_IN_NONPAGED_AREA;
    }
    KeBugCheckEx(Code, (ULONG_PTR)Fault->Address, Fault->Access, (ULONG_PTR)Fault->Ip, 0);
}

/* Addresses between the two halves of the address space index the tables too, but are not valid. */
static MMPTE MiSystemPteValue(const VOID *Address)
{
    const MMPTE *Pte = (ULONG_PTR)Address >= ARCH_SYSTEM_RANGE ? MiGetPte(Address, FALSE) : NULL;
    return Pte ? *Pte : 0;
}

BOOLEAN NTAPI MmIsAddressValid(PVOID Address)
{
    return (MiSystemPteValue(Address) & PTE_PRESENT) != 0;
}

PHYSICAL_ADDRESS NTAPI MmGetPhysicalAddress(PVOID Address)
{
    const MMPTE Value = MiSystemPteValue(Address);
    const ULONG64 Within = (ULONG_PTR)Address & (Value & PTE_LARGE ? 0x1fffff : PAGE_SIZE - 1);

    return (PHYSICAL_ADDRESS){
        .QuadPart =
            Value & (PTE_PRESENT | PTE_PAGEABLE) ? (LONGLONG)((Value & PTE_FRAME) + Within) : 0,
    };
}

VOID NTAPI ProbeForRead(CONST VOID *Address, SIZE_T Length, ULONG Alignment)
{
    if (Length == 0) {
        return;
    }
    if ((ULONG_PTR)Address & (Alignment - 1)) {
        ExRaiseStatus(STATUS_DATATYPE_MISALIGNMENT);
    }
    if (!range_fits((ULONG_PTR)Address, Length, ARCH_USER_PROBE_LIMIT)) {
        ExRaiseStatus(STATUS_ACCESS_VIOLATION);
    }
}

VOID NTAPI ProbeForWrite(PVOID Address, SIZE_T Length, ULONG Alignment)
{
    volatile UCHAR *End = (PUCHAR)Address + Length;

    ProbeForRead(Address, Length, Alignment);
    for (volatile UCHAR *Byte = Address; Byte < End; Byte = (PUCHAR)PAGE_ALIGN(Byte) + PAGE_SIZE) {
        *Byte = *Byte;
    }
}
