/* Resources, push locks and spin locks for readers and writers. */
#include "fakekernel/tests/objects.h"

NTKERNELAPI VOID FASTCALL ExAcquirePushLockExclusiveEx(PULONG_PTR, ULONG);
NTKERNELAPI VOID FASTCALL ExAcquirePushLockSharedEx(PULONG_PTR, ULONG);
NTKERNELAPI BOOLEAN FASTCALL ExTryAcquirePushLockSharedEx(PULONG_PTR, ULONG);
NTKERNELAPI VOID FASTCALL ExReleasePushLockEx(PULONG_PTR, ULONG);
NTKERNELAPI VOID FASTCALL ExfTryToWakePushLock(PULONG_PTR);
NTKERNELAPI KIRQL NTAPI ExAcquireSpinLockExclusive(PLONG);
NTKERNELAPI KIRQL NTAPI ExAcquireSpinLockShared(PLONG);
NTKERNELAPI LOGICAL NTAPI ExTryConvertSharedSpinLockExclusive(PLONG);
NTKERNELAPI VOID NTAPI ExReleaseSpinLockExclusive(PLONG, KIRQL);
NTKERNELAPI VOID NTAPI ExReleaseSpinLockShared(PLONG, KIRQL);

enum {
    WRITER = 0x100, /* in `inside`, where a reader counts as 1 */
    THREADS = 5,
    ROUNDS = 30,
};

static ERESOURCE resource;
static ULONG_PTR push_lock;
static LONG spin_lock;
static volatile LONG inside;
static volatile LONG clashes;
static volatile LONG visits;

static void stay_inside(BOOLEAN writes)
{
    const LONG before = InterlockedExchangeAdd(&inside, writes ? WRITER : 1);

    InterlockedExchangeAdd(&clashes, writes ? before != 0 : before >= WRITER);
    if (KeGetCurrentIrql() == PASSIVE_LEVEL) {
        sleep_for(0);
    } else {
        KeStallExecutionProcessor(1);
    }
    InterlockedIncrement(&visits);
    InterlockedExchangeAdd(&inside, writes ? -WRITER : -1);
}

static void NTAPI visit_resource(void *writes)
{
    if (writes) {
        ExEnterCriticalRegionAndAcquireResourceExclusive(&resource);
    } else {
        ExEnterCriticalRegionAndAcquireResourceShared(&resource);
    }
    stay_inside(writes != NULL);
    ExReleaseResourceAndLeaveCriticalRegion(&resource);
}

static void NTAPI visit_push_lock(void *writes)
{
    KeEnterCriticalRegion();
    (writes ? ExAcquirePushLockExclusiveEx : ExAcquirePushLockSharedEx)(&push_lock, 0);
    stay_inside(writes != NULL);
    ExReleasePushLockEx(&push_lock, 0);
    KeLeaveCriticalRegion();
}

/* A reader becomes a writer when it can. */
static void NTAPI visit_spin_lock(void *writes)
{
    const KIRQL irql = (writes ? ExAcquireSpinLockExclusive : ExAcquireSpinLockShared)(&spin_lock);
    const BOOLEAN exclusive =
        writes || (visits % 4 == 0 && ExTryConvertSharedSpinLockExclusive(&spin_lock));

    stay_inside(exclusive);
    (exclusive ? ExReleaseSpinLockExclusive : ExReleaseSpinLockShared)(&spin_lock, irql);
}

static void NTAPI visit_often(void *visit)
{
    for (int i = 0; i < ROUNDS; i++) {
        ((PKSTART_ROUTINE)visit)(i % 3 == 0 ? visit : NULL);
    }
}

