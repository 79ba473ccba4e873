/* The x64 half of arch.h. */
#pragma once

#include "fakekernel/arch/x64/layout.h"
#include "fakekernel/nt.h"

#define ARCH_MACHINE           0x8664
#define ARCH_DIRECT_MAP        X64_DIRECT_MAP
#define ARCH_SYSTEM_SPACE      X64_SYSTEM_SPACE
#define ARCH_IMAGE_SPACE       X64_IMAGE_SPACE
#define ARCH_VOID_SPACE        X64_VOID_SPACE
#define ARCH_SPACE_SIZE        X64_SPACE_SIZE
#define ARCH_SYSTEM_RANGE      0xffff800000000000
#define ARCH_USER_PROBE_LIMIT  0x00007fffffff0000
#define ARCH_KERNEL_STACK_SIZE 0x6000
#define ARCH_LARGE_STACK_SIZE  0x12000
#define ARCH_SECURITY_COOKIE   0x00006e7473696d21 /* the top 16 bits must be zero */

#define EFLAGS_INTERRUPTS 0x200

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

/* Returns whether they were enabled. */
static inline BOOLEAN KiDisableInterrupts(VOID)
{
    const BOOLEAN Enabled = (__builtin_ia32_readeflags_u64() & EFLAGS_INTERRUPTS) != 0;

    __asm__ volatile("cli" : : : "memory");
    return Enabled;
}

static inline VOID KiRestoreInterrupts(BOOLEAN Enabled)
{
    if (Enabled) {
        __asm__ volatile("sti" : : : "memory");
    }
}

/* Enables interrupts and sleeps. None can slip in between the two. */
static inline VOID KiWaitForInterrupt(VOID)
{
    __asm__ volatile("sti; hlt" : : : "memory");
}

static inline DECLSPEC_NORETURN VOID KiHaltProcessor(VOID)
{
    for (;;) {
        __asm__ volatile("cli; hlt");
    }
}

static inline VOID KiPause(VOID)
{
    __asm__ volatile("pause" : : : "memory");
}

static inline VOID KiInvalidatePage(const VOID *Address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(Address) : "memory");
}

static inline VOID KiFlushTlb(VOID)
{
    __writecr3(__readcr3());
}

static inline ULONG64 KiReadTimeStamp(VOID)
{
    return __builtin_ia32_rdtsc();
}
