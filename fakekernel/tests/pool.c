/* Pool, and physical memory for drivers. */
#include "fakekernel/tests/memory.h"

struct pool_parameter {
    ULONG64 type_and_flags;
    ULONG64 value;
};

NTSYSAPI PVOID NTAPI ExAllocatePool2(ULONG64, SIZE_T, ULONG);
NTSYSAPI PVOID NTAPI ExAllocatePool3(ULONG64, SIZE_T, ULONG, const struct pool_parameter *, ULONG);
NTSYSAPI NTSTATUS NTAPI MmCopyMemory(PVOID, ULONG64, SIZE_T, ULONG, PSIZE_T);

enum {
    NON_PAGED = 0x40,
    PAGED = 0x100,
    ZERO_ALLOCATION = 0x400,
    COPY_PHYSICAL = 1,
    COPY_VIRTUAL = 2,
    MEGABYTE = 1 << 20,
};

static BOOLEAN is_zero(const UCHAR *bytes, SIZE_T size)
{
    return bytes[0] == 0 && RtlEqualMemory(bytes, bytes + 1, size - 1);
}

static void pool_keeps_its_promises_of_alignment(void **state)
{
    for (SIZE_T size = 1; size < PAGES(4); size = size * 3 + 1) {
        PUCHAR block = ExAllocatePoolWithTag(size % 2 ? NonPagedPoolNx : PagedPool, size, TAG);

        assert_non_null(block);
        assert_int_equal(
            (ULONG_PTR)block % (size < PAGE_SIZE ? MEMORY_ALLOCATION_ALIGNMENT : PAGE_SIZE), 0);
        assert_true(size >= PAGE_SIZE || PAGE_ALIGN(block) == PAGE_ALIGN(block + size - 1));
        RtlFillMemory(block, size, 1);
        ExFreePoolWithTag(block, TAG);
        assert_false(MmIsAddressValid(block));
    }
    assert_null(ExAllocatePoolWithTag(NonPagedPoolNx, MAXLONG, TAG));
    assert_null(ExAllocatePoolWithTag(PagedPool, (SIZE_T)900 * MEGABYTE, TAG));
    assert_null(ExAllocatePoolWithTag(NonPagedPoolNx, (SIZE_T)-1, TAG));
}

static NTSTATUS status_of_huge_quota_request(ULONG type)
{
    __try {
        assert_null(ExAllocatePoolWithQuotaTag((POOL_TYPE)type, MAXLONG, TAG));
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return (NTSTATUS)GetExceptionCode();
    }
    return STATUS_SUCCESS;
}

static void a_quota_request_raises_unless_told_not_to(void **state)
{
    assert_int_equal(status_of_huge_quota_request(PagedPool), STATUS_INSUFFICIENT_RESOURCES);
    assert_success(status_of_huge_quota_request(PagedPool | POOL_QUOTA_FAIL_INSTEAD_OF_RAISE));
}

static void the_newer_calls_zero_and_check_their_flags(void **state)
{
    const struct pool_parameter underrun = {1, NormalPoolPrioritySpecialPoolUnderrun};
    const struct pool_parameter unknown = {0x7f, 0};
    const struct pool_parameter optional = {0x17f, 0};
    PUCHAR block = ExAllocatePool2(PAGED | 1ULL << 40, 100, TAG);

    assert_false(MmIsAddressValid(block));
    assert_true(is_zero(block, 100));
    ExFreePool(block);
    assert_null(ExAllocatePool2(0, 100, TAG));
    assert_null(ExAllocatePool2(PAGED | NON_PAGED, 100, TAG));
    assert_null(ExAllocatePool2(NON_PAGED, 100, 0));

    assert_null(ExAllocatePool3(NON_PAGED, 100, TAG, &unknown, 1));
    ExFreePool(ExAllocatePool3(NON_PAGED, 100, TAG, &optional, 1));
    block = ExAllocatePool3(NON_PAGED, 100, TAG, &underrun, 1);
    assert_false(MmIsAddressValid(block - 1));
    ExFreePool(block);
}

/* The WDK's ExAllocatePoolZero passes this flag, and leaves the zeroing to the kernel. */
static void the_older_calls_zero_on_request(void **state)
{
    for (int round = 0; round < 2; round++) {
        PUCHAR block = ExAllocatePoolWithTag(NonPagedPoolNx | ZERO_ALLOCATION, 100, TAG);

        assert_true(is_zero(block, 100));
        RtlFillMemory(block, 100, 1);
        ExFreePool(block);
    }
}

static void contiguous_memory_keeps_to_its_range_and_boundary(void **state)
{
    const LONGLONG lowest = 100LL * MEGABYTE + 14LL * PAGE_SIZE;

    for (SIZE_T size = PAGES(3); size < (SIZE_T)8 * MEGABYTE; size *= 256) {
        const LONGLONG boundary = (LONGLONG)size / 3 * 4;
        PUCHAR block = MmAllocateContiguousMemorySpecifyCache(size, PHYSICAL(lowest), PHYSICAL(-1),
                                                              PHYSICAL(boundary), MmCached);
        const LONGLONG start = MmGetPhysicalAddress(block).QuadPart;

        assert_true(start >= lowest);
        assert_int_equal(start & -boundary, (start + (LONGLONG)size - 1) & -boundary);
        assert_int_equal(MmGetPhysicalAddress(block + size - 1).QuadPart,
                         start + (LONGLONG)size - 1);
        block[7] = 0x77;
        assert_int_equal(*(PUCHAR)MmGetVirtualForPhysical(PHYSICAL(start + 7)), 0x77);
        MmFreeContiguousMemorySpecifyCache(block, size, MmCached);
    }
    assert_null(MmAllocateContiguousMemory(PAGE_SIZE, PHYSICAL(0xffff)));
}

