/* Questions about an address. */
#include "fakekernel/mm/paging.h"

BOOLEAN NTAPI MmIsAddressValid(PVOID Address)
{
    return (MiReadPte(Address) & PTE_PRESENT) != 0;
}

BOOLEAN MmIsAddressReadable(const VOID *Address)
{
    const MMPTE Value = MiReadPte(Address);

    if ((Value & (PTE_PRESENT | PTE_PAGEABLE)) != PTE_PAGEABLE) {
        return (Value & PTE_PRESENT) != 0;
    }
    return KeGetCurrentIrql() < DISPATCH_LEVEL && (READ_EFLAGS() & EFLAGS_INTERRUPTS) &&
           !(MiMappingProtection(MiGetPte(Address, FALSE)) & (PAGE_NOACCESS | PAGE_GUARD));
}

/* Trimming is no reason to give 0 for a page that the caller has just touched. */
PHYSICAL_ADDRESS NTAPI MmGetPhysicalAddress(PVOID Address)
{
    const MMPTE Value = MiReadPte(Address);
    ULONG64 Physical = 0;

    if (Value & PTE_PRESENT) {
        Physical = MiTranslate(Value, Address);
    } else if ((Value & PTE_PAGEABLE) && KeGetCurrentIrql() <= DISPATCH_LEVEL) {
        const ULONG64 Frame = MiMappingFrame(MiGetPte(Address, FALSE));

        Physical = Frame != 0 ? Frame << PAGE_SHIFT | BYTE_OFFSET(Address) : 0;
    }
    return (PHYSICAL_ADDRESS){.QuadPart = (LONGLONG)Physical};
}

/* A frame may have many addresses. This is the one that it always has. */
PVOID NTAPI MmGetVirtualForPhysical(PHYSICAL_ADDRESS Physical)
{
    const ULONG64 Address = (ULONG64)Physical.QuadPart;
    return Address >> PAGE_SHIFT < MiFrameCount ? MiDirectAddress(Address) : NULL;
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

/* The write is atomic, so that it cannot undo another thread's. */
VOID NTAPI ProbeForWrite(PVOID Address, SIZE_T Length, ULONG Alignment)
{
    const UCHAR *End = (PUCHAR)Address + Length;

    ProbeForRead(Address, Length, Alignment);
    for (PUCHAR Byte = Address; Byte < End; Byte = (PUCHAR)PAGE_ALIGN(Byte) + PAGE_SIZE) {
        __asm__ volatile("lock orb $0, %0" : "+m"(*Byte));
    }
}
