/* The kernel stack that is in use: its limits, and running a call on a larger one. */
#include "fakekernel/ke/ke.h"
#include "fakekernel/mm/mm.h"

static KSTACK *KiCurrentStack(VOID)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    if ((ULONG_PTR)Prcb->NmiStack.Base - (ULONG_PTR)&Prcb < Prcb->NmiStack.Size) {
        return &Prcb->NmiStack;
    }
    return KeIsExecutingDpc() ? &Prcb->DpcStack : &KeGetCurrentThread()->Stack;
}

VOID NTAPI IoGetStackLimits(PULONG_PTR Low, PULONG_PTR High)
{
    const KSTACK *Stack = KiCurrentStack();

    *High = (ULONG_PTR)Stack->Base;
    *Low = *High - Stack->Size;
}

LOGICAL NTAPI IoWithinStackLimits(ULONG_PTR Start, SIZE_T Size)
{
    const KSTACK *Stack = KiCurrentStack();

    return range_fits(Start - ((ULONG_PTR)Stack->Base - Stack->Size), Size, Stack->Size);
}

PVOID NTAPI IoGetInitialStack(VOID)
{
    return KeGetCurrentThread()->Stack.Base;
}

NTSTATUS NTAPI KeExpandKernelStackAndCalloutEx(PEXPAND_STACK_CALLOUT Callout, PVOID Parameter,
                                               SIZE_T Size, BOOLEAN Wait, PVOID Reserved)
{
    KSTACK *Stack = KiCurrentStack();
    const KSTACK Original = *Stack;

    if (Size > MAXIMUM_EXPANSION_SIZE) {
        return STATUS_INVALID_PARAMETER_3;
    }
    if (Wait && KeGetCurrentIrql() >= DISPATCH_LEVEL) {
        return STATUS_INVALID_PARAMETER_4;
    }
    const KSTACK Large = MmCreateKernelStack(ARCH_LARGE_STACK_SIZE);
    if (!Large.Base) {
        return STATUS_NO_MEMORY;
    }
    *Stack = Large;
    KiCallOnStack(Parameter, Callout, Large.Base);
    *Stack = Original;
    MmDeleteKernelStack(Large);
    return STATUS_SUCCESS;
}

NTSTATUS NTAPI KeExpandKernelStackAndCallout(PEXPAND_STACK_CALLOUT Callout, PVOID Parameter,
                                             SIZE_T Size)
{
    return KeExpandKernelStackAndCalloutEx(Callout, Parameter, Size, FALSE, NULL);
}
