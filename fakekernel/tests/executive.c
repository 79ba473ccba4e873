/* Remove locks, rundown protection, lists, callback objects and worker threads. */
#include "fakekernel/tests/objects.h"

static IO_REMOVE_LOCK remove_lock;
static EX_RUNDOWN_REF rundown;
static WORK_QUEUE_ITEM item;
static KEVENT done;
static volatile LONG result;

static void start_elsewhere(PWORKER_THREAD_ROUTINE routine)
{
    result = 0;
    KeInitializeEvent(&done, NotificationEvent, FALSE);
    ExInitializeWorkItem(&item, routine, NULL);
    ExQueueWorkItem(&item, DelayedWorkQueue);
}

static void NTAPI release_late(void *context)
{
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(5));
    result = 1;
    IoReleaseRemoveLock(&remove_lock, NULL);
}

static void removal_waits_for_holders_and_turns_others_away(void **state)
{
    IoInitializeRemoveLock(&remove_lock, TAG, 0, 0);
    assert_success(IoAcquireRemoveLock(&remove_lock, NULL));
    assert_success(IoAcquireRemoveLock(&remove_lock, NULL));
    start_elsewhere(release_late);
    IoReleaseRemoveLockAndWait(&remove_lock, NULL);
    assert_int_equal(result, 1);
    assert_int_equal(IoAcquireRemoveLock(&remove_lock, NULL), STATUS_DELETE_PENDING);
}

static void NTAPI leave_rundown_late(void *context)
{
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(5));
    ExReleaseRundownProtection(&rundown);
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(5));
    result = 1;
    ExReleaseRundownProtectionEx(&rundown, 2);
}

static void a_rundown_waits_for_the_last_user(void **state)
{
    ExInitializeRundownProtection(&rundown);
    assert_true(ExAcquireRundownProtectionEx(&rundown, 3));
    start_elsewhere(leave_rundown_late);
    ExWaitForRundownProtectionRelease(&rundown);
    assert_int_equal(result, 1);
    assert_false(ExAcquireRundownProtection(&rundown));

    ExReInitializeRundownProtection(&rundown);
    assert_true(ExAcquireRundownProtection(&rundown));
    ExReleaseRundownProtection(&rundown);
    ExWaitForRundownProtectionRelease(&rundown);
    assert_false(ExAcquireRundownProtection(&rundown));
}

static void sequenced_lists_are_last_in_first_out(void **state)
{
    SLIST_ENTRY entries[3];
    SLIST_HEADER head;

    RtlZeroMemory(&head, sizeof(head));
    for (int i = 0; i < 3; i++) {
        assert_ptr_equal(InterlockedPushEntrySList(&head, &entries[i]), i ? &entries[i - 1] : NULL);
    }
    assert_ptr_equal(InterlockedPopEntrySList(&head), &entries[2]);
    assert_int_equal(ExQueryDepthSList(&head), 2);
    assert_ptr_equal(ExInterlockedFlushSList(&head)->Next, &entries[0]);
    assert_null(InterlockedPopEntrySList(&head));
}

static void a_lookaside_block_gets_the_checks_of_pool(void **state)
{
    static NPAGED_LOOKASIDE_LIST list;

    ExInitializeNPagedLookasideList(&list, NULL, NULL, 0, 48, TAG, 0);
    PUCHAR block = ExAllocateFromNPagedLookasideList(&list);
    assert_true(MmIsAddressValid(block + 47) && !MmIsAddressValid(block + 48));
    ExFreeToNPagedLookasideList(&list, block);
    assert_false(MmIsAddressValid(block));
    ExDeleteNPagedLookasideList(&list);
}

static void *NTAPI allocate_and_count(POOL_TYPE type, SIZE_T size, ULONG tag,
                                      PLOOKASIDE_LIST_EX list)
{
    result += type == (PagedPool | POOL_QUOTA_FAIL_INSTEAD_OF_RAISE) && size == list->L.Size;
    return ExAllocatePoolWithTag(PagedPool, size, tag);
}

static void an_extended_lookaside_list_calls_its_owner(void **state)
{
    static LOOKASIDE_LIST_EX list;

    result = 0;
    assert_int_equal(ExInitializeLookasideListEx(&list, NULL, NULL, PagedPool, 3, 32, TAG, 0),
                     STATUS_INVALID_PARAMETER_5);
    assert_success(ExInitializeLookasideListEx(&list, allocate_and_count, NULL, PagedPool,
                                               EX_LOOKASIDE_LIST_EX_FLAGS_FAIL_NO_RAISE, 32, TAG,
                                               0));
    ExFreeToLookasideListEx(&list, ExAllocateFromLookasideListEx(&list));
    assert_int_equal(result, 1);
    ExDeleteLookasideListEx(&list);
}

