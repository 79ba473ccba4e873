/* Threads, waits, timers, DPCs and work items, as Microsoft's driver documentation has them. */
#include "fakekernel/tests/threads.h"

enum {
    THREAD_COUNT = 4,
    ROUNDS = 200,
};

static void events_stay_set_or_reset_by_their_type(void **state)
{
    KEVENT notification;
    KEVENT synchronization;

    KeInitializeEvent(&notification, NotificationEvent, FALSE);
    KeInitializeEvent(&synchronization, SynchronizationEvent, TRUE);
    assert_int_equal(poll(&notification), STATUS_TIMEOUT);
    assert_int_equal(KeSetEvent(&notification, 0, FALSE), 0);
    assert_success(poll(&notification));
    assert_success(poll(&notification));
    assert_success(poll(&synchronization));
    assert_int_equal(poll(&synchronization), STATUS_TIMEOUT);
}

static void waiting_for_all_takes_nothing_until_it_can_take_all(void **state)
{
    KSEMAPHORE semaphore;
    KEVENT event;
    PVOID objects[] = {&event, &semaphore};

    KeInitializeEvent(&event, SynchronizationEvent, FALSE);
    KeInitializeSemaphore(&semaphore, 2, 2);
    assert_int_equal(KeWaitForMultipleObjects(2, objects, WaitAll, Executive, KernelMode, FALSE,
                                              &MILLISECONDS(1), NULL),
                     STATUS_TIMEOUT);
    assert_int_equal(KeReadStateSemaphore(&semaphore), 2);
    assert_int_equal(
        KeWaitForMultipleObjects(2, objects, WaitAny, Executive, KernelMode, FALSE, NULL, NULL),
        STATUS_WAIT_1);
    KeSetEvent(&event, 0, FALSE);
    assert_success(
        KeWaitForMultipleObjects(2, objects, WaitAll, Executive, KernelMode, FALSE, NULL, NULL));
    assert_int_equal(KeReadStateSemaphore(&semaphore) + KeReadStateEvent(&event), 0);
}

static struct {
    KMUTEX mutex;
    FAST_MUTEX fast_mutex;
    KSPIN_LOCK spin_lock;
    volatile LONG counts[3];
} shared;

static void add_slowly(volatile LONG *count, BOOLEAN may_yield)
{
    const LONG old = *count;

    if (may_yield) {
        KeDelayExecutionThread(KernelMode, FALSE, &(LARGE_INTEGER){0});
    }
    *count = old + 1;
}

static void NTAPI contend(void *context)
{
    KIRQL irql;

    for (int i = 0; i < ROUNDS; i++) {
        wait_for(&shared.mutex);
        wait_for(&shared.mutex);
        KeReleaseMutex(&shared.mutex, FALSE);
        add_slowly(&shared.counts[0], TRUE);
        KeReleaseMutex(&shared.mutex, FALSE);

        ExAcquireFastMutex(&shared.fast_mutex);
        add_slowly(&shared.counts[1], TRUE);
        ExReleaseFastMutex(&shared.fast_mutex);

        KeAcquireSpinLock(&shared.spin_lock, &irql);
        add_slowly(&shared.counts[2], FALSE);
        KeReleaseSpinLock(&shared.spin_lock, irql);
    }
    PsTerminateSystemThread(STATUS_SUCCESS);
}

static void locks_exclude(void **state)
{
    PVOID threads[THREAD_COUNT];

    KeInitializeMutex(&shared.mutex, 0);
    ExInitializeFastMutex(&shared.fast_mutex);
    for (int i = 0; i < THREAD_COUNT; i++) {
        threads[i] = start_thread(contend, NULL);
    }
    for (int i = 0; i < THREAD_COUNT; i++) {
        join(threads[i]);
    }
    for (int i = 0; i < 3; i++) {
        assert_int_equal(shared.counts[i], THREAD_COUNT * ROUNDS);
    }
}

static void NTAPI answer(void *flag)
{
    KeSetSystemAffinityThread(1);
    *(volatile LONG *)flag = 1;
}

static void a_busy_thread_is_preempted(void **state)
{
    volatile LONG flag = 0;

    KeSetSystemAffinityThread(1);
    PVOID thread = start_thread(answer, (void *)&flag);
    while (!flag) {
        KeStallExecutionProcessor(100);
    }
    KeRevertToUserAffinityThread();
    join(thread);
}

struct sighting {
    KEVENT done;
    KIRQL irql;
    ULONG cpu;
    volatile LONG count;
};

static void NTAPI note_dpc(PKDPC dpc, void *context, void *first, void *second)
{
    struct sighting *sighting = context;

    sighting->irql = KeGetCurrentIrql();
    sighting->cpu = KeGetCurrentProcessorNumber();
    sighting->count++;
    KeSetEvent(&sighting->done, 0, FALSE);
}

