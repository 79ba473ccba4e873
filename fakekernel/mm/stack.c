/* Kernel stacks. Like every range of system space, each lies between unmapped pages. */
#include "fakekernel/mm/paging.h"

KSTACK MmCreateKernelStack(SIZE_T Size)
{
    PUCHAR Limit = MiAllocatePages((ULONG)(Size / PAGE_SIZE), PTE_DATA);
    return (KSTACK){Limit ? Limit + Size : NULL, Size};
}

VOID MmDeleteKernelStack(KSTACK Stack)
{
    PUCHAR Limit = (PUCHAR)Stack.Base - Stack.Size;

    MiDecommitPages(Limit, (ULONG)(Stack.Size / PAGE_SIZE), 0);
    MiReleasePages(Limit, (ULONG)(Stack.Size / PAGE_SIZE));
}

PVOID MmCreateBootStack(VOID)
{
    const KSTACK Stack = MmCreateKernelStack(ARCH_KERNEL_STACK_SIZE);

    if (!Stack.Base) {
        KeBugCheck(INSTALL_MORE_MEMORY);
    }
    return Stack.Base;
}
