/* Threads in user mode: their ends, suspension, contexts, APCs and alerts. */
#include "fakekernel/arch/rtl.h"
#include "fakekernel/ntdll/tests/program.h"

static NTSTATUS NTAPI return_argument(void *argument)
{
    return (NTSTATUS)(ULONG_PTR)argument;
}

static HANDLE started;

static NTSTATUS NTAPI wait_plainly(void *event)
{
    ZwSetEvent(started, NULL);
    return wait_for(event);
}

static NTSTATUS NTAPI wait_alertably(void *event)
{
    ZwSetEvent(started, NULL);
    return ZwWaitForSingleObject(event, TRUE, NULL);
}

/* A thread that is still starting runs any APC at once, and may hold the loader's lock. */
static HANDLE start_waiting(PUSER_THREAD_START_ROUTINE routine, HANDLE event)
{
    started = create_event();
    HANDLE thread = start_thread(routine, event, FALSE);

    assert_success(wait_for(started));
    assert_int_equal(ZwWaitForSingleObject(thread, FALSE, &MILLISECONDS(2)), STATUS_TIMEOUT);
    return thread;
}

static NTSTATUS NTAPI count_forever(void *counter)
{
    for (;;) {
        ++*(volatile ULONG *)counter;
        YieldProcessor();
    }
}

static HANDLE start_counting(volatile ULONG *counter)
{
    HANDLE thread = start_thread(count_forever, (void *)counter, FALSE);

    while (*counter == 0) {
        NtDelayExecution(FALSE, &MILLISECONDS(1));
    }
    return thread;
}

static NTSTATUS NTAPI check_own_teb(void *first_teb)
{
    const TEB *teb = RtlCurrentTeb();
    const THREAD_BASIC_INFORMATION basic = query_thread(NtCurrentThread());

    RtlSetLastWin32Error(5);
    return teb != first_teb && basic.TebBaseAddress == teb && teb->LastErrorValue == 5 &&
           basic.ClientId.UniqueThread == teb->ClientId.UniqueThread &&
           (void *)&basic > teb->NtTib.StackLimit && (void *)&basic < teb->NtTib.StackBase;
}

static void each_thread_has_its_own_teb_and_stack(void **state)
{
    RtlSetLastWin32Error(2);
    assert_int_equal(join(start_thread(check_own_teb, RtlCurrentTeb(), FALSE)), TRUE);
    assert_int_equal(RtlGetLastWin32Error(), 2);
}

static void a_suspended_thread_starts_at_the_last_resume(void **state)
{
    HANDLE thread = start_thread(return_argument, (void *)42, TRUE);
    ULONG previous;

    assert_success(NtSuspendThread(thread, &previous));
    assert_int_equal(previous, 1);
    assert_success(NtResumeThread(thread, &previous));
    assert_int_equal(previous, 2);
    assert_int_equal(ZwWaitForSingleObject(thread, FALSE, &MILLISECONDS(2)), STATUS_TIMEOUT);
    assert_int_equal(query_thread(thread).ExitStatus, STATUS_PENDING);
    assert_success(NtResumeThread(thread, NULL));
    assert_int_equal(join(thread), 42);
}

static void a_thread_can_be_ended_wherever_it_is(void **state)
{
    volatile ULONG counter = 0;
    HANDLE event = create_event();
    const HANDLE threads[] = {
        start_waiting(wait_plainly, event),
        start_waiting(wait_alertably, event),
        start_thread(return_argument, NULL, TRUE),
        start_counting(&counter),
    };

    for (ULONG i = 0; i < RTL_NUMBER_OF(threads); i++) {
        assert_success(NtTerminateThread(threads[i], 100 + i));
        assert_success(NtTerminateThread(threads[i], 1));
        assert_int_equal(NtSuspendThread(threads[i], NULL), STATUS_THREAD_IS_TERMINATING);
        assert_int_equal(join(threads[i]), 100 + i);
    }
    assert_int_equal(NtTerminateThread(NULL, 0), STATUS_CANT_TERMINATE_SELF);
}