static void a_writer_is_always_alone(void **state)
{
    static const PKSTART_ROUTINE kinds[] = {visit_resource, visit_push_lock, visit_spin_lock};
    PVOID threads[THREADS];

    assert_success(ExInitializeResourceLite(&resource));
    for (size_t kind = 0; kind < ARRAYSIZE(kinds); kind++) {
        visits = 0;
        for (int i = 0; i < THREADS; i++) {
            threads[i] = start_thread(visit_often, kinds[kind]);
        }
        for (int i = 0; i < THREADS; i++) {
            join(threads[i]);
        }
        assert_int_equal(visits, THREADS * ROUNDS);
        assert_int_equal(clashes, 0);
    }
    assert_true(push_lock == 0 && spin_lock == 0);
    assert_success(ExDeleteResourceLite(&resource));
}

static PVOID start_waiter(BOOLEAN writes)
{
    ULONG(NTAPI * count)(PERESOURCE) = writes ? ExGetExclusiveWaiterCount : ExGetSharedWaiterCount;
    const ULONG before = count(&resource);
    PVOID thread = start_thread(visit_resource, writes ? &resource : NULL);

    while (count(&resource) == before) {
        sleep_for(1);
    }
    return thread;
}

static void readers_differ_in_their_regard_for_a_waiting_writer(void **state)
{
    void *owner = (char *)&resource + 3;

    assert_success(ExInitializeResourceLite(&resource));
    KeEnterCriticalRegion();
    assert_true(ExAcquireResourceSharedLite(&resource, FALSE));
    assert_false(ExAcquireResourceExclusiveLite(&resource, FALSE));
    PVOID writer = start_waiter(TRUE);
    assert_false(ExAcquireSharedWaitForExclusive(&resource, FALSE));
    assert_true(ExAcquireResourceSharedLite(&resource, FALSE));
    assert_int_equal(ExIsResourceAcquiredSharedLite(&resource), 2);
    ExReleaseResourceLite(&resource);

    ExSetResourceOwnerPointer(&resource, owner);
    assert_false(ExAcquireResourceSharedLite(&resource, FALSE));
    assert_true(ExAcquireSharedStarveExclusive(&resource, FALSE));
    ExReleaseResourceLite(&resource);
    assert_int_equal(ExGetExclusiveWaiterCount(&resource), 1);
    ExReleaseResourceForThreadLite(&resource, (ERESOURCE_THREAD)owner);
    KeLeaveCriticalRegion();
    join(writer);
    assert_success(ExDeleteResourceLite(&resource));
}

static void a_conversion_admits_the_readers_that_wait(void **state)
{
    PVOID readers[3];

    assert_success(ExInitializeResourceLite(&resource));
    ExEnterCriticalRegionAndAcquireResourceExclusive(&resource);
    PVOID writer = start_waiter(TRUE);
    for (size_t i = 0; i < ARRAYSIZE(readers); i++) {
        readers[i] = start_waiter(FALSE);
    }
    assert_true(ExIsResourceAcquiredExclusiveLite(&resource));
    ExConvertExclusiveToSharedLite(&resource);
    assert_false(ExIsResourceAcquiredExclusiveLite(&resource));
    for (size_t i = 0; i < ARRAYSIZE(readers); i++) {
        join(readers[i]);
    }
    assert_int_equal(ExGetExclusiveWaiterCount(&resource), 1);
    ExReleaseResourceAndLeaveCriticalRegion(&resource);
    join(writer);
    assert_success(ExReinitializeResourceLite(&resource));
    assert_success(ExDeleteResourceLite(&resource));
}

static void a_push_lock_can_be_taken_and_released_inline(void **state)
{
    push_lock = 1;
    assert_false(ExTryAcquirePushLockSharedEx(&push_lock, 0));
    PVOID reader = start_thread(visit_push_lock, NULL);
    while (*(volatile ULONG_PTR *)&push_lock == 1) {
        sleep_for(1);
    }
    __sync_fetch_and_sub(&push_lock, 1);
    ExfTryToWakePushLock(&push_lock);
    join(reader);
    assert_int_equal(push_lock, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_is_always_alone),
        cmocka_unit_test(readers_differ_in_their_regard_for_a_waiting_writer),
        cmocka_unit_test(a_conversion_admits_the_readers_that_wait),
        cmocka_unit_test(a_push_lock_can_be_taken_and_released_inline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
