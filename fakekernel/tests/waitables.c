/* Events, semaphores, mutants and timers by handle, and the timers that the system allocates. */
#include "fakekernel/tests/objects.h"

NTSYSAPI NTSTATUS NTAPI ZwCreateSemaphore(PHANDLE, ACCESS_MASK, POBJECT_ATTRIBUTES, LONG, LONG);
NTSYSAPI NTSTATUS NTAPI ZwOpenSemaphore(PHANDLE, ACCESS_MASK, POBJECT_ATTRIBUTES);
NTSYSAPI NTSTATUS NTAPI ZwReleaseSemaphore(HANDLE, LONG, PLONG);
NTSYSAPI NTSTATUS NTAPI ZwCreateMutant(PHANDLE, ACCESS_MASK, POBJECT_ATTRIBUTES, BOOLEAN);
NTSYSAPI NTSTATUS NTAPI ZwReleaseMutant(HANDLE, PLONG);
NTSYSAPI NTSTATUS NTAPI ZwSignalAndWaitForSingleObject(HANDLE, HANDLE, BOOLEAN, PLARGE_INTEGER);
typedef NTSTATUS NTAPI query_function(HANDLE, ULONG, PVOID, ULONG, PULONG);
NTSYSAPI query_function ZwQueryEvent, ZwQuerySemaphore, ZwQueryMutant, ZwQueryTimer;

static volatile LONG calls;

static NTSTATUS poll_handle(HANDLE handle)
{
    return ZwWaitForSingleObject(handle, FALSE, &(LARGE_INTEGER){0});
}

static void assert_state(query_function *query, HANDLE handle, LONG first, LONG second)
{
    LONG pair[2];

    assert_success(query(handle, 0, pair, sizeof(pair), NULL));
    assert_int_equal(pair[0], first);
    assert_int_equal(pair[1], second);
    assert_int_equal(query(handle, 0, pair, sizeof(pair) - 1, NULL), STATUS_INFO_LENGTH_MISMATCH);
    assert_int_equal(query(handle, 1, pair, sizeof(pair), NULL), STATUS_INVALID_INFO_CLASS);
}

static void an_event_tells_its_state_before(void **state)
{
    HANDLE event;
    LONG previous;

    assert_int_equal(ZwCreateEvent(&event, 0, NULL, (EVENT_TYPE)2, FALSE),
                     STATUS_INVALID_PARAMETER);
    assert_success(ZwCreateEvent(&event, EVENT_ALL_ACCESS, NULL, SynchronizationEvent, TRUE));
    assert_state(ZwQueryEvent, event, SynchronizationEvent, 1);
    assert_success(ZwPulseEvent(event, &previous));
    assert_int_equal(previous, 1);
    assert_success(ZwSetEvent(event, &previous));
    assert_int_equal(previous, 0);
    assert_success(ZwClearEvent(event));
    assert_int_equal(poll_handle(event), STATUS_TIMEOUT);
    assert_int_equal(ZwReleaseMutant(event, NULL), STATUS_OBJECT_TYPE_MISMATCH);
    assert_success(ZwClose(event));
}

static void waits_take_any_or_all(void **state)
{
    HANDLE handles[3];
    LONG previous;

    assert_int_equal(ZwCreateSemaphore(handles, 0, NULL, 3, 2), STATUS_INVALID_PARAMETER);
    assert_success(ZwCreateEvent(&handles[0], EVENT_ALL_ACCESS, NULL, NotificationEvent, FALSE));
    assert_success(ZwCreateSemaphore(&handles[1], GENERIC_ALL, NAMED(L"\\Slots", 0), 1, 2));
    assert_success(ZwOpenSemaphore(&handles[2], GENERIC_ALL, NAMED(L"\\Slots", 0)));
    assert_int_equal(ZwReleaseSemaphore(handles[2], 2, NULL), STATUS_SEMAPHORE_LIMIT_EXCEEDED);
    assert_success(ZwReleaseSemaphore(handles[2], 1, &previous));
    assert_int_equal(previous, 1);

    assert_int_equal(ZwWaitForMultipleObjects(2, handles, WaitAll, FALSE, &MILLISECONDS(1)),
                     STATUS_TIMEOUT);
    assert_int_equal(ZwWaitForMultipleObjects(3, handles, WaitAny, FALSE, NULL), STATUS_WAIT_1);
    assert_state(ZwQuerySemaphore, handles[1], 1, 2);
    assert_int_equal(ZwWaitForMultipleObjects(3, handles, WaitAll, FALSE, NULL),
                     STATUS_INVALID_PARAMETER_MIX);
    assert_int_equal(ZwWaitForMultipleObjects(65, handles, WaitAny, FALSE, NULL),
                     STATUS_INVALID_PARAMETER_1);
    assert_success(ZwSignalAndWaitForSingleObject(handles[0], handles[1], FALSE, NULL));
    assert_success(ZwSignalAndWaitForSingleObject(handles[1], handles[0], FALSE, NULL));
    assert_success(ZwWaitForMultipleObjects(2, handles, WaitAll, FALSE, NULL));
    for (size_t i = 0; i < ARRAYSIZE(handles); i++) {
        assert_success(ZwClose(handles[i]));
    }
}

