/* When timers fire, and what their DPCs find. */
#include <ntifs.h>

#include "fixtures/cmocka/driver.h"

enum {
    PERIOD_MS = 50,
    UNITS_PER_MS = 10000,
};

/* It looks at the due times, which do not depend on how fast the host is. */
static void a_late_period_does_not_delay_the_next(void **state)
{
    const ULONG64 period = (ULONG64)PERIOD_MS * UNITS_PER_MS;
    BOOLEAN kept_step = FALSE;
    KTIMER timer;

    KeInitializeTimerEx(&timer, SynchronizationTimer);
    /* A host that pauses the machine for a whole period makes the timer start afresh. */
    for (int round = 0; round < 10 && !kept_step; round++) {
        const LONGLONG now = KeQueryPerformanceCounter(NULL).QuadPart;

        KeSetTimerEx(&timer, MILLISECONDS(PERIOD_MS), PERIOD_MS, NULL);
        const ULONG64 first = timer.DueTime.QuadPart;
        assert_true(first >= now + period);
        assert_success(wait_for(&timer));
        assert_true(KeCancelTimer(&timer));
        kept_step = timer.DueTime.QuadPart == first + period;
    }
    assert_true(kept_step);
}

static void a_coalescable_timer_repeats_and_is_never_early(void **state)
{
    const ULONG64 start = KeQueryInterruptTime();
    KTIMER timer;

    KeInitializeTimerEx(&timer, SynchronizationTimer);
    assert_false(KeSetCoalescableTimer(&timer, MILLISECONDS(100000), 0, 32, NULL));
    assert_true(KeSetCoalescableTimer(&timer, MILLISECONDS(2), 3, 32, NULL));
    assert_success(wait_for(&timer));
    assert_success(wait_for(&timer));
    assert_true(KeCancelTimer(&timer));
    assert_true(KeQueryInterruptTime() - start >= 5ULL * UNITS_PER_MS);
}

/* It waits for longer than a tick, so that the clock has stopped. `routine` sets `done`. */
static void run_when_idle(PKDEFERRED_ROUTINE routine, void *context, PKEVENT done)
{
    KTIMER timer;
    KDPC dpc;

    KeInitializeEvent(done, NotificationEvent, FALSE);
    KeInitializeDpc(&dpc, routine, context);
    KeInitializeTimer(&timer);
    KeSetTimer(&timer, MILLISECONDS(PERIOD_MS), &dpc);
    assert_success(wait_for(done));
}

struct findings {
    KEVENT done;
    NTSTATUS reference;
    NTSTATUS lock;
};

static void NTAPI use_current_thread(PKDPC dpc, void *context, void *first, void *second)
{
    struct findings *findings = context;
    PETHREAD thread = PsGetCurrentThread();
    KMUTEX mutex;

    findings->reference = ObReferenceObjectByPointer(thread, 0, *PsThreadType, KernelMode);
    if (NT_SUCCESS(findings->reference)) {
        ObDereferenceObject(thread);
    }
    KeInitializeMutex(&mutex, 0);
    findings->lock = poll(&mutex);
    KeReleaseMutex(&mutex, FALSE);
    KeSetEvent(&findings->done, IO_NO_INCREMENT, FALSE);
}

static void a_dpc_on_an_idle_cpu_finds_a_whole_thread(void **state)
{
    struct findings findings;

    run_when_idle(use_current_thread, &findings, &findings.done);
    assert_success(findings.reference);
    assert_success(findings.lock);
}

static void NTAPI await_a_tick(PKDPC dpc, void *done, void *first, void *second)
{
    const ULONG64 start = KeQueryInterruptTime();

    while (KeQueryInterruptTime() == start) {
        YieldProcessor();
    }
    KeSetEvent(done, IO_NO_INCREMENT, FALSE);
}

static void time_goes_on_in_a_dpc_on_an_idle_cpu(void **state)
{
    KEVENT done;

    run_when_idle(await_a_tick, &done, &done);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_period_does_not_delay_the_next),
        cmocka_unit_test(a_coalescable_timer_repeats_and_is_never_early),
        cmocka_unit_test(a_dpc_on_an_idle_cpu_finds_a_whole_thread),
        cmocka_unit_test(time_goes_on_in_a_dpc_on_an_idle_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
