/* Trimming, the backing store, drivers' pageable sections, and other CPUs' TLBs. */
#include "fakekernel/tests/memory.h"
#include "fakekernel/tests/threads.h"

enum {
    STORED_PAGES = 1024, /* four times the frames that faults are left with */
    ROUNDS = 50,
};

__attribute__((section("PAGEDATA"))) static volatile UCHAR pageable_data = 1;
static volatile ULONG resident_data;

static __attribute__((noinline, section("PAGE"))) ULONG pageable_code(void)
{
    ULONG result;

    /* A probe moves the first instruction elsewhere, so the one to patch comes later. */
    __asm__ volatile("mov $0, %%eax; mov $0x11223344, %%eax" : "=a"(result));
    return result;
}

static void paged_pool_is_gone_at_dispatch_level_and_comes_back(void **state)
{
    volatile ULONG *block = ExAllocatePoolWithTag(PagedPool, sizeof(*block), TAG);

    *block = 7;
    assert_false(is_valid_at_dispatch_level(block));
    assert_int_equal(*block, 7);
    ExFreePool((PVOID)block);
}

static void a_locked_section_stays_until_its_last_unlock(void **state)
{
    assert_int_equal(pageable_code(), 0x11223344);
    assert_false(is_valid_at_dispatch_level(pageable_code));

    PVOID handle = MmLockPagableCodeSection((PVOID)pageable_code);
    MmLockPagableSectionByHandle(handle);
    MmUnlockPagableImageSection(handle);
    assert_true(is_valid_at_dispatch_level(pageable_code));
    assert_false(is_valid_at_dispatch_level(&pageable_data));
    MmUnlockPagableImageSection(handle);
    assert_false(is_valid_at_dispatch_level(pageable_code));
}

static void a_whole_driver_can_be_paged_and_reset(void **state)
{
    PVOID code = MmLockPagableCodeSection((PVOID)main);
    PVOID imports = MmLockPagableDataSection((PVOID) __func__);

    for (ULONG round = 1; round <= 2; round++) {
        assert_ptr_equal(MmPageEntireDriver((PVOID)main), test_driver->DriverStart);
        resident_data++;
        assert_false(is_valid_at_dispatch_level(&resident_data));
        MmResetDriverPaging((PVOID)main);
        assert_true(is_valid_at_dispatch_level(&resident_data));
        assert_false(is_valid_at_dispatch_level(pageable_code));
        assert_int_equal(resident_data, round);
    }
    MmUnlockPagableImageSection(imports);
    MmUnlockPagableImageSection(code);
}

/* Only one trim in many takes a page that keeps coming back, but the first takes any other. */
static void a_busy_page_does_not_hide_a_quiet_one(void **state)
{
    volatile UCHAR *block = ExAllocatePoolWithTag(PagedPool, PAGES(2), TAG);
    ULONG trims = 0;

    for (ULONG round = 0; round < 3000; round++) {
        block[0]++;
        trims += !is_valid_at_dispatch_level(block);
    }
    assert_in_range(trims, 1000, 1100);
    block[PAGE_SIZE]++;
    assert_false(is_valid_at_dispatch_level(block + PAGE_SIZE));
    ExFreePool((PVOID)block);
}

static void patch_pageable_code(UCHAR from, UCHAR to)
{
    PMDL mdl = lock_pages(pageable_code, 32, IoReadAccess);
    PUCHAR byte = alias_of(mdl);

    while (byte[0] != from || byte[1] != 0x33) {
        byte++;
    }
    *byte = to;
    unlock_pages(mdl);
}

/* Each round checks what the last one wrote, but to every third page, which so stays clean. */
static void cycle_through(volatile ULONG *memory, ULONG round)
{
    for (ULONG page = 0; page < STORED_PAGES; page++) {
        volatile ULONG *word = &memory[PAGES(page) / sizeof(ULONG) + page];
        const BOOLEAN stays_clean = page % 3 == 0 && round > 0;

        assert_int_equal(*word, round == 0 ? 0 : page + (stays_clean ? 1 : round));
        if (!stays_clean) {
            *word = page + round + 1;
        }
    }
}