static void NTAPI take_and_end(void *mutant)
{
    ZwWaitForSingleObject(mutant, FALSE, NULL);
}

static void a_mutant_knows_its_owner(void **state)
{
    HANDLE mutant;

    assert_success(ZwCreateMutant(&mutant, GENERIC_ALL, NULL, TRUE));
    assert_success(poll_handle(mutant));
    assert_state(ZwQueryMutant, mutant, -1, TRUE);
    assert_success(ZwReleaseMutant(mutant, NULL));
    assert_success(ZwReleaseMutant(mutant, NULL));
    assert_int_equal(ZwReleaseMutant(mutant, NULL), STATUS_MUTANT_NOT_OWNED);
    join(start_thread(take_and_end, mutant));
    assert_int_equal(poll_handle(mutant), STATUS_ABANDONED);
    assert_success(ZwClose(mutant));
}

static void NTAPI count_apc(void *thread, ULONG low, LONG high)
{
    calls += thread == PsGetCurrentThread() && high != 0;
}

static void a_timer_signals_and_calls_the_thread_that_set_it(void **state)
{
    LONGLONG information[2];
    BOOLEAN signalled;
    HANDLE timer;

    calls = 0;
    assert_success(ZwCreateTimer(&timer, GENERIC_ALL, NULL, NotificationTimer));
    assert_success(ZwSetTimer(timer, &MILLISECONDS(60000), NULL, NULL, FALSE, 0, &signalled));
    assert_success(ZwQueryTimer(timer, 0, information, sizeof(information), NULL));
    assert_in_range(information[0], 500000000, 600000000);
    assert_success(
        ZwSetTimer(timer, &MILLISECONDS(1), count_apc, PsGetCurrentThread(), FALSE, 1, NULL));
    while (calls < 3) {
        sleep_for(1);
    }
    assert_false(signalled);
    assert_success(ZwCancelTimer(timer, &signalled));
    assert_true(signalled);

    assert_success(
        ZwSetTimer(timer, &MILLISECONDS(1), count_apc, PsGetCurrentThread(), FALSE, 1, NULL));
    void *object = object_of(timer);
    assert_success(ZwClose(timer));
    await_deletion(object);
    const LONG last = calls;
    sleep_for(5);
    assert_int_equal(calls, last);
}

static void NTAPI count_expiry(PEX_TIMER timer, void *context)
{
    calls += KeGetCurrentIrql() == DISPATCH_LEVEL;
}

static void NTAPI signal_deletion(void *event)
{
    KeSetEvent(event, 0, FALSE);
}

static void an_allocated_timer_outlives_its_last_callback(void **state)
{
    KEVENT deleted;
    EXT_DELETE_PARAMETERS deletion = {.DeleteCallback = signal_deletion, .DeleteContext = &deleted};
    PEX_TIMER timer = ExAllocateTimer(count_expiry, NULL, EX_TIMER_HIGH_RESOLUTION);

    calls = 0;
    KeInitializeEvent(&deleted, SynchronizationEvent, FALSE);
    assert_false(ExSetTimer(timer, MILLISECONDS(60000).QuadPart, 0, NULL));
    assert_true(ExCancelTimer(timer, NULL));
    assert_false(ExSetTimer(timer, -1, 1, NULL));
    while (calls < 3) {
        wait_for(timer);
    }
    assert_true(ExDeleteTimer(timer, TRUE, TRUE, &deletion));
    assert_success(poll(&deleted));

    calls = 0;
    timer = ExAllocateTimer(count_expiry, NULL, 0);
    ExSetTimer(timer, MILLISECONDS(50).QuadPart, 500000, NULL);
    assert_false(ExDeleteTimer(timer, FALSE, FALSE, &deletion));
    KeFlushQueuedDpcs();
    const LONG early = calls; /* 0, unless the host has paused the machine */
    wait_for(&deleted);
    assert_in_range(calls, 1, early + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_tells_its_state_before),
        cmocka_unit_test(waits_take_any_or_all),
        cmocka_unit_test(a_mutant_knows_its_owner),
        cmocka_unit_test(a_timer_signals_and_calls_the_thread_that_set_it),
        cmocka_unit_test(an_allocated_timer_outlives_its_last_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
