/* The x86 half of arch.h. */
#pragma once

#include "fakekernel/arch/pc/inline.h"
#include "fakekernel/arch/x86/layout.h"

#define ARCH_MACHINE           PE_MACHINE_X86
#define ARCH_DIRECT_MAP        X86_DIRECT_MAP
#define ARCH_SYSTEM_SPACE      X86_SYSTEM_SPACE
#define ARCH_IMAGE_SPACE       X86_IMAGE_SPACE
#define ARCH_VOID_SPACE        X86_VOID_SPACE
#define ARCH_SPACE_SIZE        X86_SPACE_SIZE
#define ARCH_IMAGE_SPACE_SIZE  X86_IMAGE_SPACE_SIZE
#define ARCH_ROOT_SHIFT        30 /* the address bits below the root table's index */
#define ARCH_SYSTEM_RANGE      0x80000000
#define ARCH_USER_PROBE_LIMIT  0x7fff0000
#define ARCH_KERNEL_STACK_SIZE 0x3000
#define ARCH_LARGE_STACK_SIZE  0xf000
#define ARCH_SECURITY_COOKIE   0x6d69736e

#define CLOCK_LEVEL CLOCK2_LEVEL

/* The DDK does as much for the other spin lock functions. */
#define KeAcquireSpinLockRaiseToDpc KfAcquireSpinLock

/* The start of a KPRCB, which drivers read through fs at Windows' offsets. */
#define KPRCB_HEAD                                                                                 \
    USHORT MinorVersion;                                                                           \
    USHORT MajorVersion;                                                                           \
    PKTHREAD CurrentThread;                                                                        \
    PKTHREAD NextThread;                                                                           \
    PKTHREAD IdleThread;                                                                           \
    ULONG Number

/* The DDK would give these the names that start with Exi. Windows exports both. */
#undef ExAcquireFastMutex
#undef ExReleaseFastMutex
#undef ExTryToAcquireFastMutex
VOID FASTCALL ExAcquireFastMutex(PFAST_MUTEX Mutex);
VOID FASTCALL ExReleaseFastMutex(PFAST_MUTEX Mutex);
BOOLEAN FASTCALL ExTryToAcquireFastMutex(PFAST_MUTEX Mutex);

/* The kernel reads these inline. Drivers import them. */
#define KeGetCurrentIrql()   ((KIRQL)__readfsbyte(PCR_IRQL))
#define KeGetCurrentThread() ((PKTHREAD)__readfsdword(PCR_CURRENT_THREAD))

/* Only meaningful where the thread cannot move to another CPU. */
static inline struct _KPRCB *KeGetCurrentPrcb(VOID)
{
    return (struct _KPRCB *)__readfsdword(FIELD_OFFSET(KPCR, Prcb));
}

/* Returns the previous IRQL. */
KIRQL FASTCALL KiSetIrql(KIRQL Irql);