static void pages_for_an_mdl_come_zeroed(void **state)
{
    PMDL mdl = MmAllocatePagesForMdl(PHYSICAL(0), PHYSICAL(-1), PHYSICAL(0), PAGES(2));

    assert_int_equal(MmGetMdlByteCount(mdl), PAGES(2));
    assert_true(is_zero(alias_of(mdl), PAGES(2)));
    free_frames(mdl);
}

static PMDL pages_from_a_window(LONGLONG skip, SIZE_T size, ULONG flags)
{
    const LONGLONG lowest = 200LL * MEGABYTE;

    return MmAllocatePagesForMdlEx(PHYSICAL(lowest), PHYSICAL(lowest + 2LL * PAGE_SIZE - 1),
                                   PHYSICAL(skip), size, MmCached, flags);
}

static void pages_for_an_mdl_come_from_their_ranges(void **state)
{
    const PFN_NUMBER first = 200 * MEGABYTE / PAGE_SIZE;
    const PFN_NUMBER expected[] = {first, first + 1, first + 256, first + 257, first + 512};
    PMDL mdl = pages_from_a_window(MEGABYTE, PAGES(5), 0);

    assert_memory_equal(MmGetMdlPfnArray(mdl), expected, sizeof(expected));
    free_frames(mdl);
    mdl = pages_from_a_window(0, PAGES(5), 0);
    assert_int_equal(MmGetMdlByteCount(mdl), PAGES(2));
    free_frames(mdl);
    assert_null(pages_from_a_window(0, PAGES(5), MM_ALLOCATE_FULLY_REQUIRED));

    mdl = MmAllocatePagesForMdlEx(PHYSICAL(0), PHYSICAL(-1), PHYSICAL(8LL * PAGE_SIZE), PAGES(16),
                                  MmCached, MM_ALLOCATE_REQUIRE_CONTIGUOUS_CHUNKS);
    for (ULONG page = 0; page < 16; page++) {
        assert_int_equal(MmGetMdlPfnArray(mdl)[page] % 8, page % 8);
    }
    free_frames(mdl);
}

static void the_physical_ranges_hold_the_pool(void **state)
{
    PPHYSICAL_MEMORY_RANGE ranges = MmGetPhysicalMemoryRanges();
    const LONGLONG own = MmGetPhysicalAddress(ranges).QuadPart;
    ULONG holders = 0;

    for (const PHYSICAL_MEMORY_RANGE *range = ranges; range->NumberOfBytes.QuadPart; range++) {
        holders +=
            (ULONG64)(own - range->BaseAddress.QuadPart) < (ULONG64)range->NumberOfBytes.QuadPart;
    }
    assert_int_equal(holders, 1);
    ExFreePool(ranges);
}

static void a_copy_stops_at_what_is_not_there(void **state)
{
    PUCHAR block = ExAllocatePoolWithTag(PagedPool, 16, TAG);
    UCHAR copy[32] = {0};
    SIZE_T copied;

    RtlFillMemory(block, 16, 9);
    assert_int_equal(MmCopyMemory(copy, (ULONG_PTR)block, 32, COPY_VIRTUAL, &copied),
                     STATUS_PARTIAL_COPY);
    assert_true(copied == 16 && copy[15] == 9 && copy[16] == 0);

    const ULONG64 physical = (ULONG64)MmGetPhysicalAddress(block).QuadPart;
    assert_success(MmCopyMemory(copy + 16, physical, 16, COPY_PHYSICAL, &copied));
    assert_int_equal(copy[31], 9);
    assert_int_equal(MmCopyMemory(copy, 0xfee00000, 4, COPY_PHYSICAL, &copied),
                     STATUS_INVALID_ADDRESS);
    ExFreePool(block);
    assert_int_equal(MmCopyMemory(copy, (ULONG_PTR)block, 1, COPY_VIRTUAL, &copied),
                     STATUS_INVALID_ADDRESS);
}

static void the_verifier_says_that_it_is_on(void **state)
{
    const ULONG special_pool_and_tracking = 0x09;
    ULONG flags;

    assert_success(MmIsVerifierEnabled(&flags));
    assert_int_equal(flags & special_pool_and_tracking, special_pool_and_tracking);
    assert_true(MmIsDriverVerifying(test_driver));
    assert_false(MmIsDriverVerifyingByAddress((PVOID)MmIsVerifierEnabled));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pool_keeps_its_promises_of_alignment),
        cmocka_unit_test(a_quota_request_raises_unless_told_not_to),
        cmocka_unit_test(the_newer_calls_zero_and_check_their_flags),
        cmocka_unit_test(the_older_calls_zero_on_request),
        cmocka_unit_test(contiguous_memory_keeps_to_its_range_and_boundary),
        cmocka_unit_test(pages_for_an_mdl_come_zeroed),
        cmocka_unit_test(pages_for_an_mdl_come_from_their_ranges),
        cmocka_unit_test(the_physical_ranges_hold_the_pool),
        cmocka_unit_test(a_copy_stops_at_what_is_not_there),
        cmocka_unit_test(the_verifier_says_that_it_is_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