static void more_can_be_committed_than_there_are_frames(void **state)
{
    PVOID memory = commit(PAGES(STORED_PAGES));
    volatile UCHAR *locked = ExAllocatePoolWithTag(PagedPool, 1, TAG);
    PMDL lock = lock_pages(locked, 1, IoWriteAccess);
    PVOID room_to_patch = ExAllocatePoolWithTag(NonPagedPool, PAGES(8), TAG);

    PMDL frames = take_all_frames();

    pageable_data = 2;
    *locked = 3;
    cycle_through(memory, 0);
    assert_int_equal(MmGetPhysicalAddress(memory).QuadPart, 0);
    assert_int_equal(MmGetPhysicalAddress((PVOID)pageable_code).QuadPart, 0);
    assert_int_equal(MmGetPhysicalAddress((PVOID)locked).QuadPart >> PAGE_SHIFT,
                     MmGetMdlPfnArray(lock)[0]);
    assert_null(ExAllocatePoolWithTag(NonPagedPool, PAGES(64), TAG));

    /* The code now has a copy in the store, which the patch must replace. */
    unlock_pages(lock);
    ExFreePool(room_to_patch);

    patch_pageable_code(0x44, 0x55);
    cycle_through(memory, 1);
    cycle_through(memory, 2);
    assert_true(pageable_code() == 0x11223355 && pageable_data == 2 && *locked == 3);

    free_frames(frames);
    release(memory);
    ExFreePool((PVOID)locked);
}

static KEVENT start;
static volatile LONG lost_writes;

/* Each thread counts in a word of its own, on pages that all share. */
static void NTAPI count_on_every_page(void *word)
{
    KSPIN_LOCK lock = 0;
    KIRQL irql;

    wait_for(&start);
    for (ULONG step = 0; step < 2 * STORED_PAGES; step++) {
        volatile ULONG *count = (PVOID)((PUCHAR)word + PAGES(step * 5 % STORED_PAGES));

        InterlockedExchangeAdd(&lost_writes, (*count)++ != step / STORED_PAGES);
        if (step % 16 == 0) {
            KeAcquireSpinLock(&lock, &irql);
            KeReleaseSpinLock(&lock, irql);
        }
    }
    PsTerminateSystemThread(STATUS_SUCCESS);
}

static void no_write_is_lost_while_threads_compete_for_frames(void **state)
{
    PULONG memory = (PULONG)commit(PAGES(STORED_PAGES));
    PVOID threads[4];

    KeInitializeEvent(&start, NotificationEvent, FALSE);
    for (size_t i = 0; i < ARRAYSIZE(threads); i++) {
        threads[i] = start_thread(count_on_every_page, &memory[i]);
    }
    PMDL frames = take_all_frames();

    KeSetEvent(&start, 0, FALSE);
    for (size_t i = 0; i < ARRAYSIZE(threads); i++) {
        join(threads[i]);
    }
    free_frames(frames);
    release(memory);
    assert_int_equal(lost_writes, 0);
}

static struct {
    PUCHAR volatile page;
    volatile LONG question;
    volatile LONG answer;
    volatile NTSTATUS status;
} watch;

/* Touches the page all the time, so that this CPU's TLB keeps it. */
static void NTAPI keep_touching(void *processor)
{
    KeSetSystemAffinityThread((KAFFINITY)processor);
    for (LONG question = 0; question >= 0; YieldProcessor()) {
        question = watch.question;
        if (question != watch.answer || watch.status == STATUS_SUCCESS) {
            watch.status = touch(watch.page, WRITE);
            watch.answer = question;
        }
    }
    PsTerminateSystemThread(STATUS_SUCCESS);
}

static NTSTATUS ask_the_other_processor(LONG question)
{
    watch.question = question;
    while (watch.answer != question) {
        YieldProcessor();
    }
    return watch.status;
}

/* This can fail only in QEMU, whose CPUs have a TLB each. */
static void lost_rights_reach_a_busy_processor(void **state)
{
    const ULONG last = KeQueryActiveProcessorCount(NULL) - 1;
    LONG question = 0;

    if (last == 0) {
        return;
    }
    watch.page = commit(PAGE_SIZE);
    KeSetSystemAffinityThread(1);
    PVOID thread = start_thread(keep_touching, (PVOID)((KAFFINITY)1 << last));
    KeDelayExecutionThread(KernelMode, FALSE, &MILLISECONDS(1));
    for (ULONG round = 0; round < ROUNDS; round++) {
        allocate(watch.page, PAGE_SIZE, MEM_COMMIT, PAGE_READWRITE);
        assert_success(ask_the_other_processor(++question));
        assert_success(round % 2 ? protect(watch.page, 1, PAGE_READONLY)
                                 : try_free(watch.page, 1, MEM_DECOMMIT));
        assert_int_equal(ask_the_other_processor(++question), STATUS_ACCESS_VIOLATION);
    }
    ask_the_other_processor(-1);
    join(thread);
    KeRevertToUserAffinityThread();
    release(watch.page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paged_pool_is_gone_at_dispatch_level_and_comes_back),
        cmocka_unit_test(a_locked_section_stays_until_its_last_unlock),
        cmocka_unit_test(a_whole_driver_can_be_paged_and_reset),
        cmocka_unit_test(a_busy_page_does_not_hide_a_quiet_one),
        cmocka_unit_test(more_can_be_committed_than_there_are_frames),
        cmocka_unit_test(no_write_is_lost_while_threads_compete_for_frames),
        cmocka_unit_test(lost_rights_reach_a_busy_processor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
