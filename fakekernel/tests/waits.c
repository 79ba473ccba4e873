/* Queues, mutants, alerts and kernel APCs. */
#include <ntifs.h>

#include "fakekernel/tests/threads.h"

BOOLEAN NTAPI KeAlertThread(PKTHREAD thread, KPROCESSOR_MODE mode);
BOOLEAN NTAPI KeTestAlertThread(KPROCESSOR_MODE mode);
VOID NTAPI KeInitializeApc(PKAPC apc, PKTHREAD thread, ULONG environment,
                           PKKERNEL_ROUTINE kernel_routine, PKRUNDOWN_ROUTINE rundown_routine,
                           PKNORMAL_ROUTINE normal_routine, KPROCESSOR_MODE mode, PVOID context);
BOOLEAN NTAPI KeInsertQueueApc(PKAPC apc, PVOID first, PVOID second, KPRIORITY increment);

static KQUEUE queue;

static void a_queue_hands_out_entries_in_order(void **state)
{
    LIST_ENTRY entries[3];

    KeInitializeQueue(&queue, 0);
    assert_int_equal(KeInsertQueue(&queue, &entries[1]), 0);
    assert_int_equal(KeInsertQueue(&queue, &entries[2]), 1);
    assert_int_equal(KeInsertHeadQueue(&queue, &entries[0]), 2);
    assert_success(poll(&queue));
    assert_ptr_equal(KeRemoveQueue(&queue, KernelMode, NULL), &entries[0]);
    assert_ptr_equal(KeRemoveQueue(&queue, KernelMode, NULL), &entries[1]);
    assert_ptr_equal(KeRundownQueue(&queue), &entries[2]);
    assert_ptr_equal(KeRemoveQueue(&queue, KernelMode, &MILLISECONDS(1)), STATUS_TIMEOUT);
    assert_null(KeRundownQueue(&queue));
}

static void NTAPI take_entry(void *result)
{
    *(PLIST_ENTRY volatile *)result = KeRemoveQueue(&queue, KernelMode, NULL);
}

static void a_queue_lets_another_worker_run_only_while_one_waits(void **state)
{
    PLIST_ENTRY volatile taken = NULL;
    LIST_ENTRY entries[2];

    KeInitializeQueue(&queue, 1);
    PVOID worker = start_thread(take_entry, (void *)&taken);
    while (IsListEmpty(&queue.Header.WaitListHead)) {
        KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    }
    assert_ptr_equal(KeRemoveQueue(&queue, KernelMode, &MILLISECONDS(0)), STATUS_TIMEOUT);
    KeInsertQueue(&queue, &entries[0]);
    assert_int_equal(KeReadStateQueue(&queue), 1);
    join(worker);
    assert_ptr_equal(taken, &entries[0]);
    KeRundownQueue(&queue);
}

static void NTAPI acquire(void *mutant)
{
    wait_for(mutant);
}

static void a_mutant_tells_its_next_owner_that_it_was_abandoned(void **state)
{
    KMUTANT mutant;
    KEVENT event;
    PVOID objects[] = {&event, &mutant};

    KeInitializeEvent(&event, NotificationEvent, FALSE);
    KeInitializeMutant(&mutant, FALSE);
    join(start_thread(acquire, &mutant));
    assert_int_equal(
        KeWaitForMultipleObjects(2, objects, WaitAny, Executive, KernelMode, FALSE, NULL, NULL),
        STATUS_ABANDONED_WAIT_0 + 1);
    assert_false(KeAreApcsDisabled());
    assert_int_equal(KeReleaseMutant(&mutant, 0, FALSE, FALSE), 0);
    assert_success(poll(&mutant));
    KeReleaseMutant(&mutant, 0, FALSE, FALSE);
}

static void NTAPI sleep_alertably(void *status)
{
    *(NTSTATUS *)status = KeDelayExecutionThread(KernelMode, TRUE, &MILLISECONDS(100000));
}

static void an_alert_ends_a_wait_or_is_kept(void **state)
{
    NTSTATUS status = STATUS_SUCCESS;
    PVOID thread = start_thread(sleep_alertably, &status);

    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    assert_false(KeAlertThread(thread, KernelMode));
    join(thread);
    assert_int_equal(status, STATUS_ALERTED);

    assert_false(KeAlertThread(KeGetCurrentThread(), KernelMode));
    assert_success(KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1)));
    assert_true(KeTestAlertThread(KernelMode));
    assert_false(KeTestAlertThread(KernelMode));
}

static volatile LONG calls[3];

static void NTAPI count_kernel_routine(PKAPC apc, PKNORMAL_ROUTINE *routine, PVOID *context,
                                       PVOID *first, PVOID *second)
{
    calls[0]++;
}

static void NTAPI count_normal_routine(PVOID context, PVOID first, PVOID second)
{
    calls[1]++;
}

static void NTAPI count_rundown(PKAPC apc)
{
    calls[2]++;
}

static void NTAPI queue_user_apc(void *apc)
{
    KeInitializeApc(apc, KeGetCurrentThread(), 0, count_kernel_routine, count_rundown,
                    count_normal_routine, UserMode, NULL);
    KeInsertQueueApc(apc, NULL, NULL, 0);
}

static void an_apc_waits_for_the_region_to_end_or_is_run_down(void **state)
{
    KAPC apc;

    KeInitializeApc(&apc, KeGetCurrentThread(), 0, count_kernel_routine, count_rundown,
                    count_normal_routine, KernelMode, NULL);
    KeEnterCriticalRegion();
    assert_true(KeInsertQueueApc(&apc, NULL, NULL, 0));
    assert_false(KeInsertQueueApc(&apc, NULL, NULL, 0));
    assert_int_equal(calls[0], 0);
    KeLeaveCriticalRegion();
    assert_memory_equal((void *)calls, ((LONG[]){1, 1, 0}), sizeof(calls));

    join(start_thread(queue_user_apc, &apc));
    assert_memory_equal((void *)calls, ((LONG[]){1, 1, 1}), sizeof(calls));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_hands_out_entries_in_order),
        cmocka_unit_test(a_queue_lets_another_worker_run_only_while_one_waits),
        cmocka_unit_test(a_mutant_tells_its_next_owner_that_it_was_abandoned),
        cmocka_unit_test(an_alert_ends_a_wait_or_is_kept),
        cmocka_unit_test(an_apc_waits_for_the_region_to_end_or_is_run_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
