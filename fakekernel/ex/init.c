/* From the first thread to the plan. */
#include "fakekernel/cm/cm.h"
#include "fakekernel/ex/ex.h"
#include "fakekernel/io/system.h"
#include "fakekernel/kd/kd.h"
#include "fakekernel/mm/mm.h"
#include "fakekernel/ps/ps.h"
#include "fakekernel/se/se.h"

static VOID NTAPI ExpFirstThread(PVOID Boot)
{
    const struct notice_booted Notice = {
        .ticks_per_second = KiTimeStampFrequency,
        .thread_list = (ULONG_PTR)&KiThreadList,
        .module_list = (ULONG_PTR)&PsLoadedModuleList,
        .resume_ip = (ULONG_PTR)KiSwapContextResume,
        .thread =
            {
                .link = offsetof(KTHREAD, ThreadListEntry),
                .id = offsetof(KTHREAD, Cid.UniqueThread),
                .waiting = offsetof(KTHREAD, Waiting),
                .saved_sp = offsetof(KTHREAD, SavedStack),
                .process = offsetof(KTHREAD, Process),
                .root_table = offsetof(KPROCESS, RootTable),
            },
    };

    SeInitialize();
    ObInitializeNamespace();
    CmInitialize();
    MmInitializeSystem();
    ExpCreateConditionEvents();
    ExpStartWorkers();
    IoInitializeSystem();
    KdSendNotice(NOTICE_BOOTED, &Notice);
    ExpRunPlan(Boot);
}

VOID ExStartSystem(const struct boot_info *Boot)
{
    PKTHREAD Thread;

    ExpDescribeSystem();
    MmInitializeImages();
    PsInitialize();
    if (!NT_SUCCESS(PsStartThread(ExpFirstThread, (PVOID)Boot, &Thread))) {
        KeBugCheck(PHASE0_INITIALIZATION_FAILED);
    }
}