static void a_running_thread_can_be_stopped_and_sent_elsewhere(void **state)
{
    volatile ULONG counter = 0;
    HANDLE thread = start_counting(&counter);
    const NT_TIB *tib = &query_thread(thread).TebBaseAddress->NtTib;
    CONTEXT context = {.ContextFlags = CONTEXT_FULL};

    assert_success(NtSuspendThread(thread, NULL));
    assert_success(NtGetContextThread(thread, &context));
    assert_in_range(CONTEXT_SP(&context), (ULONG_PTR)tib->StackLimit, (ULONG_PTR)tib->StackBase);
    assert_int_equal(context.SegCs & 3, 3);
    const ULONG seen = counter;
    NtDelayExecution(FALSE, &MILLISECONDS(2));
    assert_int_equal(counter, seen);

    ULONG_PTR *stack = (ULONG_PTR *)ALIGN_DOWN_BY(CONTEXT_SP(&context), 16) - 5;
    CONTEXT_IP(&context) = (ULONG_PTR)RtlExitUserThread;
    CONTEXT_SP(&context) = (ULONG_PTR)stack;
#ifdef _WIN64
    context.Rcx = 7;
#else
    stack[1] = 7;
#endif
    assert_success(NtSetContextThread(thread, &context));
    assert_success(NtResumeThread(thread, NULL));
    assert_int_equal(join(thread), 7);
}

static void a_new_thread_has_a_context_before_it_runs(void **state)
{
    HANDLE thread = start_thread(return_argument, (void *)1, TRUE);
    CONTEXT context = {.ContextFlags = CONTEXT_INTEGER};

    assert_success(NtGetContextThread(thread, &context));
#ifdef _WIN64
    assert_int_equal(context.Rdx++, 1);
#else
    assert_int_equal(context.Edx++, 1);
#endif
    assert_success(NtSetContextThread(thread, &context));
    assert_success(NtResumeThread(thread, NULL));
    assert_int_equal(join(thread), 2);
}

static void a_suspended_thread_goes_back_to_its_wait(void **state)
{
    HANDLE event = create_event();
    HANDLE thread = start_waiting(wait_plainly, event);
    CONTEXT context = {.ContextFlags = CONTEXT_FULL};

    assert_success(NtSuspendThread(thread, NULL));
    assert_success(NtGetContextThread(thread, &context));
    assert_success(NtSetContextThread(thread, &context));
    assert_success(NtResumeThread(thread, NULL));
    assert_int_equal(ZwWaitForSingleObject(thread, FALSE, &MILLISECONDS(2)), STATUS_TIMEOUT);
    assert_success(ZwSetEvent(event, NULL));
    assert_success(join(thread));
}

static void NTAPI append_digits(void *number, void *first, void *second)
{
    *(ULONG_PTR *)number = *(ULONG_PTR *)number * 100 + (ULONG_PTR)first * 10 + (ULONG_PTR)second;
}

static void apcs_run_in_order_when_the_thread_is_alertable(void **state)
{
    ULONG_PTR number = 0;

    assert_success(
        NtQueueApcThread(NtCurrentThread(), append_digits, &number, (void *)1, (void *)2));
    assert_success(
        NtQueueApcThread(NtCurrentThread(), append_digits, &number, (void *)3, (void *)4));
    assert_success(NtDelayExecution(FALSE, &MILLISECONDS(1)));
    assert_int_equal(number, 0);
    assert_int_equal(NtDelayExecution(TRUE, &MILLISECONDS(1000)), STATUS_USER_APC);
    assert_int_equal(number, 1234);
    assert_success(
        NtQueueApcThread(NtCurrentThread(), append_digits, &number, (void *)5, (void *)6));
    assert_success(NtTestAlert());
    assert_int_equal(number, 123456);
}

