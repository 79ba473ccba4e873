/* The x64 half of arch.h. */
#pragma once

#include "fakekernel/arch/pc/inline.h"
#include "fakekernel/arch/x64/layout.h"

#define ARCH_MACHINE           PE_MACHINE_X64
#define ARCH_DIRECT_MAP        X64_DIRECT_MAP
#define ARCH_SYSTEM_SPACE      X64_SYSTEM_SPACE
#define ARCH_IMAGE_SPACE       X64_IMAGE_SPACE
#define ARCH_VOID_SPACE        X64_VOID_SPACE
#define ARCH_SPACE_SIZE        X64_SPACE_SIZE
#define ARCH_IMAGE_SPACE_SIZE  X64_SPACE_SIZE
#define ARCH_ROOT_SHIFT        39 /* the address bits below the root table's index */
#define ARCH_SYSTEM_RANGE      0xffff800000000000
#define ARCH_USER_PROBE_LIMIT  0x00007fffffff0000
#define ARCH_KERNEL_STACK_SIZE 0x6000
#define ARCH_LARGE_STACK_SIZE  0x12000
#define ARCH_SECURITY_COOKIE   0x00006e7473696d21 /* the top 16 bits must be zero */

/* The start of a KPRCB, which drivers read through gs at Windows' offsets. */
#define KPRCB_HEAD                                                                                 \
    ULONG MxCsr;                                                                                   \
    USHORT LegacyNumber;                                                                           \
    PKTHREAD CurrentThread;                                                                        \
    PKTHREAD NextThread;                                                                           \
    PKTHREAD IdleThread;                                                                           \
    ULONG Reserved;                                                                                \
    ULONG Number

/* Only meaningful where the thread cannot move to another CPU. */
static inline struct _KPRCB *KeGetCurrentPrcb(VOID)
{
    return (struct _KPRCB *)__readgsqword(FIELD_OFFSET(KPCR, CurrentPrcb));
}

/* Returns the previous IRQL. */
static inline KIRQL KiSetIrql(KIRQL Irql)
{
    const KIRQL Previous = KeGetCurrentIrql();

    __asm__ volatile("mov %0, %%cr8" : : "r"((ULONG64)Irql) : "memory");
    return Previous;
}
