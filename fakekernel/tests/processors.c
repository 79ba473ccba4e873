/* What concerns several CPUs: broadcast DPCs, NMIs, affinity and threaded DPCs. */
#include "fixtures/cmocka/driver.h"

typedef struct {
    USHORT count;
    USHORT size;
    ULONG reserved;
    KAFFINITY bitmap[20];
} KAFFINITY_EX;

VOID NTAPI KeGenericCallDpc(PKDEFERRED_ROUTINE routine, PVOID context);
VOID NTAPI KeSignalCallDpcDone(PVOID first);
LOGICAL NTAPI KeSignalCallDpcSynchronize(PVOID second);
VOID NTAPI KeInitializeAffinityEx(KAFFINITY_EX *affinity);
VOID NTAPI KeAddProcessorAffinityEx(KAFFINITY_EX *affinity, ULONG index);
VOID NTAPI HalSendNMI(KAFFINITY_EX *affinity);
KAFFINITY NTAPI KeSetAffinityThread(PKTHREAD thread, KAFFINITY affinity);
BOOLEAN NTAPI KeRemoveQueueDpcEx(PKDPC dpc, BOOLEAN wait);

struct visits {
    volatile LONG cpus;
    volatile LONG leaders;
    volatile LONG early; /* CPUs that passed the barrier before all had come */
    volatile LONG on_known_stacks;
    volatile KIRQL irql;
};

static void note_visit(struct visits *visits)
{
    visits->irql = KeGetCurrentIrql();
    InterlockedOr(&visits->cpus, 1 << KeGetCurrentProcessorNumberEx(NULL));
}

static ULONG last_cpu(void)
{
    return KeQueryActiveProcessorCountEx(ALL_PROCESSOR_GROUPS) - 1;
}

static void NTAPI meet(PKDPC dpc, void *context, void *done, void *barrier)
{
    struct visits *visits = context;

    note_visit(visits);
    for (int round = 0; round < 3; round++) {
        InterlockedExchangeAdd(&visits->leaders, KeSignalCallDpcSynchronize(barrier) ? 1 : 0);
        InterlockedExchangeAdd(&visits->early,
                               (KAFFINITY)visits->cpus != KeQueryActiveProcessors());
    }
    KeSignalCallDpcDone(done);
}

static void a_generic_call_meets_on_every_cpu(void **state)
{
    struct visits visits = {0};

    KeGenericCallDpc(meet, &visits);
    assert_int_equal(visits.cpus, KeQueryActiveProcessors());
    assert_int_equal(visits.irql, DISPATCH_LEVEL);
    assert_int_equal(visits.leaders, 3);
    assert_int_equal(visits.early, 0);
}

static BOOLEAN NTAPI handle_nmi(void *context, BOOLEAN handled)
{
    struct visits *visits = context;

    if (IoWithinStackLimits((ULONG_PTR)&visits, sizeof(void *))) {
        InterlockedOr(&visits->on_known_stacks, 1 << KeGetCurrentProcessorNumberEx(NULL));
    }
    note_visit(visits);
    return TRUE;
}

static void an_nmi_reaches_its_callback_at_any_irql(void **state)
{
    struct visits visits = {0};
    void *handle = KeRegisterNmiCallback(handle_nmi, &visits);
    KAFFINITY_EX targets;
    KIRQL irql;

    KeInitializeAffinityEx(&targets);
    for (ULONG cpu = 0; cpu <= last_cpu(); cpu++) {
        KeAddProcessorAffinityEx(&targets, cpu);
    }
    KeRaiseIrql(HIGH_LEVEL, &irql);
    HalSendNMI(&targets);
    while ((KAFFINITY)visits.cpus != KeQueryActiveProcessors()) {
        YieldProcessor();
    }
    KeLowerIrql(irql);
    assert_int_equal(visits.irql, HIGH_LEVEL);
    assert_int_equal(visits.on_known_stacks, KeQueryActiveProcessors());
    assert_success(KeDeregisterNmiCallback(handle));
    assert_int_equal(KeDeregisterNmiCallback(handle), STATUS_INVALID_HANDLE);
}

static void a_system_affinity_nests_and_overrides_the_user_affinity(void **state)
{
    GROUP_AFFINITY last = {.Mask = (KAFFINITY)1 << last_cpu()};
    GROUP_AFFINITY previous;

    assert_int_equal(KeSetAffinityThread(KeGetCurrentThread(), 1), KeQueryGroupAffinity(0));
    KeSetSystemGroupAffinityThread(&last, &previous);
    assert_int_equal(previous.Mask, 0);
    assert_int_equal(KeSetSystemAffinityThreadEx(1), last.Mask);
    KeRevertToUserAffinityThreadEx(last.Mask);
    assert_int_equal(KeGetCurrentProcessorNumberEx(NULL), last_cpu());
    KeRevertToUserGroupAffinityThread(&previous);
    assert_int_equal(KeGetCurrentProcessorNumberEx(NULL), 0);
    KeSetAffinityThread(KeGetCurrentThread(), KeQueryActiveProcessors());
}

static void NTAPI note_dpc(PKDPC dpc, void *visits, void *first, void *second)
{
    note_visit(visits);
}

static void a_threaded_dpc_runs_at_passive_level_on_its_cpu(void **state)
{
    struct visits visits = {.irql = HIGH_LEVEL};
    PROCESSOR_NUMBER number;
    KDPC dpc;

    KeInitializeThreadedDpc(&dpc, note_dpc, &visits);
    assert_int_equal(KeGetProcessorNumberFromIndex(last_cpu() + 1, &number),
                     STATUS_INVALID_PARAMETER);
    assert_int_equal(KeSetTargetProcessorDpcEx(&dpc, &(PROCESSOR_NUMBER){.Group = 1}),
                     STATUS_INVALID_PARAMETER);
    assert_success(KeGetProcessorNumberFromIndex(last_cpu(), &number));
    assert_success(KeSetTargetProcessorDpcEx(&dpc, &number));
    assert_true(KeInsertQueueDpc(&dpc, NULL, NULL));
    KeFlushQueuedDpcs();
    assert_int_equal(visits.cpus, 1 << last_cpu());
    assert_int_equal(visits.irql, PASSIVE_LEVEL);
    assert_false(KeRemoveQueueDpcEx(&dpc, TRUE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_generic_call_meets_on_every_cpu),
        cmocka_unit_test(an_nmi_reaches_its_callback_at_any_irql),
        cmocka_unit_test(a_system_affinity_nests_and_overrides_the_user_affinity),
        cmocka_unit_test(a_threaded_dpc_runs_at_passive_level_on_its_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