static void an_apc_or_an_alert_ends_an_alertable_wait(void **state)
{
    HANDLE event = create_event();
    HANDLE thread = start_waiting(wait_alertably, event);
    ULONG_PTR number = 0;

    assert_success(NtQueueApcThread(thread, append_digits, &number, (void *)7, (void *)8));
    assert_int_equal(join(thread), STATUS_USER_APC);
    assert_int_equal(number, 78);

    assert_success(NtAlertThread(NtCurrentThread()));
    assert_int_equal(poll(event), STATUS_TIMEOUT);
    assert_int_equal(NtTestAlert(), STATUS_ALERTED);
    assert_success(NtTestAlert());
}

static void a_thread_runs_where_its_affinity_says(void **state)
{
    const ULONG count = RtlCurrentPeb()->NumberOfProcessors;
    KAFFINITY affinity;

    for (ULONG cpu = 0; cpu < count; cpu++) {
        affinity = (KAFFINITY)1 << cpu;
        assert_success(NtSetInformationThread(NtCurrentThread(), ThreadAffinityMask, &affinity,
                                              sizeof(affinity)));
        assert_int_equal(NtGetCurrentProcessorNumber(), cpu);
    }
    affinity = (KAFFINITY)1 << count;
    assert_int_equal(
        NtSetInformationThread(NtCurrentThread(), ThreadAffinityMask, &affinity, sizeof(affinity)),
        STATUS_INVALID_PARAMETER);
    affinity--;
    assert_success(NtSetInformationProcess(NtCurrentProcess(), ProcessAffinityMask, &affinity,
                                           sizeof(affinity)));
    assert_int_equal(query_thread(NtCurrentThread()).AffinityMask, affinity);
}

static void a_handle_allows_only_its_rights(void **state)
{
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof(attributes)};
    CLIENT_ID id = RtlCurrentTeb()->ClientId;
    LONG increment = 2;
    HANDLE thread;

    assert_success(NtOpenThread(&thread, THREAD_QUERY_INFORMATION, &attributes, &id));
    assert_int_equal(NtTerminateThread(thread, 1), STATUS_ACCESS_DENIED);
    assert_int_equal(
        NtSetInformationThread(thread, ThreadBasePriority, &increment, sizeof(increment)),
        STATUS_ACCESS_DENIED);
    assert_success(NtSetInformationThread(NtCurrentThread(), ThreadBasePriority, &increment,
                                          sizeof(increment)));
    assert_int_equal(query_thread(thread).Priority, 10);
    id.UniqueThread = (HANDLE)0x77774;
    assert_int_equal(NtOpenThread(&thread, SYNCHRONIZE, &attributes, &id), STATUS_INVALID_CID);
    assert_success(
        NtSetInformationThread(NtCurrentThread(), ThreadBasePriority, &(LONG){0}, sizeof(LONG)));
}

int _fltused; /* which the compiler asks of a program with floating point */

static NTSTATUS NTAPI add_while_yielding(void *step)
{
    double sum = 0;

    for (int i = 0; i < 20; i++) {
        sum += (double)(ULONG)(ULONG_PTR)step / 4;
        NtYieldExecution();
    }
    return (NTSTATUS)sum;
}

static void each_thread_keeps_its_floating_point_state(void **state)
{
    HANDLE first = start_thread(add_while_yielding, (void *)1, FALSE);
    HANDLE second = start_thread(add_while_yielding, (void *)3, FALSE);

    assert_int_equal(join(first), 5);
    assert_int_equal(join(second), 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_has_its_own_teb_and_stack),
        cmocka_unit_test(a_suspended_thread_starts_at_the_last_resume),
        cmocka_unit_test(a_thread_can_be_ended_wherever_it_is),
        cmocka_unit_test(a_running_thread_can_be_stopped_and_sent_elsewhere),
        cmocka_unit_test(a_new_thread_has_a_context_before_it_runs),
        cmocka_unit_test(a_suspended_thread_goes_back_to_its_wait),
        cmocka_unit_test(apcs_run_in_order_when_the_thread_is_alertable),
        cmocka_unit_test(an_apc_or_an_alert_ends_an_alertable_wait),
        cmocka_unit_test(a_thread_runs_where_its_affinity_says),
        cmocka_unit_test(a_handle_allows_only_its_rights),
        cmocka_unit_test(each_thread_keeps_its_floating_point_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
