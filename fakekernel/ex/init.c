/* From the first thread to the plan. */
#include "fakekernel/cm/cm.h"
#include "fakekernel/etw/etw.h"
#include "fakekernel/ex/ex.h"
#include "fakekernel/io/system.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/ps.h"
#include "fakekernel/se/se.h"

static VOID ExpAnnounceBoot(const struct boot_info *Boot)
{
    struct notice_booted Notice = {
        .ticks_per_second = KiTimeStampFrequency,
        .thread_list = (ULONG_PTR)&KiThreadList,
        .module_list = (ULONG_PTR)&PsLoadedModuleList,
        .resume_ip = (ULONG_PTR)KiSwapContextResume,
        .plan = Boot->files[BOOT_MODULE_PLAN].start,
        .thread =
            {
                .link = offsetof(KTHREAD, ThreadListEntry),
                .id = offsetof(KTHREAD, Cid.UniqueThread),
                .waiting = offsetof(KTHREAD, Waiting),
                .saved_sp = offsetof(KTHREAD, SavedStack),
                .process = offsetof(KTHREAD, Process),
                .root_table = offsetof(KPROCESS, RootTable),
                .process_id = offsetof(KTHREAD, Cid.UniqueProcess),
                .current = offsetof(KPRCB, CurrentThread),
            },
        .wait =
            {
                .cpu_obstacle = offsetof(KPRCB, Obstacle),
                .thread_obstacle = offsetof(KTHREAD, Obstacle),
                .has_timeout = offsetof(KTHREAD, Timeout.Header.TimerMiscFlags),
                .blocks = offsetof(KTHREAD, WaitBlocks),
                .block_next = offsetof(KWAIT_BLOCK, NextWaitBlock),
                .block_object = offsetof(KWAIT_BLOCK, Object),
                .block_type = offsetof(KWAIT_BLOCK, WaitType),
                .mutant_owner = offsetof(KMUTANT, OwnerThread),
            },
    };

    for (ULONG Number = 0; Number < (ULONG)KeNumberProcessors; Number++) {
        Notice.processors[Number] = (ULONG_PTR)KiGetPrcb(Number);
    }
    KdSendNotice(NOTICE_BOOTED, &Notice);
}

static VOID ExpConnectDebugger(const struct boot_info *Boot)
{
    const MM_IMAGE *Kernel = MmKernelImage();

    if (Boot->has_debugger) {
        KdConnect(Boot->memory_end);
        KdReportImage(&Kernel->FullName, Kernel->Base, Kernel->Size, FALSE);
    }
}

static VOID NTAPI ExpFirstThread(PVOID Boot)
{
    ExpConnectDebugger(Boot);
    SeInitialize();
    ObInitializeNamespace();
    CmInitialize();
    MmInitializeSystem();
    ExpCreateConditionEvents();
    ExpStartWorkers();
    IoInitializeSystem();
    ExpAnnounceBoot(Boot);
    ExpRunPlan(Boot);
}

VOID ExStartSystem(const struct boot_info *Boot)
{
    PKTHREAD Thread;

    ExpDescribeSystem();
    MmInitializeImages();
    EtwInitialize();
    PsInitialize();
    if (!NT_SUCCESS(PsStartThread(ExpFirstThread, (PVOID)Boot, &Thread))) {
        KeBugCheck(PHASE0_INITIALIZATION_FAILED);
    }
}
