/* The part of arch.h that x86 and x64 share. */
#pragma once

#include "fakekernel/arch/rtl.h"

#define EFLAGS_INTERRUPTS 0x200

#ifdef _WIN64
#define READ_EFLAGS __builtin_ia32_readeflags_u64
#else
#define READ_EFLAGS __builtin_ia32_readeflags_u32
#endif

/* Returns whether they were enabled. */
static inline BOOLEAN KiDisableInterrupts(VOID)
{
    const BOOLEAN Enabled = (READ_EFLAGS() & EFLAGS_INTERRUPTS) != 0;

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

/* The address behind the last page fault. */
static inline PVOID KiFaultAddress(VOID)
{
    PVOID Address;

    __asm__ volatile("mov %%cr2, %0" : "=r"(Address));
    return Address;
}

/* The physical address of the top page table. */
static inline ULONG64 KiCurrentRootTable(VOID)
{
    ULONG_PTR Root;

    __asm__ volatile("mov %%cr3, %0" : "=r"(Root));
    return Root;
}

/* This flushes the TLB. On x86 it is also when the CPU reads the four entries of the root table. */
static inline VOID KiLoadRootTable(ULONG64 Root)
{
    __asm__ volatile("mov %0, %%cr3" : : "r"((ULONG_PTR)Root) : "memory");
}

/* Only where the thread cannot be preempted. */
static inline VOID KiFlushTlb(VOID)
{
    KiLoadRootTable(KiCurrentRootTable());
}

static inline ULONG64 KiReadTimeStamp(VOID)
{
    return __builtin_ia32_rdtsc();
}
