/* Resources, remove locks, rundown protection and lists. */
#include "fixtures/cmocka/driver.h"

#define TAG 0x74736554

static ERESOURCE resource;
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

/* Sets `result` to 1 if it can read at once, and adds 2 once it has written. */
static void NTAPI read_then_write(void *context)
{
    KeEnterCriticalRegion();
    if (ExAcquireResourceSharedLite(&resource, FALSE)) {
        ExReleaseResourceLite(&resource);
        result = 1;
    }
    KeSetEvent(&done, 0, FALSE);
    ExAcquireResourceExclusiveLite(&resource, TRUE);
    result += 2;
    ExReleaseResourceLite(&resource);
    KeLeaveCriticalRegion();
}

static void hold_against_another_thread(BOOLEAN (*acquire)(PERESOURCE, BOOLEAN), LONG can_read)
{
    const BOOLEAN exclusive = !can_read;

    assert_true(acquire(&resource, TRUE));
    start_elsewhere(read_then_write);
    wait_for(&done);
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(5));
    assert_int_equal(result, can_read);
    assert_true(ExAcquireResourceSharedLite(&resource, FALSE)); /* even though a writer waits */
    assert_int_equal(ExIsResourceAcquiredSharedLite(&resource), 2);
    assert_int_equal(ExIsResourceAcquiredExclusiveLite(&resource), exclusive);
    ExReleaseResourceLite(&resource);
    ExReleaseResourceLite(&resource);
    while (result != can_read + 2) {
        KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    }
}

static void a_resource_admits_readers_or_one_writer(void **state)
{
    assert_success(ExInitializeResourceLite(&resource));
    KeEnterCriticalRegion();
    hold_against_another_thread(ExAcquireResourceSharedLite, 1);
    hold_against_another_thread(ExAcquireResourceExclusiveLite, 0);
    ExAcquireResourceExclusiveLite(&resource, TRUE);
    ExReleaseResourceLite(&resource);
    KeLeaveCriticalRegion();
    assert_success(ExDeleteResourceLite(&resource));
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

    InitializeSListHead(&head);
    for (int i = 0; i < 3; i++) {
        assert_ptr_equal(InterlockedPushEntrySList(&head, &entries[i]), i ? &entries[i - 1] : NULL);
    }
    assert_ptr_equal(InterlockedPopEntrySList(&head), &entries[2]);
    assert_int_equal(ExQueryDepthSList(&head), 2);
    assert_ptr_equal(InterlockedFlushSList(&head)->Next, &entries[0]);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resource_admits_readers_or_one_writer),
        cmocka_unit_test(removal_waits_for_holders_and_turns_others_away),
        cmocka_unit_test(a_rundown_waits_for_the_last_user),
        cmocka_unit_test(sequenced_lists_are_last_in_first_out),
        cmocka_unit_test(a_lookaside_block_gets_the_checks_of_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