/* More than the verifier's first table holds. */
static void memory_can_be_freed_once_its_resources_are_deleted(void **state)
{
    ERESOURCE *resources = ExAllocatePoolWithTag(NonPagedPool, 200 * sizeof(*resources), TAG);

    for (int i = 0; i < 200; i++) {
        assert_success(ExInitializeResourceLite(&resources[i * 7 % 200]));
    }
    for (int i = 0; i < 200; i++) {
        assert_success(ExDeleteResourceLite(&resources[i]));
    }
    ExFreePool(resources);
}

static void a_cache_aware_rundown_turns_users_away_too(void **state)
{
    PEX_RUNDOWN_REF_CACHE_AWARE aware = ExAllocateCacheAwareRundownProtection(NonPagedPool, TAG);

    assert_true(ExAcquireRundownProtectionCacheAware(aware));
    ExReleaseRundownProtectionCacheAware(aware);
    ExWaitForRundownProtectionReleaseCacheAware(aware);
    assert_false(ExAcquireRundownProtectionCacheAware(aware));
    ExFreeCacheAwareRundownProtection(aware);
}

static void NTAPI append_digit(void *digit, void *base, void *unused)
{
    result = result * (LONG)(ULONG_PTR)base + (LONG)(ULONG_PTR)digit;
}

static void callbacks_run_in_the_order_of_registration(void **state)
{
    PCALLBACK_OBJECT objects[2];

    assert_int_equal(ExCreateCallback(objects, NAMED(L"\\Callback\\One", 0), FALSE, FALSE),
                     STATUS_OBJECT_NAME_NOT_FOUND);
    assert_success(ExCreateCallback(objects, NAMED(L"\\Callback\\One", 0), TRUE, FALSE));
    void *first = ExRegisterCallback(objects[0], append_digit, (void *)1);
    assert_null(ExRegisterCallback(objects[0], append_digit, (void *)2));
    ExUnregisterCallback(first);
    ObDereferenceObject(objects[0]);

    for (int i = 0; i < 2; i++) {
        assert_success(
            ExCreateCallback(&objects[i], NAMED(L"\\Callback\\PowerState", 0), FALSE, FALSE));
    }
    first = ExRegisterCallback(objects[0], append_digit, (void *)1);
    void *second = ExRegisterCallback(objects[1], append_digit, (void *)2);
    result = 0;
    ExNotifyCallback(objects[0], (void *)10, NULL);
    ExUnregisterCallback(first);
    ExNotifyCallback(objects[0], (void *)10, NULL);
    assert_int_equal(result, 122);
    ExUnregisterCallback(second);
    ObDereferenceObject(objects[0]);
    ObDereferenceObject(objects[1]);
}

enum {
    BLOCKED_ITEMS = 12
};

static void NTAPI wait_for_the_rest(void *finished)
{
    if (InterlockedIncrement(&result) == BLOCKED_ITEMS) {
        KeSetEvent(&done, 0, FALSE);
    }
    wait_for(&done);
    KeReleaseSemaphore(finished, 0, 1, FALSE);
}

static void workers_multiply_while_all_are_blocked(void **state)
{
    static WORK_QUEUE_ITEM items[BLOCKED_ITEMS];
    static KSEMAPHORE finished;

    result = 0;
    KeInitializeEvent(&done, NotificationEvent, FALSE);
    KeInitializeSemaphore(&finished, 0, BLOCKED_ITEMS);
    for (int i = 0; i < BLOCKED_ITEMS; i++) {
        ExInitializeWorkItem(&items[i], wait_for_the_rest, &finished);
        ExQueueWorkItem(&items[i], DelayedWorkQueue);
    }
    for (int i = 0; i < BLOCKED_ITEMS; i++) {
        assert_success(wait_for(&finished));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(removal_waits_for_holders_and_turns_others_away),
        cmocka_unit_test(a_rundown_waits_for_the_last_user),
        cmocka_unit_test(sequenced_lists_are_last_in_first_out),
        cmocka_unit_test(a_lookaside_block_gets_the_checks_of_pool),
        cmocka_unit_test(an_extended_lookaside_list_calls_its_owner),
        cmocka_unit_test(memory_can_be_freed_once_its_resources_are_deleted),
        cmocka_unit_test(a_cache_aware_rundown_turns_users_away_too),
        cmocka_unit_test(callbacks_run_in_the_order_of_registration),
        cmocka_unit_test(workers_multiply_while_all_are_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
