/* Bringing up the CPUs. */
#include "fakekernel/ex/ex.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/ps.h"

volatile CCHAR KeNumberProcessors;

static KTHREAD *KiNextIdleThread;

static PKTHREAD KiCreateIdleThread(VOID)
{
    PKTHREAD Thread = PsAllocateIdleThread();

    Thread->Stack = (KSTACK){MmCreateBootStack(), ARCH_KERNEL_STACK_SIZE};
    Thread->Priority = -1;
    KiInitializeHeader(&Thread->Header, ThreadObject, 0, 0);
    InitializeListHead(&Thread->OwnedMutants);
    KiInitializeApcState(KiApcState(Thread), NULL);
    return Thread;
}

/* The CPU already runs on the stack of KiNextIdleThread, at DISPATCH_LEVEL with interrupts off. */
static VOID KiJoinSystem(VOID)
{
    PKPRCB Prcb = KeGetCurrentPrcb();

    Prcb->IdleThread = KiNextIdleThread;
    Prcb->CurrentThread = KiNextIdleThread;
    Prcb->DpcStack = (KSTACK){MmCreateBootStack(), ARCH_KERNEL_STACK_SIZE};
    Prcb->ClockDue = TIME_NEVER;
    InitializeListHead(&Prcb->DpcQueue);
    InitializeListHead(&Prcb->ThreadedDpcQueue);
    KeInitializeEvent(&Prcb->ThreadedDpcQueued, SynchronizationEvent, FALSE);
    KiInitializeInterrupts();
    atomic_thread_fence(memory_order_release);
    KeNumberProcessors = (CCHAR)(Prcb->Number + 1);
    KiRestoreInterrupts(TRUE);
}

VOID KiStartProcessor(VOID)
{
    KiJoinSystem();
    KiIdleLoop();
}

static VOID NTAPI KiStartSystem(PVOID Context)
{
    const struct boot_info *Boot = Context;

    KiJoinSystem();
    KiInitializeClock();
    for (ULONG Number = 1; Number < Boot->cpu_count; Number++) {
        KiNextIdleThread = KiCreateIdleThread();
        KiBootProcessor(Number, KiNextIdleThread->Stack.Base);
        while ((ULONG)KeNumberProcessors == Number) {
            KiPause();
        }
    }
    KiUnmapBootMemory();
    KeFlushEntireTb();
    ExStartSystem(Boot);
    KiIdleLoop();
}

VOID KiInitializeKernel(ULONG BootInfo)
{
    const struct boot_info *Boot = MiDirectAddress(BootInfo);

    KiInitializeBootProcessor();
    MmInitialize(Boot);
    KiNextIdleThread = KiCreateIdleThread();
    KiCallOnStack((PVOID)Boot, KiStartSystem, KiNextIdleThread->Stack.Base);
    __builtin_unreachable();
}