static void a_dpc_runs_once_as_soon_as_the_irql_drops(void **state)
{
    struct sighting sighting = {0};
    KIRQL irql;
    KDPC dpc;

    KeInitializeEvent(&sighting.done, SynchronizationEvent, FALSE);
    KeInitializeDpc(&dpc, note_dpc, &sighting);
    KeRaiseIrql(DISPATCH_LEVEL, &irql);
    const BOOLEAN results[] = {KeInsertQueueDpc(&dpc, NULL, NULL), KeRemoveQueueDpc(&dpc),
                               KeInsertQueueDpc(&dpc, NULL, NULL),
                               !KeInsertQueueDpc(&dpc, NULL, NULL), sighting.count == 0};
    KeLowerIrql(irql);
    assert_memory_equal(results, "\1\1\1\1\1", sizeof(results));
    assert_int_equal(sighting.count, 1);
    assert_int_equal(sighting.irql, DISPATCH_LEVEL);
}

static ULONG_PTR NTAPI note_cpu(ULONG_PTR mask)
{
    InterlockedOr((volatile LONG *)mask, 1 << KeGetCurrentProcessorNumber());
    return 42;
}

static void work_goes_to_the_cpu_that_is_named(void **state)
{
    struct sighting sighting = {0};
    volatile LONG mask = 0;
    KDPC dpc;

    KeInitializeEvent(&sighting.done, SynchronizationEvent, FALSE);
    for (ULONG cpu = 0; cpu < KeQueryActiveProcessorCount(NULL); cpu++) {
        KeInitializeDpc(&dpc, note_dpc, &sighting);
        KeSetTargetProcessorDpc(&dpc, (CCHAR)cpu);
        KeInsertQueueDpc(&dpc, NULL, NULL);
        wait_for(&sighting.done);
        assert_int_equal(sighting.cpu, cpu);

        KeSetSystemAffinityThread((KAFFINITY)1 << cpu);
        assert_int_equal(KeGetCurrentProcessorNumber(), cpu);
        KeRevertToUserAffinityThread();
    }
    KeFlushQueuedDpcs();
    assert_int_equal(KeIpiGenericCall(note_cpu, (ULONG_PTR)&mask), 42);
    assert_int_equal(mask, KeQueryActiveProcessors());
}

static void timers_are_never_early_and_can_repeat(void **state)
{
    const LONGLONG start = KeQueryPerformanceCounter(NULL).QuadPart;
    const ULONG64 shared_start = KeQueryInterruptTime();
    struct sighting sighting = {0};
    KTIMER timer;
    KDPC dpc;

    KeInitializeEvent(&sighting.done, SynchronizationEvent, FALSE);
    KeInitializeDpc(&dpc, note_dpc, &sighting);
    KeInitializeTimer(&timer);
    assert_false(KeSetTimer(&timer, MILLISECONDS(100000), NULL));
    assert_true(KeSetTimerEx(&timer, MILLISECONDS(10), 5, &dpc));
    while (sighting.count < 3) {
        wait_for(&sighting.done);
    }
    assert_true(KeCancelTimer(&timer));
    assert_false(KeCancelTimer(&timer));
    KeFlushQueuedDpcs();
    assert_true(KeReadStateTimer(&timer));
    assert_true(KeQueryPerformanceCounter(NULL).QuadPart - start >= 200000);
    assert_true(KeQueryInterruptTime() - shared_start >= 190000);
}

static void NTAPI note_work(void *context)
{
    note_dpc(NULL, context, NULL, NULL);
}

static void a_work_item_runs_at_passive_level(void **state)
{
    struct sighting sighting = {.irql = HIGH_LEVEL};
    WORK_QUEUE_ITEM item;

    KeInitializeEvent(&sighting.done, SynchronizationEvent, FALSE);
    ExInitializeWorkItem(&item, note_work, &sighting);
    ExQueueWorkItem(&item, DelayedWorkQueue);
    wait_for(&sighting.done);
    assert_int_equal(sighting.irql, PASSIVE_LEVEL);
}

static void NTAPI do_nothing(void *context)
{
}

static void many_threads_start_and_end(void **state)
{
    /* More than the tracer has shadow stacks, for when this runs with probes. */
    for (int i = 0; i < 300; i++) {
        join(start_thread(do_nothing, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_stay_set_or_reset_by_their_type),
        cmocka_unit_test(waiting_for_all_takes_nothing_until_it_can_take_all),
        cmocka_unit_test(locks_exclude),
        cmocka_unit_test(a_busy_thread_is_preempted),
        cmocka_unit_test(a_dpc_runs_once_as_soon_as_the_irql_drops),
        cmocka_unit_test(work_goes_to_the_cpu_that_is_named),
        cmocka_unit_test(timers_are_never_early_and_can_repeat),
        cmocka_unit_test(a_work_item_runs_at_passive_level),
        cmocka_unit_test(many_threads_start_and_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
